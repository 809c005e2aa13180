#include "tools/check/core/written_bytes.h"

namespace gfxrun::check {

WrittenBytes::~WrittenBytes() {
  for (const auto& chunk : chunks_) delete[] chunk.bits.load();
}

WrittenBytes::Word* WrittenBytes::find(uint64_t word) const {
  Word* chunk = chunks_[word / kChunkWords].bits;
  return chunk != nullptr ? chunk + word % kChunkWords : nullptr;
}

WrittenBytes::Word& WrittenBytes::make(uint64_t word) {
  if (Word* known = find(word)) return *known;
  const uint64_t chunk = word / kChunkWords;
  auto* fresh = new Word[(std::min(kChunkBytes, size_ - chunk * kChunkBytes) + 63) / 64];
  if (Word* none = nullptr; !chunks_[chunk].bits.compare_exchange_strong(none, fresh)) delete[] fresh;
  return *find(word);
}

void WrittenBytes::mark(uint64_t offset, uint64_t bytes) {
  forEachBitmapWord(offset, std::min(offset + bytes, size_), [this](uint64_t index, uint64_t bits) {
    Word& word = make(index);
    if ((word.load() & bits) == bits) return;
    // A whole word needs no locked instruction.
    bits == ~uint64_t{0} ? word.store(bits, std::memory_order_relaxed) : void(word |= bits);
  });
}

void WrittenBytes::forget(uint64_t offset, uint64_t bytes) {
  forEachBitmapWord(offset, std::min(offset + bytes, size_), [this](uint64_t index, uint64_t bits) {
    if (Word* word = find(index)) *word &= ~bits;
    if (Word& pages = wholePagesAt(64 * index); (pages & bitOfPage(64 * index)) != 0) pages &= ~bitOfPage(64 * index);
  });
}

bool WrittenBytes::hasAllBits(uint64_t offset, uint64_t bytes) const {
  const auto hasEach = [this](uint64_t first, uint64_t count) {
    uint64_t missing = 0;
    forEachBitmapWord(first, std::min(first + count, size_), [&](uint64_t index, uint64_t bits) {
      const Word* word = find(index);
      missing |= word != nullptr ? bits & ~word->load() : bits;
    });
    return missing == 0;
  };
  if (!hasEach(offset, bytes)) return false;
  // A pass over a page meets its start once, which is often enough to look at the whole of it.
  const uint64_t page = (offset + bytes - 1) & -kPageBytes;
  if (offset < page + 64 && page < size_ && (wholePagesAt(page) & bitOfPage(page)) == 0 &&
      hasEach(page + kPageBytes - 1, 1) && hasEach(page, kPageBytes))
    wholePagesAt(page) |= bitOfPage(page);
  return true;
}

}  // namespace gfxrun::check
