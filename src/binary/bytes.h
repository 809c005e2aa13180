#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace gfxrun::binary {

using Bytes = std::span<const std::byte>;

/// A part of `bytes`. Throws Error, naming `what`, if it does not lie wholly inside.
Bytes slice(Bytes bytes, uint64_t offset, uint64_t size, std::string_view what);

/// The text from `offset` to the next NUL. Throws Error if there is none.
std::string_view stringAt(Bytes table, uint64_t offset, std::string_view what);

bool startsWith(Bytes bytes, std::string_view magic);

/// A little-endian value at any alignment.
template <typename T>
  requires std::is_trivially_copyable_v<T>
T readAt(Bytes bytes, uint64_t offset, std::string_view what) {
  T value;
  std::memcpy(&value, slice(bytes, offset, sizeof(T), what).data(), sizeof(T));
  return value;
}

/// Reads fields one after another.
class ByteReader {
 public:
  ByteReader(Bytes bytes, std::string_view what) : bytes_(bytes), what_(what) {}

  template <typename T>
  T read() {
    return readAt<T>(take(sizeof(T)), 0, what_);
  }

  Bytes take(uint64_t size) {
    const Bytes taken = slice(bytes_, offset_, size, what_);
    offset_ += size;
    return taken;
  }

  [[nodiscard]] uint64_t offset() const { return offset_; }
  [[nodiscard]] uint64_t remaining() const { return bytes_.size() - offset_; }

 private:
  Bytes bytes_;
  std::string_view what_;
  uint64_t offset_ = 0;
};

}  // namespace gfxrun::binary
