#pragma once

#include <filesystem>

namespace gfxrun {

/// PREFIX/lib/gfxrun, found from where the calling program or library lies, so that the tree can be moved.
std::filesystem::path privateDirectory();

}  // namespace gfxrun
