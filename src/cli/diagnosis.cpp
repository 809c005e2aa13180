#include "cli/diagnosis.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "binary/program_code.h"
#include "cli/output.h"
#include "doctor/json.h"
#include "doctor/machine/machine.h"
#include "doctor/report.h"
#include "support/error.h"

namespace gfxrun::cli {
namespace {

namespace fs = std::filesystem;

/// The program behind wrappers such as env and timeout. What env is told to set or unset goes into `environment`.
fs::path findGpuProgram(std::span<const std::string> command, doctor::Environment& environment) {
  constexpr size_t kMaxWordsSearched = 16;
  for (size_t i = 0; i < std::min(command.size(), kMaxWordsSearched); ++i) {
    const std::string& word = command[i];
    if (const size_t equals = word.find('='); equals != std::string::npos && i > 0) {
      environment[word.substr(0, equals)] = word.substr(equals + 1);
    } else if (i > 0 && command[i - 1] == "-u") {
      environment.erase(word);
    } else if (fs::path path = binary::findProgram(word); !path.empty()) {
      if (path.filename() == "gfxrun") break;  // It speaks for itself.
      const auto files = binary::readProgramCode(path, binary::LibrarySearch::fromEnvironment()).files;
      if (std::ranges::any_of(files, [](const binary::FileCode& file) { return !file.targets.empty(); })) return path;
    }
  }
  return {};
}

}  // namespace

std::vector<gpus::GpuSpec> adoptSnapshot(const std::string& file, EnvironmentChanges& environment) {
  const doctor::Facts machine = doctor::readSnapshot(file);
  for (const auto& [name, value] : doctor::currentEnvironment()) {
    const auto* theirs = machine.variable(name);
    if (!doctor::isPortableVariable(name, "") || (theirs != nullptr && theirs->value == value)) continue;
    printNote(theirs != nullptr ? fmt::format("the snapshot's {}={} replaces yours", name, theirs->value)
                                : fmt::format("your {}={} applies too; that machine did not set it", name, value));
  }
  for (const auto& [name, setting] : machine.variables) environment[name] = setting.value;
  return doctor::specsFor(machine);
}

void explainMissingCode(std::span<const std::string> command, std::span<const gpus::GpuSpec> gpus,
                        const EnvironmentChanges& changes) try {
  doctor::Environment environment = doctor::currentEnvironment();
  for (const auto& [name, value] : changes) {
    if (value && name != "LD_PRELOAD") environment[name] = *value;
  }
  const fs::path program = findGpuProgram(command, environment);
  if (program.empty()) return;
  doctor::Facts facts = doctor::virtualMachine(gpus, environment);
  doctor::readSoftware(facts, {&program, 1}, "/", environment);
  if (std::ranges::none_of(facts.gpus, [&](const doctor::Gpu& gpu) { return doctor::willRun(facts, gpu) == false; }))
    return;
  const auto findings = doctor::diagnose(facts);
  if (findings.empty()) return;
  printNote("the program failed, and its code does not fit the GPU:");
  std::fputs(doctor::formatFindings(findings, doctor::wantsColour(STDERR_FILENO)).c_str(), stderr);
} catch (const std::exception& error) {
  printNote(fmt::format("cannot tell why the program failed: {}", error.what()));
}

}  // namespace gfxrun::cli
