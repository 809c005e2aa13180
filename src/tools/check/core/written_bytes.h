#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

namespace gfxrun::check {

/// Calls `visit(word, bits)` for each 64-bit word of a bitmap that holds some of the bits from `first` to `end`.
template <typename Visit>
void forEachBitmapWord(uint64_t first, uint64_t end, Visit visit) {
  while (first < end) {
    const uint64_t count = std::min(64 - first % 64, end - first);
    visit(first / 64, ~uint64_t{0} >> (64 - count) << first % 64);
    first += count;
  }
}

/// One bit for each byte of an allocation, in chunks that exist once they are written. What lies past the end counts
/// as written. Any thread may call it.
class WrittenBytes {
 public:
  explicit WrittenBytes(uint64_t size) : size_(size), chunks_((size + kChunkBytes - 1) / kChunkBytes) {}
  WrittenBytes(const WrittenBytes&) = delete;
  WrittenBytes& operator=(const WrittenBytes&) = delete;
  ~WrittenBytes();

  void mark(uint64_t offset, uint64_t bytes);
  void forget(uint64_t offset, uint64_t bytes);
  [[nodiscard]] bool hasAll(uint64_t offset, uint64_t bytes) const {
    const bool isInOnePage = offset % kPageBytes + bytes <= kPageBytes && offset < size_;
    return (isInOnePage && (wholePagesAt(offset) & bitOfPage(offset)) != 0) || hasAllBits(offset, bytes);
  }

 private:
  static constexpr uint64_t kPageBytes = 4096;
  static constexpr uint64_t kChunkBytes = 64 * kPageBytes;
  static constexpr uint64_t kChunkWords = kChunkBytes / 64;
  using Word = std::atomic<uint64_t>;

  struct Chunk {
    std::atomic<Word*> bits;
    mutable Word wholePages;  ///< Those known to be all written, which spares a look at their bits.
  };

  [[nodiscard]] Word& wholePagesAt(uint64_t offset) const { return chunks_[offset / kChunkBytes].wholePages; }
  static uint64_t bitOfPage(uint64_t offset) { return uint64_t{1} << offset / kPageBytes % 64; }
  [[nodiscard]] bool hasAllBits(uint64_t offset, uint64_t bytes) const;
  /// Null if its chunk does not exist.
  [[nodiscard]] Word* find(uint64_t word) const;
  Word& make(uint64_t word);

  uint64_t size_;
  std::vector<Chunk> chunks_;
};

}  // namespace gfxrun::check
