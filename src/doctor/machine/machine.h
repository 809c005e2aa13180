#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "doctor/facts.h"
#include "gpus/spec.h"
#include "support/process_note.h"

namespace gfxrun::doctor {

using Environment = std::map<std::string, std::string>;

Environment currentEnvironment();

/// Reads the machine whose files lie below `root`, which is `/` for this one. A capture may also be just a part of
/// sysfs: a KFD topology, or DRM cards. Nothing is opened for writing.
Facts readMachine(const std::filesystem::path& root, const Environment& environment);

/// The machine that a program sees under `gfxrun run`.
Facts virtualMachine(std::span<const gpus::GpuSpec> specs, const Environment& environment);

/// Takes the ROCm variables from `environment`, keeping those already known, and works out what they do to each GPU.
void applyEnvironment(Facts& facts, const Environment& environment);

/// The virtual GPUs that stand for a machine's. Throws Error if one cannot be emulated.
std::vector<gpus::GpuSpec> specsFor(const Facts& facts);

/// Adds the code and the ROCm libraries of programs, libraries or folders; with none, those of the ROCm install.
void readSoftware(Facts& facts, std::span<const std::filesystem::path> subjects, const std::filesystem::path& root,
                  const Environment& environment);

/// The same for what a process really loaded.
void readLoadedSoftware(Facts& facts, const ProcessNote& process);

/// Tries a copy and a kernel on each GPU through the installed HIP runtime, each GPU in a child process.
void probeGpus(Facts& facts, unsigned timeLimitSeconds);

}  // namespace gfxrun::doctor
