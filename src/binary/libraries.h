#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gfxrun::binary {

struct LibrarySearch {
  std::string libraryPath;  ///< The value of LD_LIBRARY_PATH.
  std::string preload;      ///< The value of LD_PRELOAD.
  /// Absolute folders, and /etc/ld.so.cache, are looked for below this one.
  std::filesystem::path root = "/";

  static LibrarySearch fromEnvironment();
};

struct Library {
  std::string name;            ///< As it was asked for, such as `libamdhip64.so.5`.
  std::filesystem::path path;  ///< Empty if it was not found.
  std::filesystem::path neededBy;
};

/// The libraries that the dynamic linker would load with `file`, in its order, found without running anything.
/// Those opened with dlopen() cannot be known. Throws Error if `file` itself is not a sound ELF file.
std::vector<Library> resolveLibraries(const std::filesystem::path& file, const LibrarySearch& search);

/// What a shell would run for `name`: itself if it has a slash, else the first executable on PATH. Empty if none.
std::filesystem::path findProgram(const std::string& name);

}  // namespace gfxrun::binary
