#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gfxrun {

/// What a process had loaded when it opened the GPU. From this `gfxrun run` can explain a failure of a script, a child
/// process or a plug-in, none of which shows on its command line.
struct ProcessNote {
  std::filesystem::path program;
  std::vector<std::filesystem::path> libraries;
  std::map<std::string, std::string> variables;  ///< Only those that steer ROCm.
};

/// Describes the calling process in `folder`, in place of any earlier one. Throws Error.
void writeProcessNote(const std::filesystem::path& folder);

/// No value if no process opened the GPU.
std::optional<ProcessNote> readProcessNote(const std::filesystem::path& folder);

}  // namespace gfxrun
