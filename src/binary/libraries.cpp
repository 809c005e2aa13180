#include "binary/libraries.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <set>

#include "binary/elf_file.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace gfxrun::binary {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr auto kSystemFolders = std::to_array<std::string_view>(
    {"/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib"});

/// The table that ldconfig writes, from library names to files.
class LinkerCache {
 public:
  explicit LinkerCache(const fs::path& path) {
    try {
      contents_ = readFile(path, uint64_t{64} << 20);
      readEntries();
    } catch (const Error&) {
      entries_.clear();  // The dynamic linker, too, does without a missing or damaged cache.
    }
  }
  LinkerCache(const LinkerCache&) = delete;
  LinkerCache& operator=(const LinkerCache&) = delete;

  [[nodiscard]] const auto& entries() const { return entries_; }

 private:
  void readEntries() {
    constexpr std::string_view kMagic = "glibc-ld.so.cache1.1";
    constexpr std::string_view kWhat = "ld.so.cache";
    constexpr size_t kHeaderSize = 48;
    struct Entry {
      uint32_t flags, name, path, osVersion;
      uint64_t hardwareCapabilities;
    };
    // Before glibc 2.32 a table in an older format comes first.
    const size_t start = contents_.find(kMagic);
    if (start == std::string::npos) return;
    const Bytes table = asBytes(contents_).subspan(start);
    const auto count = readAt<uint32_t>(table, kMagic.size(), kWhat);
    for (uint64_t index = 0; index < count; ++index) {
      const auto entry = readAt<Entry>(table, kHeaderSize + index * sizeof(Entry), kWhat);
      entries_.emplace_back(stringAt(table, entry.name, kWhat), stringAt(table, entry.path, kWhat));
    }
  }

  std::string contents_;
  std::vector<std::pair<std::string_view, std::string_view>> entries_;
};

struct LoadedFile {
  fs::path path;
  std::string soname;
  std::vector<std::string> needed;
  Paths rpath;  ///< Its own, then those of the files that led to it.
  std::optional<Paths> runpath;
};

void replaceAll(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
}

class Resolver {
 public:
  Resolver(const fs::path& file, const LibrarySearch& search)
      : root_(search.root), cache_(underRoot("/etc/ld.so.cache")) {
    const MappedFile mapped(file);
    const ElfFile elf(mapped.bytes());
    machine_ = elf.machine();
    // A program's $ORIGIN is where it really lies, but a library's is where it was found.
    const fs::path realFile = fs::weakly_canonical(file);
    if (!search.libraryPath.empty()) {
      std::string folders = search.libraryPath;
      std::ranges::replace(folders, ';', ':');
      libraryPath_ = expandAll(folders, realFile);
    }
    LoadedFile program = describe(realFile, elf, {});
    std::string preload = search.preload;
    std::ranges::replace(preload, ' ', ':');
    const auto preloaded = splitText(preload, ':');
    program.needed.insert(program.needed.begin(), preloaded.begin(), preloaded.end());
    names_.insert(program.soname);
    pending_.push_back(std::move(program));
  }

  std::vector<Library> resolve() {
    std::vector<Library> libraries;
    std::set<fs::path> realPaths;
    for (; !pending_.empty(); pending_.pop_front()) {
      const LoadedFile& parent = pending_.front();
      for (const std::string& name : parent.needed) {
        if (name.empty() || !names_.insert(name).second) continue;
        std::optional<LoadedFile> found = search(name, parent);
        std::error_code ignored;
        if (found && !realPaths.insert(fs::canonical(found->path, ignored)).second) continue;
        libraries.push_back({name, found ? found->path : fs::path(), parent.path});
        if (!found) continue;
        names_.insert(found->soname);
        pending_.push_back(std::move(*found));
      }
    }
    return libraries;
  }

 private:
  [[nodiscard]] fs::path underRoot(const fs::path& path) const { return root_ / path.relative_path(); }

  [[nodiscard]] fs::path expand(std::string_view text, const fs::path& owner) const {
    std::string path = text.starts_with('/') ? underRoot(text).string() : std::string(text.empty() ? "." : text);
    const std::array<std::pair<std::string_view, std::string>, 3> tokens{
        {{"LIB", "lib/x86_64-linux-gnu"}, {"PLATFORM", "x86_64"}, {"ORIGIN", owner.parent_path()}}};
    for (const auto& [token, value] : tokens) {
      replaceAll(path, fmt::format("${{{}}}", token), value);
      replaceAll(path, fmt::format("${}", token), value);
    }
    return path;
  }

  [[nodiscard]] Paths expandAll(std::string_view list, const fs::path& owner) const {
    Paths folders;
    for (const std::string_view folder : splitText(list, ':')) folders.push_back(expand(folder, owner));
    return folders;
  }

  [[nodiscard]] LoadedFile describe(const fs::path& path, const ElfFile& elf, const Paths& inheritedRpath) const {
    const DynamicInfo info = elf.dynamicInfo();
    LoadedFile file{
        .path = path, .soname = std::string(info.soname), .needed = {info.needed.begin(), info.needed.end()}};
    if (info.runpath) {
      file.runpath = expandAll(*info.runpath, path);
    } else if (info.rpath) {
      file.rpath = expandAll(*info.rpath, path);
    }
    file.rpath.insert(file.rpath.end(), inheritedRpath.begin(), inheritedRpath.end());
    return file;
  }

  [[nodiscard]] Paths candidatesFor(const std::string& name, const LoadedFile& parent) const {
    if (name.find('/') != std::string::npos) return {expand(name, parent.path)};
    Paths candidates;
    const auto addFolders = [&](const Paths& folders) {
      for (const fs::path& folder : folders) candidates.push_back(folder / name);
    };
    if (!parent.runpath) addFolders(parent.rpath);
    addFolders(libraryPath_);
    if (parent.runpath) addFolders(*parent.runpath);
    for (const auto& [cachedName, path] : cache_.entries()) {
      if (cachedName == name) candidates.push_back(underRoot(path));
    }
    for (const std::string_view folder : kSystemFolders) candidates.push_back(underRoot(folder) / name);
    return candidates;
  }

  [[nodiscard]] std::optional<LoadedFile> search(const std::string& name, const LoadedFile& parent) const {
    for (const fs::path& candidate : candidatesFor(name, parent)) {
      if (::access(candidate.c_str(), R_OK) != 0) continue;
      try {
        const MappedFile mapped(candidate);
        const ElfFile elf(mapped.bytes());
        if (elf.machine() == machine_) return describe(fs::absolute(candidate), elf, parent.rpath);
      } catch (const Error&) {
        continue;  // A 32-bit library, or no library at all.
      }
    }
    return std::nullopt;
  }

  fs::path root_;
  LinkerCache cache_;
  uint16_t machine_ = 0;
  Paths libraryPath_;
  std::set<std::string> names_;
  std::deque<LoadedFile> pending_;
};

}  // namespace

LibrarySearch LibrarySearch::fromEnvironment() {
  return {.libraryPath = variableOr("LD_LIBRARY_PATH"), .preload = variableOr("LD_PRELOAD")};
}

std::vector<Library> resolveLibraries(const fs::path& file, const LibrarySearch& search) {
  return Resolver(file, search).resolve();
}

fs::path findProgram(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const std::string folders = variableOr("PATH", "/bin:/usr/bin");
  for (const std::string_view folder : splitText(folders, ':')) {
    fs::path candidate = fs::path(folder.empty() ? "." : folder) / name;
    std::error_code ignored;
    if (fs::is_regular_file(candidate, ignored) && ::access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return {};
}

}  // namespace gfxrun::binary
