#pragma once

// The tables in which the engine sums up a group's plain reads. Compiled code adds most reads to them by itself.

#include <array>
#include <atomic>

#include "observe/group_observer.h"

namespace gfxrun::abi {

/// A kernel's accesses are numbered below this, for tables by instruction.
inline constexpr unsigned kRangesPerKernel = 256;

struct ReadSums {
  static constexpr uint64_t kBlockSize = 64 << 10;
  static constexpr size_t kRecentBlocks = 512;
  /// Arrays of one size often lie a power of two apart, so a block's higher bits help to choose its place.
  static constexpr uint64_t kPlacesPerLap = 73;
  static constexpr size_t placeOf(uint64_t block) {
    return (block + block / kRecentBlocks * kPlacesPerLap) % kRecentBlocks;
  }
  static constexpr std::atomic<bool> kNoBlock = true;

  struct Marks {
    std::array<uint64_t, kBlockSize / 64 + 1> bytes;  ///< A bit for each, and room for a store that sticks out.
    std::array<uint32_t, kBlockSize / observe::ReadPage::kBytesPerPc> pcs;
  };
  struct RecentBlock {
    uint64_t number = ~uint64_t{0};
    const std::atomic<bool>* isWritten = &kNoBlock;  ///< By the launch, which ends the block's sums.
    Marks* marks = nullptr;
    uint32_t readyPages = 0;  ///< They are allowed, and have a pc in each part.
    uint32_t allowedPages = 0;
  };
  struct Site {
    observe::ReadTotal total;
    uint32_t idleReads = 0;  ///< Since it last read a block that the launch has written.
  };

  std::array<Site, kRangesPerKernel> sites;
  std::array<RecentBlock, kRecentBlocks> recent;
};

}  // namespace gfxrun::abi
