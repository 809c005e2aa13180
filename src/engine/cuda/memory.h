#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "engine/card_memory.h"
#include "engine/cuda/driver.h"

namespace gfxrun::engine::cuda {

/// Device memory has the driver's addresses. Host memory keeps its own, and is pinned for the card to reach it.
///
/// Giving anything back to the driver waits for every running kernel, and one of those may be waiting for the host.
/// So while kernels run, what was released is only noted, and goes back when the card is next idle.
class Memory final : public CardMemory {
 public:
  Memory();

  uint64_t allocate(uint64_t size) override;
  void release(uint64_t base) noexcept override;
  [[nodiscard]] bool holds(uint64_t address) const override;
  void copy(uint64_t destination, uint64_t source, uint64_t size) override;
  void fill(uint64_t destination, uint32_t value, uint64_t count) override;
  void added(const Region& region) override;
  void removed(const Region& region) noexcept override;

  /// The start and the end of a range that holds all the host memory that programs have allocated from the runtime.
  [[nodiscard]] std::array<uint64_t, 2> hostAllocations() const { return {lowestHost_, highestHost_}; }

  /// Comes before each launch, and makes all regions reachable. `wasIdle`: the caller has nothing running.
  void beforeLaunch(bool wasIdle);
  /// All the caller's launches have ended.
  void becameIdle();
  /// Now, or as soon as no kernel runs.
  void whenIdle(std::function<void(const Context&)> giveBack);

 private:
  struct Pin {
    uint64_t end = 0;
    bool lent = false;   ///< The pages may be the program's own.
    bool stale = false;  ///< A region that it served is gone, so other pages may come to lie at its addresses.
  };

  void pinGaps(const Context& cuda, uint64_t base, uint64_t end, bool lent);
  void dropStalePins(const Context& cuda, uint64_t base, uint64_t end);
  void dropPinsOfUnmappedPages();
  void tidy();
  [[nodiscard]] std::map<uint64_t, Pin>::iterator firstPinAfter(uint64_t address);

  Handle stream_;
  mutable std::shared_mutex allocationsMutex_;
  std::map<uint64_t, std::pair<uint64_t, uint64_t>> allocations_;  ///< By base: the size, and the driver's address.

  std::mutex mutex_;
  unsigned busyStreams_ = 0;
  std::multimap<uint64_t, uint64_t> hostRanges_;  ///< The base and the end of each.
  std::multimap<uint64_t, uint64_t> unpinned_;    ///< Those of them that may have a gap in their pins.
  std::map<uint64_t, Pin> pins_;                  ///< They never overlap.
  std::atomic<uint64_t> lowestHost_ = UINT64_MAX;
  std::atomic<uint64_t> highestHost_ = 0;
  bool hasStalePins_ = false;
  std::vector<std::function<void(const Context&)>> released_;
};

}  // namespace gfxrun::engine::cuda
