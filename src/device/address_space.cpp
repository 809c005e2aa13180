#include "device/address_space.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "device/status.h"
#include "support/limits.h"

namespace gfxrun::device {
namespace {

constexpr uint64_t kLargestSharedBlock = 4 << 20;
// Odd sizes, so that a stray offset that is a power of two does not land in the next block.
constexpr std::array kBlockGaps{101 * kPageSize, 13 * kPageSize, 3 * kPageSize, kPageSize};
// Gaps count against `ulimit -d` like any other page, so they narrow as a program holds more and more blocks.
constexpr uint64_t kMappingsForEachGap = 3;
constexpr uint64_t kMappingGap = 37 * kHugePageSize;
// Wide enough for a 32-bit offset that wrapped, in either direction.
constexpr uint64_t kWidestGap = uint64_t{8} << 30;
// An unsigned index of 4-byte or 8-byte elements that goes below zero reaches 16 or 32 GiB past its block.
constexpr uint64_t kGapAfterSmallBlocks = uint64_t{32} << 30;

}  // namespace

void preferHugePages(uint64_t base, uint64_t size) {
  const uint64_t first = roundUp(base, kHugePageSize);
  const uint64_t end = roundDown(base + size, kHugePageSize);
  if (end > first + kHugePageSize) madvise(pointerTo(first), end - first, MADV_HUGEPAGE);
}

AddressSpace::~AddressSpace() {
  for (const auto& [base, mapping] : mappings_) munmap(pointerTo(base), mapping.size);
}

void AddressSpace::requireRoom() {
  constexpr uint64_t kForThreadsAndCompiler = 128 << 20;
  AddressSpace().allocateMapping(kDataSupplySize + kCodeSupplySize + kForThreadsAndCompiler);
}

bool AddressSpace::isInArena(uint64_t address) { return address - kArenaBase < kArenaSize; }

uint64_t AddressSpace::allocate(uint64_t size) {
  return size > kLargestSharedBlock ? allocateMapping(size) : allocateFrom(data_, size);
}

uint64_t AddressSpace::allocateForCode(uint64_t size) {
  if (size <= code_.mappingSize / 4) return allocateFrom(code_, size);
  const std::lock_guard lock(mutex_);
  return map(code_.zone, size, kHugePageSize, 0);
}

uint64_t AddressSpace::allocateFrom(Supply& supply, uint64_t size) {
  const std::lock_guard lock(mutex_);
  const uint64_t alignment = size >= kHugePageSize ? kHugePageSize : kPageSize;
  if (roundUp(supply.next, alignment) + size > supply.end) {
    // The mapping in use counts as a user of itself, so that it outlives its blocks.
    const uint64_t fresh = map(supply.zone, supply.mappingSize, kHugePageSize, 0);
    supply.zone.offset += kGapAfterSmallBlocks;
    madvise(pointerTo(fresh), supply.mappingSize, MADV_NOHUGEPAGE);
    if (supply.end != 0) dropUser(supply.end - 1);
    mappings_.at(fresh).holdsBlocks = true;
    ++blockMappings_;
    supply.next = fresh;
    supply.end = fresh + supply.mappingSize;
  }
  const uint64_t address = roundUp(supply.next, alignment);
  supply.next =
      address + size + kBlockGaps[std::min((blockMappings_ - 1) / kMappingsForEachGap, kBlockGaps.size() - 1)];
  ++mappings_.at(supply.end - supply.mappingSize).users;
  return address;
}

uint64_t AddressSpace::allocateMapping(uint64_t size, uint64_t alignment, uint64_t wanted) {
  const std::lock_guard lock(mutex_);
  return map(data_.zone, size, std::max(alignment, kPageSize), wanted);
}

uint64_t AddressSpace::reserve(uint64_t size, uint64_t alignment, uint64_t wanted) {
  const std::lock_guard lock(mutex_);
  return map(data_.zone, size, std::max(alignment, kPageSize), wanted, false);
}

void AddressSpace::release(uint64_t address, uint64_t size) {
  const std::lock_guard lock(mutex_);
  if (!dropUser(address)) madvise(pointerTo(address), size, MADV_DONTNEED);
}

uint64_t AddressSpace::map(Zone& zone, uint64_t size, uint64_t alignment, uint64_t wanted, bool usable) {
  require(size <= kArenaSize / 2 && alignment <= kArenaSize / 4, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  if (wanted == 0) {
    const uint64_t gap = std::min(4 * size, kWidestGap) + kMappingGap;
    if (zone.offset + size + 2 * gap + alignment > zone.size) zone.offset = 0;
    wanted = roundUp(zone.base + zone.offset + gap, alignment);
    zone.offset = wanted - zone.base + size + gap;
  }
  const auto mapNear = [wanted, usable](uint64_t bytes) {
    void* pages = mmap(pointerTo(wanted), bytes, usable ? PROT_READ | PROT_WRITE : PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) throw Refusal(HSA_STATUS_ERROR_OUT_OF_RESOURCES, describeShortage(bytes));
    return addressOf(pages);
  };
  uint64_t base = mapNear(size);
  if (base % alignment != 0) {
    // The place was taken, and the one that the kernel chose instead is not aligned.
    munmap(pointerTo(base), size);
    const uint64_t padded = mapNear(size + alignment);
    base = roundUp(padded, alignment);
    if (base != padded) munmap(pointerTo(padded), base - padded);
    munmap(pointerTo(base + size), padded + alignment - base);
  }
  // A real card's memory is not in a core dump either.
  madvise(pointerTo(base), size, MADV_DONTDUMP);
  mappings_[base] = {.size = size, .users = 1};
  return base;
}

bool AddressSpace::dropUser(uint64_t address) {
  const auto mapping = std::prev(mappings_.upper_bound(address));
  if (--mapping->second.users != 0) return false;
  munmap(pointerTo(mapping->first), mapping->second.size);
  if (mapping->second.holdsBlocks) --blockMappings_;
  mappings_.erase(mapping);
  return true;
}

}  // namespace gfxrun::device
