#pragma once

// Most kernels write a page from its start to its end, one wave after another. An observer that cares only which bytes
// an instruction wrote can hear of those writes together.

#include <array>
#include <bit>
#include <span>

#include "observe/group_observer.h"

namespace gfxrun::engine {

/// One ObservedGroup's plain writes that each begin where the instruction's last one in that page ended.
class JoinedWrites {
 public:
  /// A bit for each observer.
  using Chosen = uint32_t;

  explicit JoinedWrites(std::span<observe::GroupObserver* const> observers) : observers_(observers) {}

  /// Gives the observers that will hear of this write later, and so need not be shown it.
  Chosen add(const observe::Access& write) {
    const observe::Run& run = write.runs.front();
    if (write.runs.size() != 1 || run.address % kPageSize + run.bytes > kPageSize) return 0;
    Stretch& stretch = stretches_[(run.address / kPageSize + write.site * 37) % stretches_.size()];
    if (stretch.pc != write.pc || stretch.range.end != run.address || run.address % kPageSize == 0) {
      handOver(stretch);
      stretch = {{run.end(), run.end()}, write.pc};
      return 0;
    }
    if (stretch.range.first == stretch.range.end) stretch.takers = takersOf(run.address);
    stretch.range.end = run.end();
    return stretch.takers;
  }

  /// Gives the observers the writes that they have not had.
  void finish() {
    for (const Stretch& stretch : stretches_) handOver(stretch);
  }

 private:
  static constexpr uint64_t kPageSize = observe::ReadPage::kSize;

  /// It leaves out its first write, which is shown to all. So writes that never follow each other cost little more.
  struct Stretch {
    observe::AddressRange range;
    uint32_t pc = 0;
    Chosen takers = 0;
  };

  [[nodiscard]] Chosen takersOf(uint64_t address) const {
    Chosen takers = 0;
    for (size_t index = 0; index < observers_.size(); ++index)
      takers |= observers_[index]->mayJoinWrites(address) ? 1U << index : 0;
    return takers;
  }

  void handOver(const Stretch& stretch) const {
    for (Chosen left = stretch.takers; left != 0; left &= left - 1)
      observers_[std::countr_zero(left)]->joinedWrites(stretch.pc, stretch.range);
  }

  std::span<observe::GroupObserver* const> observers_;
  std::array<Stretch, 64> stretches_;
};

}  // namespace gfxrun::engine
