#include "cli/diagnosis.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "cli/output.h"
#include "doctor/json.h"
#include "doctor/machine/machine.h"
#include "doctor/report.h"
#include "support/error.h"

namespace gfxrun::cli {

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

void explainMissingCode(const std::filesystem::path& reportFolder, std::span<const gpus::GpuSpec> gpus) try {
  const auto process = readProcessNote(reportFolder);
  if (!process) return;
  doctor::Facts facts = doctor::virtualMachine(gpus, process->variables);
  doctor::readLoadedSoftware(facts, *process);
  const auto lacksCode = [&](const doctor::Gpu& gpu) { return doctor::willRun(facts, gpu) == false; };
  if (std::ranges::none_of(facts.gpus, lacksCode)) return;
  const auto findings = doctor::diagnose(facts);
  if (findings.empty()) return;
  printNote("the program failed, and its code does not fit the GPU:");
  std::fputs(doctor::formatFindings(findings, doctor::wantsColour(STDERR_FILENO)).c_str(), stderr);
} catch (const std::exception& error) {
  printNote(fmt::format("cannot tell why the program failed: {}", error.what()));
}

}  // namespace gfxrun::cli
