#include "cli/gpu_choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>

#include "binary/elf_file.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace gfxrun::cli {
namespace {

namespace fs = std::filesystem;

/// Best first. Every ROCm release since 5.0, and every library and wheel built on one, has code for gfx1030.
constexpr auto kPreferredTargets =
    std::to_array<std::string_view>({"gfx1030", "gfx1100", "gfx90a", "gfx906", "gfx908"});

/// How far into a command line to look for the program behind a wrapper such as env or timeout.
constexpr size_t kMaxWordsSearched = 16;

/// Each chip in each setting of its features, in order of preference.
std::vector<gpus::GpuSpec> candidateGpus() {
  std::vector<const gpus::Target*> chips(kPreferredTargets.size());
  std::ranges::transform(kPreferredTargets, chips.begin(), gpus::findTarget);
  for (const gpus::Target& target : gpus::allTargets()) {
    if (!target.generic) chips.push_back(&target);
  }
  std::vector<gpus::GpuSpec> candidates;
  for (const bool xnack : {false, true}) {
    for (const bool sramEcc : {true, false}) {
      for (const gpus::Target* chip : chips) {
        gpus::GpuSpec& gpu = candidates.emplace_back(gpus::defaultCardOf(*chip));
        gpu.xnack = xnack && chip->supportsXnack;
        gpu.sramEcc = sramEcc && chip->supportsSramEcc;
      }
    }
  }
  return candidates;
}

std::string targetList(const binary::FileCode& file) {
  std::vector<std::string> names;
  names.reserve(file.targets.size());
  for (const binary::TargetCode& code : file.targets) names.push_back(code.targetId.toString());
  return joinText(names, ", ");
}

/// HIP before 5.4 has gfx11 in its table of chips, but cannot build its own copy kernels for it.
bool predatesGfx11(const fs::path& hipLibrary) {
  const std::string name = fs::weakly_canonical(hipLibrary).filename();
  const auto parts = splitText(name, '.');  // libamdhip64.so.5.2.21153
  if (parts.size() < 4) return false;
  const auto major = parseUnsigned(parts[2]);
  const auto minor = parseUnsigned(parts[3]);
  return major && minor && std::pair(*major, *minor) < std::pair<uint64_t, uint64_t>(5, 4);
}

}  // namespace

GpuChoice chooseGpuFor(std::span<const binary::FileCode> files, std::span<const gpus::Target* const> knownToHip) {
  const auto merit = [&](const gpus::GpuSpec& gpu) {
    const auto fits = [&](const binary::FileCode& file) { return binary::hasCodeFor(file.targets, gpu.targetId()); };
    const bool fitsFirst = !files.empty() && fits(files.front());
    const bool known = std::ranges::count(knownToHip, &gpu.target()) != 0;
    return std::tuple(fitsFirst, known, std::ranges::count_if(files, fits));
  };
  const gpus::GpuSpec gpu = std::ranges::max(candidateGpus(), {}, merit);
  if (files.empty()) return {gpu, "the default"};

  const auto [fitsFirst, known, fitting] = merit(gpu);
  const std::string name = files.front().path.filename();
  if (!fitsFirst)
    return {gpu, fmt::format("the default: {} has code only for {}, which gfxrun cannot run", name,
                             targetList(files.front()))};
  std::string reason = fmt::format("which {} has code for", name);
  if (!known && !knownToHip.empty()) reason += ", although its HIP runtime does not support that chip";
  return {gpu, reason};
}

std::vector<const gpus::Target*> chipsKnownTo(const fs::path& hipLibrary) {
  const MappedFile file(hipLibrary);
  const binary::ElfFile elf(file.bytes());
  const binary::Section* constants = elf.findSection(".rodata");
  if (constants == nullptr) return {};
  const bool lacksGfx11 = predatesGfx11(hipLibrary);
  std::vector<const gpus::Target*> chips;
  for (const gpus::Target& target : gpus::allTargets()) {
    if (target.generic || (lacksGfx11 && target.major >= 11)) continue;
    // HIP's table of chips holds each name as a C string.
    const std::string name(target.name);
    if (memmem(constants->contents.data(), constants->contents.size(), name.c_str(), name.size() + 1) != nullptr) {
      chips.push_back(&target);
    }
  }
  return chips;
}

GpuChoice chooseGpu(std::span<const std::string> command) {
  // Any other chip would be made to run code that was not built for it.
  const auto forced = gpus::parseGfxVersion(variableOr("HSA_OVERRIDE_GFX_VERSION"));
  if (forced && forced->target() != nullptr) {
    return {gpus::GpuSpec(gpus::defaultCardOf(*forced->target())), "to match HSA_OVERRIDE_GFX_VERSION"};
  }

  const auto search = binary::LibrarySearch::fromEnvironment();
  std::vector<const gpus::Target*> knownToHip;
  for (const std::string& word : command.first(std::min(command.size(), kMaxWordsSearched))) {
    fs::path path = binary::findProgram(word);
    if (path.empty()) path = word;
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) continue;
    binary::ProgramCode program = binary::readProgramCode(path, search);
    std::erase_if(program.files, [](const binary::FileCode& file) { return file.targets.empty(); });
    if (const binary::Library* hip = program.findLibrary("libamdhip64")) knownToHip = chipsKnownTo(hip->path);
    if (!program.files.empty()) return chooseGpuFor(program.files, knownToHip);
  }
  return chooseGpuFor({}, knownToHip);
}

}  // namespace gfxrun::cli
