#pragma once

// How observers come to see a group's use of LDS.

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "abi/wave_context.h"

namespace gfxrun::engine {

/// The access that a watch of LDS stands for. `rest` are its words after the addresses.
observe::LdsAccess ldsAccessOf(const abi::LdsLog::Entry& watch, const uint32_t* addresses, const uint32_t* rest,
                               unsigned waveSize, observe::LdsPart& spare);
/// For observe::LdsAccess::pattern.
uint64_t patternOf(uint32_t pc, unsigned wave, uint64_t mask, const uint32_t* addresses, unsigned waveSize);

/// Holds a group's LDS accesses and barriers back. Most stretches between two barriers repeat one that the observers
/// had no more interest in, and those are dropped. Compiled code adds its entries without a call.
class LdsRecorder {
 public:
  using Observers = std::span<observe::GroupObserver* const>;

  LdsRecorder(Observers ofLds, Observers ofBarriers, unsigned waveSize)
      : ofLds_(ofLds), ofBarriers_(ofBarriers), waveSize_(waveSize) {}

  abi::LdsLog& log() { return log_; }
  /// `words` has a vector for each of `count` words.
  void add(abi::LdsLog::Entry entry, const uint32_t* words, unsigned count);
  /// Deals with the stretches that have ended.
  void settle();
  /// Shows the present stretch too, so that an event of this wave may follow it directly.
  void showAll(unsigned wave);
  void endGroup();

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };

  [[nodiscard]] std::byte* start() const { return memory_[0].bytes.data(); }
  void makeRoom();
  void show();
  void endStretch();

  Observers ofLds_;
  Observers ofBarriers_;
  unsigned waveSize_;
  abi::LdsLog log_;
  std::unique_ptr<Line[]> memory_;
  size_t capacity_ = 0;
  std::byte* held_ = nullptr;     ///< The first entry that observers may yet be shown.
  std::byte* scanned_ = nullptr;  ///< The first that is not in the signature.
  uint64_t signature_ = 0;
  uint32_t arrivedWaves_ = 0;
  bool isPartlyShown_ = false;
  std::vector<uint64_t> dull_;  ///< The signatures of the stretches that need not be shown again.
};

}  // namespace gfxrun::engine
