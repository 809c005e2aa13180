#include "tools/check/streams/guards.h"

#include <sys/mman.h>
#include <utility>

#include <algorithm>

namespace gfxrun::check {
namespace {

using Kind = observe::Block::Kind;

/// Each guard splits a mapping, and Linux allows a process only some 65,000.
constexpr size_t kMostGuards = 2048;

bool hasByte(const PageBytes& bytes, uint32_t offset) {
  PageBytes one;
  one.add(offset, offset + 1, 0);
  return bytes.firstInCommon(one).has_value();
}

bool mayProtect(const Allocation& allocation, uint64_t page, const PageBytes& touched) {
  if (allocation.kind == Kind::Pinned) return true;
  // The program's own memory may share its first and last page with anything, such as the heap's bookkeeping. HIP maps
  // managed memory in whole pages.
  const bool ownsLastPage = allocation.kind == Kind::Managed && allocation.base % kPageSize == 0;
  if (!allocation.holds(page) || !(ownsLastPage || allocation.holds(page + kPageSize - 1))) return false;
  if (allocation.kind == Kind::Managed) return true;
  // For a copy, HIP registers the whole pages around the program's buffer. So only the work's own bytes tell whether
  // the buffer reaches the ends of the range.
  return (page != allocation.base || hasByte(touched, 0)) &&
         (allocation.holds(page + kPageSize) || hasByte(touched, kPageSize - 1));
}

/// A registered file may be mapped read-only, and must not come back writable.
bool isWritable(uint64_t page) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older headers lack.
  return madvise(reinterpret_cast<void*>(page), kPageSize, kPopulateWrite) == 0;
}

}  // namespace

void Guards::add(Footprint& footprint, Stamp stamp, const Allocations& allocations) {
  for (const Touch touch : {Touch::Read, Touch::CoherentRead, Touch::Write, Touch::Atomic}) {
    std::vector<uint64_t> pages;
    Allocations::Shared allocation;
    for (const auto& entry : footprint.blocks(touch)) {
      entry.second.forEachPage([&](uint32_t offset, const PageBytes& bytes) {
        const uint64_t page = entry.first + offset;
        if (!allocation || !allocation->holds(page)) allocation = allocations.live(page);
        if (allocation && !allocation->gpu && mayProtect(*allocation, page, bytes)) pages.push_back(page);
      });
    }
    std::ranges::sort(pages);
    for (size_t first = 0, last = 0; first < pages.size() && guards_.size() < kMostGuards; first = ++last) {
      while (last + 1 < pages.size() && pages[last + 1] == pages[last] + kPageSize) ++last;
      if (writes(touch) || allocations.live(pages[first])->kind == Kind::Pinned || isWritable(pages[first]))
        addRange(pages[first], pages[last] + kPageSize, stamp, writes(touch) ? PROT_NONE : PROT_READ);
    }
  }
}

// Where two pieces of work share a page, the later one's stamp stands for both.
void Guards::addRange(uint64_t first, uint64_t end, Stamp stamp, int protection) {
  const auto [from, to] = isolate(first, end - first);
  for (auto guard = from; guard != to; ++guard) {
    setClosed(*guard, false);
    protection &= guard->second.protection;
  }
  guards_.erase(from, to);
  guards_[first] = {end, stamp, protection};
  anyOpen_ = true;
}

std::pair<Guards::ByFirst::iterator, Guards::ByFirst::iterator> Guards::isolate(uint64_t address, uint64_t size) {
  const uint64_t first = address & -kPageSize;
  const uint64_t end = (address + size + kPageSize - 1) & -kPageSize;
  for (const uint64_t edge : {first, end}) {
    const auto next = guards_.lower_bound(edge);
    if (next == guards_.begin()) continue;
    if (Guard& before = std::prev(next)->second; before.end > edge) {
      guards_.emplace(edge, before);
      before.end = edge;
    }
  }
  return {guards_.lower_bound(first), guards_.lower_bound(end)};
}

void Guards::setClosed(ByFirst::value_type& guard, bool closed) {
  if (std::exchange(guard.second.isClosed, closed) == closed) return;
  mprotect(reinterpret_cast<void*>(guard.first), guard.second.end - guard.first,
           closed ? guard.second.protection : PROT_READ | PROT_WRITE);
}

void Guards::close() {
  if (!std::exchange(anyOpen_, false)) return;
  for (auto& guard : guards_) setClosed(guard, true);
}

void Guards::open(uint64_t address, uint64_t size) {
  for (auto [guard, last] = isolate(address, size); guard != last; ++guard) {
    setClosed(*guard, false);
    anyOpen_ = true;
  }
}

void Guards::drop(uint64_t address, uint64_t size) {
  open(address, size);
  const auto [first, last] = isolate(address, size);
  guards_.erase(first, last);
}

void Guards::dropCovered(const VectorClock& host) {
  for (auto guard = guards_.begin(); guard != guards_.end();) {
    const bool isCovered = host.covers(guard->second.stamp);
    if (isCovered) setClosed(*guard, false);
    guard = isCovered ? guards_.erase(guard) : std::next(guard);
  }
  if (guards_.empty()) steps_.clear();
}

bool Guards::overlap(uint64_t address, uint64_t size) const {
  const auto next = guards_.lower_bound(address + size);
  return next != guards_.begin() && std::prev(next)->second.end > address;
}

bool Guards::stepOver(uint64_t address) {
  constexpr unsigned kMostSteps = 32;
  const bool steps = ++steps_[address & -kPageSize] <= kMostSteps;
  steps ? open(address, 1) : drop(address, 1);
  return steps;
}

void Guards::endStep(uint64_t address) {
  for (auto [guard, last] = isolate(address, 1); guard != last; ++guard) setClosed(*guard, true);
}

}  // namespace gfxrun::check
