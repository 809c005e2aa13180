#pragma once

#include <cstdint>
#include <map>
#include <mutex>

namespace gfxrun::device {

inline constexpr uint64_t kPageSize = 4096;
inline constexpr uint64_t kHugePageSize = 2 << 20;

constexpr uint64_t roundUp(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }
constexpr uint64_t roundDown(uint64_t value, uint64_t unit) { return value / unit * unit; }

inline uint64_t addressOf(const volatile void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

template <typename T = void>
T* pointerTo(uint64_t address) {
  return reinterpret_cast<T*>(address);
}

/// Huge pages waste nothing in a range that is about to be written whole, and save most of its page faults.
void preferHugePages(uint64_t base, uint64_t size);

/// The entry that holds the address, in a map from bases to things with a `size` that do not overlap; else end().
template <typename Map>
auto rangeHolding(Map& ranges, uint64_t address) {
  auto entry = ranges.upper_bound(address);
  if (entry == ranges.begin()) return ranges.end();
  --entry;
  return address - entry->first < entry->second.size ? entry : ranges.end();
}

/// Hands out zeroed pages that cost nothing until they are touched. They lie far from the host's heap, with gaps
/// between them, and an address comes round again only after many terabytes: a stray or stale pointer then hits
/// nothing instead of a neighbour.
class AddressSpace {
 public:
  AddressSpace() = default;
  ~AddressSpace();
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;

  /// `size` is a whole number of pages.
  uint64_t allocate(uint64_t size);
  /// Likewise, close to other code, which a kernel may call, and above all data. Under ROCr later allocations lie
  /// lower, and OpenMP's device runtime counts on it: it measures the end of its heap from the address of a variable.
  uint64_t allocateForCode(uint64_t size);
  /// Pages in a mapping of their own, which the caller may protect or replace. They start at `wanted` if it is free.
  uint64_t allocateMapping(uint64_t size, uint64_t alignment = kHugePageSize, uint64_t wanted = 0);
  /// Likewise, but with no pages behind the addresses: they fault, and `ulimit -d` does not count them.
  uint64_t reserve(uint64_t size, uint64_t alignment, uint64_t wanted);
  void release(uint64_t address, uint64_t size);

  /// Refuses if the host would not give even the first mappings. HIP crashes when those fail, but reports a runtime
  /// that does not start.
  static void requireRoom();

  /// Whether the address lies where pages are handed out, be it allocated or not.
  [[nodiscard]] static bool isInArena(uint64_t address);

 private:
  static constexpr uint64_t kDataSupplySize = 128 << 20;
  static constexpr uint64_t kCodeSupplySize = 512 << 20;

  // Between AddressSanitizer's shadow and where Linux loads programs.
  static constexpr uint64_t kArenaBase = 0x2000'0000'0000;
  static constexpr uint64_t kArenaSize = 0x2000'0000'0000;
  static constexpr uint64_t kCodeZoneSize = uint64_t{1} << 40;

  /// A part of the arena, whose addresses are handed out in turn.
  struct Zone {
    uint64_t base;
    uint64_t size;
    uint64_t offset = 0;
  };

  /// One mmap. Small blocks share one, since the kernel allows a process only some 65,000.
  struct Mapping {
    uint64_t size = 0;
    uint64_t users = 0;
    bool holdsBlocks = false;
  };

  /// A zone, and what is left of the mapping that its small blocks now come from.
  struct Supply {
    Zone zone;
    uint64_t mappingSize;
    uint64_t next = 0;
    uint64_t end = 0;
  };

  uint64_t allocateFrom(Supply& supply, uint64_t size);
  uint64_t map(Zone& zone, uint64_t size, uint64_t alignment, uint64_t wanted, bool usable = true);
  /// Returns whether that was the last user, so that the pages are gone.
  bool dropUser(uint64_t address);

  std::mutex mutex_;
  std::map<uint64_t, Mapping> mappings_;
  uint64_t blockMappings_ = 0;
  Supply data_{.zone = {kArenaBase, kArenaSize - kCodeZoneSize}, .mappingSize = kDataSupplySize};
  Supply code_{.zone = {kArenaBase + kArenaSize - kCodeZoneSize, kCodeZoneSize}, .mappingSize = kCodeSupplySize};
};

}  // namespace gfxrun::device
