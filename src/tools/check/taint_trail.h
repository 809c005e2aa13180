#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "observe/group_observer.h"

namespace gfxrun::check {

/// One lane's read of a word that nothing wrote.
struct UnwrittenRead {
  uint64_t address = 0;  ///< Flat.
  uint32_t pc = 0;
  uint8_t bytes = 0;
  uint8_t firstUnwritten = 0;  ///< Among those bytes.
  uint8_t wave = 0;
  uint8_t lane = 0;
};

constexpr bool isInLds(uint64_t address) { return address >> 32 == ir::kSharedAperture >> 32; }
constexpr bool isInScratch(uint64_t address) { return address >> 32 == ir::kPrivateAperture >> 32; }

/// Leads back from one group's tainted values to the reads that they rest on. The kernel's code follows them through
/// registers, and this through LDS and scratch.
class TaintTrail {
 public:
  using Visit = std::function<void(const UnwrittenRead&)>;

  void clear(uint32_t ldsSize);

  /// Taints one word of a lane's load.
  void taint(observe::Taint& load, unsigned lane, unsigned word, const UnwrittenRead& origin);
  /// For the lanes that store to LDS or scratch.
  void keep(const observe::Taint& store);
  /// The origin of a byte there, or null if it is sound.
  [[nodiscard]] const UnwrittenRead* keptAt(unsigned wave, unsigned lane, uint64_t address) const;
  [[nodiscard]] bool keepsAny() const { return !lds_.empty() || !scratch_.empty(); }
  /// Gives one read for each load that these lanes of a store or a use may rest on.
  void trace(const observe::Taint& use, uint64_t lanes, const Visit& visit) const;

 private:
  struct Load {
    uint32_t sources = 0;
    uint64_t lanes = 0;
    std::array<UnwrittenRead, ir::kMaxWaveSize> origins;  ///< The latest.
  };
  struct Word {
    UnwrittenRead origin;
    uint8_t taintedBytes = 0;
  };

  static uint64_t scratchKey(unsigned wave, unsigned lane, uint32_t offset) {
    return uint64_t{wave * ir::kMaxWaveSize + lane} << 32 | offset / 4;
  }
  /// `origin` is null for a sound byte.
  void setByte(unsigned wave, unsigned lane, uint64_t address, const UnwrittenRead* origin);

  uint32_t ldsSize_ = 0;
  std::array<std::map<uint32_t, Load>, observe::kMostWavesInGroup> loads_;  ///< By wave and pc.
  std::vector<Word> lds_;
  std::unordered_map<uint64_t, Word> scratch_;
};

}  // namespace gfxrun::check
