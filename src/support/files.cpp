#include "support/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <vector>

#include "support/error.h"
#include "support/file_descriptor.h"
#include "support/text.h"

namespace gfxrun {
namespace {

namespace fs = std::filesystem;

/// Creates a file beside `destination`, since a rename cannot cross file systems.
std::pair<FileDescriptor, fs::path> createSibling(const fs::path& destination, unsigned mode) {
  static std::atomic<unsigned> counter;
  while (true) {
    fs::path path = destination.parent_path() / fmt::format(".gfxrun-{}-{}.tmp", ::getpid(), counter++);
    FileDescriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (file) return {std::move(file), std::move(path)};
    if (errno != EEXIST) failOnFile("write", destination);
  }
}

/// /dev/stdout may lead to a regular file, which must be added to: its writers still hold it open.
bool namesOpenDescriptor(const fs::path& path) {
  const std::string& text = path.native();
  return text.starts_with("/dev/std") || text.starts_with("/dev/fd/") || text.starts_with("/proc/");
}

std::vector<fs::path> usualTemporaryParents() {
  std::vector<fs::path> parents{"/tmp", "/dev/shm"};
  const char* chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && *chosen != '\0') parents.insert(parents.begin(), fs::absolute(chosen));
  return parents;
}

}  // namespace

void failOnFile(std::string_view verb, const fs::path& path) {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot {} {}: {}", verb, terminalSafe(path.native()), reason);
}

MappedFile::MappedFile(const fs::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) failOnFile("read", path);
  if (!S_ISREG(status.st_mode)) fail("cannot read {}: it is not a regular file", terminalSafe(path.native()));
  if (status.st_size == 0) return;
  void* address = ::mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) failOnFile("map", path);
  bytes_ = {static_cast<std::byte*>(address), static_cast<size_t>(status.st_size)};
}

MappedFile::MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
}

void MappedFile::dropPages() const {
  if (!bytes_.empty()) ::madvise(bytes_.data(), bytes_.size(), MADV_DONTNEED);
}

std::string readFile(const fs::path& path, uint64_t maxBytes) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) failOnFile("read", path);
  std::string contents;
  std::array<char, 16384> block{};
  while (true) {
    const ssize_t count = ::read(file.get(), block.data(), block.size());
    if (count == 0) return contents;
    if (count < 0 && errno != EINTR) failOnFile("read", path);
    if (count > 0) contents.append(block.data(), count);
    if (contents.size() > maxBytes) {
      fail("cannot read {}: it is larger than the limit of {}", terminalSafe(path.native()), formatByteSize(maxBytes));
    }
  }
}

bool writeAll(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes = bytes.subspan(count);
  }
  return true;
}

void writeFileAtomically(const fs::path& path, std::span<const std::byte> bytes, unsigned mode) {
  struct stat status{};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && (!S_ISREG(status.st_mode) || namesOpenDescriptor(path))) {
    const FileDescriptor file(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!file || !writeAll(file.get(), bytes)) failOnFile("write", path);
    return;
  }
  std::error_code error;
  fs::path destination = exists ? fs::canonical(path, error) : path;
  if (error) destination = path;
  auto [file, temporary] = createSibling(destination, mode);
  if (exists) ::fchmod(file.get(), status.st_mode & 0777);
  if (writeAll(file.get(), bytes) && ::close(file.release()) == 0 &&
      ::rename(temporary.c_str(), destination.c_str()) == 0) {
    return;
  }
  const int reason = errno;
  ::unlink(temporary.c_str());
  errno = reason;
  failOnFile("write", path);
}

TemporaryFolder::TemporaryFolder() : TemporaryFolder(usualTemporaryParents()) {}

TemporaryFolder::TemporaryFolder(std::span<const fs::path> parents) {
  for (const fs::path& parent : parents) {
    std::string name = parent / "gfxrun-XXXXXX";
    if (::mkdtemp(name.data()) != nullptr) {
      path_ = name;
      return;
    }
  }
  failOnFile("make a temporary folder in", parents.front());
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace gfxrun
