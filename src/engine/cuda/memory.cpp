#include "engine/cuda/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "engine/memory_map.h"

namespace gfxrun::engine::cuda {
namespace {

constexpr uint64_t kPageSize = 4096;
constexpr uint64_t kHugePageSize = 2 << 20;
constexpr unsigned kMapForCard = 2;
constexpr unsigned kReadOnly = 8;

void eraseOne(std::multimap<uint64_t, uint64_t>& ranges, uint64_t base, uint64_t end) {
  const auto [first, last] = ranges.equal_range(base);
  const auto found = std::find_if(first, last, [&](const auto& range) { return range.second == end; });
  if (found != last) ranges.erase(found);
}

}  // namespace

Memory::Memory() : stream_(Context().newStream()) {}

uint64_t Memory::allocate(uint64_t size) {
  // As ROCr aligns it: the device's malloc finds a block's slab by rounding its address down.
  const uint64_t alignment = size >= kHugePageSize ? kHugePageSize : kPageSize;
  const Context cuda;
  dropPinsOfUnmappedPages();
  uint64_t given = 0;
  Result result = cuda->allocate(&given, size + alignment);
  if (result == Result::OutOfMemory) {
    const std::lock_guard lock(mutex_);
    tidy();
    result = cuda->allocate(&given, size + alignment);
  }
  if (result == Result::OutOfMemory) return 0;
  cuda->check(result, "allocate memory on the NVIDIA card");
  const uint64_t base = (given + alignment - 1) / alignment * alignment;
  fill(base, 0, size / sizeof(uint32_t));
  const std::unique_lock lock(allocationsMutex_);
  allocations_[base] = {size, given};
  return base;
}

void Memory::release(uint64_t base) noexcept {
  std::unique_lock lock(allocationsMutex_);
  const uint64_t given = allocations_.extract(base).mapped().second;
  lock.unlock();
  whenIdle([given](const Context& cuda) { cuda->free(given); });
}

bool Memory::holds(uint64_t address) const {
  const std::shared_lock lock(allocationsMutex_);
  const auto after = allocations_.upper_bound(address);
  return after != allocations_.begin() && address - std::prev(after)->first < std::prev(after)->second.first;
}

void Memory::copy(uint64_t destination, uint64_t source, uint64_t size) {
  const Context cuda;
  cuda->check(cuda->copy(destination, source, size, stream_), "copy to or from the NVIDIA card");
  cuda->check(cuda->awaitStream(stream_), "copy to or from the NVIDIA card");
}

void Memory::fill(uint64_t destination, uint32_t value, uint64_t count) {
  const Context cuda;
  cuda->check(cuda->fill(destination, value, count, stream_), "fill memory on the NVIDIA card");
  cuda->check(cuda->awaitStream(stream_), "fill memory on the NVIDIA card");
}

void Memory::added(const Region& region) {
  if (region.kind != RegionKind::LockedHost && holds(region.base)) return;
  const uint64_t end = region.mappedBase + region.mappedSize;
  const std::lock_guard lock(mutex_);
  hostRanges_.emplace(region.mappedBase, end);
  if (region.kind == RegionKind::Host) {
    lowestHost_ = std::min(lowestHost_.load(), region.mappedBase);
    highestHost_ = std::max(highestHost_.load(), end);
  }
  // Most locks are for one copy, and are gone before a kernel could use them.
  if (region.kind == RegionKind::LockedHost) {
    unpinned_.emplace(region.mappedBase, end);
  } else {
    pinGaps(Context(), region.mappedBase, end, false);
  }
}

void Memory::removed(const Region& region) noexcept {
  if (region.kind != RegionKind::LockedHost && holds(region.base)) return;
  const uint64_t end = region.mappedBase + region.mappedSize;
  const std::lock_guard lock(mutex_);
  eraseOne(hostRanges_, region.mappedBase, end);
  eraseOne(unpinned_, region.mappedBase, end);
  for (auto pin = firstPinAfter(region.mappedBase); pin != pins_.end() && pin->first < end; ++pin) {
    pin->second.stale = hasStalePins_ = true;
  }
  if (busyStreams_ == 0) tidy();
}

void Memory::beforeLaunch(bool wasIdle) {
  const std::lock_guard lock(mutex_);
  if (wasIdle) ++busyStreams_;
  while (!unpinned_.empty()) {
    const auto range = unpinned_.extract(unpinned_.begin());
    pinGaps(Context(), range.key(), range.mapped(), true);
  }
}

void Memory::becameIdle() {
  const std::lock_guard lock(mutex_);
  if (--busyStreams_ == 0) tidy();
}

void Memory::whenIdle(std::function<void(const Context&)> giveBack) {
  const std::lock_guard lock(mutex_);
  released_.push_back(std::move(giveBack));
  if (busyStreams_ == 0) tidy();
}

std::map<uint64_t, Memory::Pin>::iterator Memory::firstPinAfter(uint64_t address) {
  const auto after = pins_.upper_bound(address);
  return after != pins_.begin() && std::prev(after)->second.end > address ? std::prev(after) : after;
}

void Memory::pinGaps(const Context& cuda, uint64_t base, uint64_t end, bool lent) {
  dropStalePins(cuda, base, end);
  while (base < end) {
    const auto next = firstPinAfter(base);
    const uint64_t gapEnd = next == pins_.end() ? end : std::clamp(next->first, base, end);
    // The program may have unmapped a range without saying so. A kernel that touches it is then reported.
    if (gapEnd > base && (cuda->pin(base, gapEnd - base, kMapForCard) == Result::Success ||
                          cuda->pin(base, gapEnd - base, kMapForCard | kReadOnly) == Result::Success)) {
      pins_[base] = {.end = gapEnd, .lent = lent};
    }
    base = gapEnd == end ? end : next->second.end;
  }
}

void Memory::dropStalePins(const Context& cuda, uint64_t base, uint64_t end) {
  for (auto pin = firstPinAfter(base); pin != pins_.end() && pin->first < end;) {
    if (!pin->second.stale) {
      ++pin;
      continue;
    }
    cuda->unpin(pin->first);
    for (auto range = hostRanges_.begin(); range != hostRanges_.end() && range->first < pin->second.end; ++range) {
      if (range->second <= pin->first) continue;
      eraseOne(unpinned_, range->first, range->second);
      unpinned_.insert(*range);
    }
    pin = pins_.erase(pin);
  }
}

// HIP unmaps managed memory without saying so, and the driver may then want those addresses for the card.
void Memory::dropPinsOfUnmappedPages() {
  const std::lock_guard lock(mutex_);
  for (auto& [base, pin] : pins_) {
    if (pin.lent && ::msync(reinterpret_cast<void*>(base), pin.end - base, MS_ASYNC) != 0)
      pin.stale = hasStalePins_ = true;
  }
  if (busyStreams_ == 0) tidy();
}

void Memory::tidy() {
  if (released_.empty() && !hasStalePins_) return;
  const Context cuda;
  for (const auto& giveBack : std::exchange(released_, {})) giveBack(cuda);
  if (std::exchange(hasStalePins_, false)) dropStalePins(cuda, 0, UINT64_MAX);
}

}  // namespace gfxrun::engine::cuda
