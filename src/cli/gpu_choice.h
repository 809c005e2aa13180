#pragma once

#include <span>
#include <string>
#include <vector>

#include "binary/program_code.h"
#include "gpus/spec.h"

namespace gfxrun::cli {

struct GpuChoice {
  gpus::GpuSpec gpu;
  std::string reason;  ///< Continues the sentence "using GPU, ".
};

/// The GPU that most of `files` have code for, the earlier files first. Among equals it prefers one in `knownToHip`,
/// then the widely supported ones.
GpuChoice chooseGpuFor(std::span<const binary::FileCode> files, std::span<const gpus::Target* const> knownToHip);

/// The chips that a HIP runtime library can drive.
std::vector<const gpus::Target*> chipsKnownTo(const std::filesystem::path& hipLibrary);

/// The GPU for a command line that names none.
GpuChoice chooseGpu(std::span<const std::string> command);

}  // namespace gfxrun::cli
