#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "cli/process.h"
#include "gpus/spec.h"

namespace gfxrun::cli {

/// For `--like FILE`: the GPUs of a snapshot. Its variables go into `environment`.
std::vector<gpus::GpuSpec> adoptSnapshot(const std::string& file, EnvironmentChanges& environment);

/// After a program has failed: if it has no code for a virtual GPU, prints the doctor's findings on standard error.
void explainMissingCode(const std::filesystem::path& reportFolder, std::span<const gpus::GpuSpec> gpus);

}  // namespace gfxrun::cli
