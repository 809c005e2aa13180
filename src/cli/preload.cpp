#include "cli/preload.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "support/environment.h"
#include "support/error.h"
#include "support/text.h"

namespace gfxrun::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRuntimeName = "libhsa-runtime64.so.1";

/// The dynamic linker splits LD_PRELOAD at spaces and colons, expands `$LIB` and its like, and has no quoting.
bool fitsInPreload(const fs::path& path) { return path.native().find_first_of(" :$") == std::string::npos; }

/// Whoever can write to the folder chooses the code that the program loads.
bool makePrivateFolder(const fs::path& folder) {
  ::mkdir(folder.c_str(), 0700);
  struct stat status{};
  return ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == ::geteuid() &&
         (status.st_mode & 077) == 0;
}

/// A link to `folder` that fits in LD_PRELOAD. It stays, for the program may leave children that start others.
fs::path aliasOf(const fs::path& folder) {
  for (const fs::path parent : {variableOr("TMPDIR"), std::string("/tmp"), std::string("/dev/shm")}) {
    const fs::path links = parent / fmt::format("gfxrun-links-{}", ::geteuid());
    if (!links.is_absolute() || !fitsInPreload(links) || !makePrivateFolder(links)) continue;
    fs::path link = links / fmt::format("{:016x}", fs::hash_value(folder));
    std::error_code ignored;
    fs::create_directory_symlink(folder, link, ignored);
    if (fs::read_symlink(link, ignored) == folder) return link;
  }
  fail(
      "LD_PRELOAD cannot hold the path {}, and no link to it can be made; set TMPDIR to a writable folder whose path "
      "has no space, colon or dollar sign",
      folder.native());
}

}  // namespace

std::string preloadList(const fs::path& libraryFolder, const std::string& existing) {
  const fs::path runtime = libraryFolder / kRuntimeName;
  if (::access(runtime.c_str(), R_OK) != 0) {
    fail("this installation is incomplete: {} is missing; keep bin and lib side by side", runtime.native());
  }
  const fs::path folder = fitsInPreload(libraryFolder) ? libraryFolder : aliasOf(libraryFolder);
  std::vector<std::string> libraries;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.filename().native().starts_with("libgfxrun-") && file.extension() == ".so") libraries.push_back(file);
  }
  std::ranges::sort(libraries);
  libraries.insert(libraries.begin(), folder / kRuntimeName);

  std::string list = joinText(libraries, ":");
  if (existing.starts_with(list)) return existing;  // gfxrun under gfxrun.
  return existing.empty() ? list : list + ":" + existing;
}

}  // namespace gfxrun::cli
