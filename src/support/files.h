#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace gfxrun {

/// Throws Error with `cannot VERB PATH: ` and the text of errno.
[[noreturn]] void failOnFile(std::string_view verb, const std::filesystem::path& path);

/// A regular file, mapped read-only. Only the pages that are touched are read.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&& other) noexcept;
  ~MappedFile();

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  /// Gives back the memory of the pages touched so far. They are read again if they are needed again.
  void dropPages() const;

 private:
  std::span<std::byte> bytes_;
};

/// Reads a file, a pipe or an entry of /proc to its end. Throws Error if it cannot, or past `maxBytes`.
std::string readFile(const std::filesystem::path& path, uint64_t maxBytes = uint64_t{1} << 30);

/// Writes all of `bytes`, through short writes and interruptions. On failure errno says why.
[[nodiscard]] bool writeAll(int descriptor, std::span<const std::byte> bytes);

/// Readers see the old contents or the new, never a part, and a failure leaves the old. A link is followed; a device
/// or a pipe, such as /dev/stdout, is written in place. `mode` applies to a new file. Throws Error.
void writeFileAtomically(const std::filesystem::path& path, std::span<const std::byte> bytes, unsigned mode = 0666);

inline std::span<const std::byte> asBytes(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view asText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline void writeFileAtomically(const std::filesystem::path& path, std::string_view text, unsigned mode = 0666) {
  writeFileAtomically(path, asBytes(text), mode);
}

/// A new folder that only this user can enter, removed with all that it holds.
class TemporaryFolder {
 public:
  /// In TMPDIR if that works, else in /tmp or /dev/shm.
  TemporaryFolder();
  /// In the first of `parents` that works.
  explicit TemporaryFolder(std::span<const std::filesystem::path> parents);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace gfxrun
