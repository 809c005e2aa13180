#pragma once

#include <filesystem>
#include <string>

namespace gfxrun::cli {

/// LD_PRELOAD for a program: the runtime in `libraryFolder`, each libgfxrun-*.so there, then what `existing` holds.
/// Throws Error if the runtime is missing.
std::string preloadList(const std::filesystem::path& libraryFolder, const std::string& existing);

}  // namespace gfxrun::cli
