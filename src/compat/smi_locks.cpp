// librocm_smi64 keeps a lock for each card in POSIX shared memory, and never removes it. These locks go into the
// machine's folder, so they end with the run, and a real card of the same name keeps its own.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "compat/libraries.h"
#include "compat/next.h"

namespace {

using namespace gfxrun::compat;

using Path = std::array<char, PATH_MAX>;

/// False if the name is not that of a lock, or there is no machine.
bool findLock(std::string_view name, Path& path) {
  if (!name.starts_with("/rocm_smi_") || name.find('/', 1) != std::string_view::npos) return false;
  const char* folder = std::getenv("GFXRUN_MACHINE");
  if (folder == nullptr || *folder == '\0') return false;
  const int length =
      std::snprintf(path.data(), path.size(), "%s%.*s", folder, static_cast<int>(name.size()), name.data());
  return static_cast<size_t>(length) < path.size();
}

/// Before glibc 2.34 these calls are in librt, which the caller may have loaded privately.
template <typename Function>
Function* realFunction(const char* name) {
  void* found = findNext(name);
  return reinterpret_cast<Function*>(found != nullptr ? found : Library("librt.so.1").find(name));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

GFXRUN_REPLACEMENT int shm_open(const char* name, int flags, mode_t mode) {
  if (Path path{}; findLock(name, path)) return open(path.data(), flags | O_CLOEXEC | O_NOFOLLOW, mode);
  return realFunction<decltype(shm_open)>("shm_open")(name, flags, mode);
}

GFXRUN_REPLACEMENT int shm_unlink(const char* name) {
  if (Path path{}; findLock(name, path)) return unlink(path.data());
  return realFunction<decltype(shm_unlink)>("shm_unlink")(name);
}

// NOLINTEND(readability-identifier-naming)
