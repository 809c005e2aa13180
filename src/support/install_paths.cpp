#include "support/install_paths.h"

#include <dlfcn.h>
#include <link.h>

namespace gfxrun {
namespace {

namespace fs = std::filesystem;

/// The program or shared library that this code is linked into.
fs::path ownFile() {
  Dl_info info{};
  link_map* map = nullptr;
  const bool found =
      ::dladdr1(reinterpret_cast<void*>(&ownFile), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) != 0;
  const bool isLibrary = found && map->l_name[0] != '\0';
  return fs::weakly_canonical(isLibrary ? map->l_name : "/proc/self/exe");
}

}  // namespace

fs::path privateDirectory() {
  const fs::path relative = GFXRUN_PRIVATE_DIR;
  fs::path own = ownFile().parent_path();
  // One step up from bin, two from lib/gfxrun itself or from a test program in the build tree.
  for (fs::path prefix = own; prefix.has_relative_path();) {
    prefix = prefix.parent_path();
    std::error_code ignored;
    if (fs::is_directory(prefix / relative, ignored)) return prefix / relative;
  }
  return own.parent_path() / relative;
}

}  // namespace gfxrun
