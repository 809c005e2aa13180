#pragma once

#include <string>
#include <vector>

#include "binary/bytes.h"
#include "binary/decompress.h"

namespace gfxrun::binary {

inline constexpr uint64_t kMaxUnpackedBundleSize = uint64_t{8} << 30;

/// Clang's container for the code of one source file, with an entry for each target. It may be compressed.
class OffloadBundle {
 public:
  struct Entry {
    std::string id;  ///< Such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    uint64_t offset;
    uint64_t size;
  };

  static bool hasMagic(Bytes bytes);

  /// Reads the table of the bundle at the start of `bytes`, unpacking no more than that takes. Throws Error.
  explicit OffloadBundle(Bytes bytes);

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] bool isCompressed() const { return unpackedSize_ != 0; }
  /// How much of `bytes` the bundle takes up.
  [[nodiscard]] uint64_t storedSize() const { return storedSize_; }

  /// Unpacks a compressed bundle at the first call. The result lasts as long as this object and `bytes`.
  Bytes contentsOf(const Entry& entry);

 private:
  void readCompressionHeader(Bytes bytes);

  std::vector<Entry> entries_;
  Bytes payload_;
  uint64_t storedSize_ = 0;
  Compression method_ = Compression::Zlib;
  uint64_t unpackedSize_ = 0;
  std::vector<std::byte> unpacked_;
};

}  // namespace gfxrun::binary
