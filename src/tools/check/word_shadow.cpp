#include "tools/check/word_shadow.h"

#include <algorithm>
#include <thread>

namespace gfxrun::check {
namespace {

/// What ended launches have left. Memory that is fresh from the system would cost a page fault at each first touch.
template <typename T>
class Spares {
 public:
  /// With whatever it held.
  static std::unique_ptr<T> take() {
    Spares& self = instance();
    const std::lock_guard lock(self.mutex_);
    if (self.objects_.empty()) return std::make_unique_for_overwrite<T>();
    std::unique_ptr<T> object = std::move(self.objects_.back());
    self.objects_.pop_back();
    return object;
  }
  static void keep(std::span<std::unique_ptr<T>> objects) {
    Spares& self = instance();
    const std::lock_guard lock(self.mutex_);
    std::ranges::move(objects, std::back_inserter(self.objects_));
  }

 private:
  static Spares& instance() {
    static auto* const spares = new Spares;  // Threads may still use it while the program exits.
    return *spares;
  }

  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> objects_;
};

}  // namespace

WordShadow::~WordShadow() {
  Spares<Slab>::keep(slabs_);
  Spares<PageWords>::keep(words_);
  Spares<Chunk>::keep(std::span(chunks_).subspan(1, chunkCount_ - 1));
}

WordShadow::Region& WordShadow::regionOf(uint64_t key) {
  const std::lock_guard lock(mutex_);
  return regions_[key];
}

void WordShadow::split(Page& page, unsigned line) {
  const std::atomic_ref isSplitting(page.isSplitting);
  const std::atomic_ref splitLines(page.splitLines);
  while (isSplitting.exchange(1, std::memory_order_acquire) != 0) std::this_thread::yield();
  if (page.words == nullptr) {
    const std::lock_guard lock(mutex_);
    page.words = words_.emplace_back(Spares<PageWords>::take()).get();
  }
  if (const uint64_t known = splitLines.load(std::memory_order_relaxed); (known >> line & 1) == 0) {
    std::fill_n(&(*page.words)[line * kLineSize / 4], kLineSize / 4, page.lines[line]);
    splitLines.store(known | uint64_t{1} << line, std::memory_order_release);
  }
  isSplitting.store(0, std::memory_order_release);
}

WordShadow::Page* WordShadow::Writer::create(std::atomic<Page*>& slot) {
  if (freePages_.empty()) {
    const std::lock_guard lock(shadow_.mutex_);
    freePages_ = *shadow_.slabs_.emplace_back(Spares<Slab>::take());
  }
  freePages_.front() = {};
  if (Page* none = nullptr; slot.compare_exchange_strong(none, freePages_.data())) freePages_ = freePages_.subspan(1);
  return slot;
}

std::pair<uint32_t, WordShadow::Record*> WordShadow::Writer::add() {
  if (next_ % kChunkRecords == 0) {
    const std::lock_guard lock(shadow_.mutex_);
    if (shadow_.chunkCount_ == shadow_.chunks_.size()) return {0, nullptr};
    shadow_.chunks_[shadow_.chunkCount_] = Spares<Chunk>::take();
    next_ = shadow_.chunkCount_++ * kChunkRecords;
  }
  Record& record = (*shadow_.chunks_[next_ / kChunkRecords])[next_ % kChunkRecords];
  record.signalledAt.set(0);
  record.releasedAt.set(0);
  return {next_++, &record};
}

}  // namespace gfxrun::check
