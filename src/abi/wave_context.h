#pragma once

// How code on the host's CPU, interpreted or compiled, meets the engine that runs it.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "abi/read_sums.h"
#include "ir/core/function.h"
#include "observe/group_observer.h"

namespace gfxrun::abi {

/// Addresses that were found to be accessible. Each access keeps one, so that most need two comparisons only.
struct Range {
  uint64_t first = INT64_MAX;        ///< Signed comparisons, which are all that AVX2 has, work too.
  uint64_t end = uint64_t{1} << 32;  ///< Large enough to subtract any access's size from.
};

inline constexpr uint32_t kLdsCapacity = 160 << 10;
/// A group's LDS is a multiple of this. On a card, bytes outside it read as zero and take no stores.
inline constexpr uint32_t kLdsGranule = 512;
/// Spare memory on each side of LDS. All that lies outside a group's share holds zeros, and no store reaches it. So a
/// compiled load limits its base address once, and then adds offsets freely.
inline constexpr uint32_t kLdsMargin = 512 << 10;
/// Spare memory after a wave's scratch, likewise.
inline constexpr uint32_t kScratchMargin = 4096;

/// Compiled code keeps here every vector that the host has no register for.
inline constexpr size_t kWaveStackSize = 4 << 20;

struct AccessSite {
  uint32_t pc = 0;
  uint8_t range = 0;   ///< Which of the kernel's ranges.
  bool polls = false;  ///< As ir::Inst::polls.
  ir::Op op = ir::Op::Load;
  bool perLane = true;  ///< Otherwise there is one address, and `data` holds single words.

  [[nodiscard]] constexpr uint64_t encode() const { return std::bit_cast<uint64_t>(*this); }
};

/// The size of WaveContext::knownTraffic. No access's traffic is as large, so an entry's low bits can hold it.
inline constexpr uint64_t kKnownTraffic = 4096;

/// The most runs that WaveContext::show takes.
inline constexpr size_t kMostShownRuns = 8;

/// Where a group's waves note their watches of LDS and their barriers, if observe::letsLdsWait().
struct LdsLog {
  /// The watch's words follow it, a vector for each.
  struct alignas(64) Entry {
    uint64_t mask = 0;
    const uint32_t* tables = nullptr;  ///< If set, the words after the first lie there instead.
    observe::Watch what;
    uint32_t pc = 0;
    uint32_t size = 0;  ///< With its words.
    uint32_t wave = 0;
  };
  static constexpr size_t kLargestEntry = sizeof(Entry) + 16 * 4 * ir::kMaxWaveSize;

  std::byte* next = nullptr;
  std::byte* limit = nullptr;  ///< An entry may start only below it. Otherwise the watch goes to the engine.
};

inline constexpr uint32_t kStopAtBarrier = 1;
inline constexpr uint32_t kStopToCatchUp = 2;
inline constexpr uint32_t kStopAtEnd = 4;

/// The work-items of one wave of a group.
struct alignas(64) WaveItems {
  std::array<std::array<uint32_t, ir::kMaxWaveSize>, 3> localIds{};
  uint64_t liveLanes = 0;
  uint32_t index = 0;  ///< Among the group's waves.
};

/// Where an input lies in a WaveItems, if it is one that differs between the waves of a group.
constexpr std::optional<size_t> placeAmongItems(ir::Input input) {
  using enum ir::Input;
  if (input == LiveLanes) return offsetof(WaveItems, liveLanes);
  if (input == WaveIndex) return offsetof(WaveItems, index);
  if (input < FirstLocalIdX || input > FirstLocalIdZ) return std::nullopt;
  return (static_cast<size_t>(input) - static_cast<size_t>(FirstLocalIdX)) * sizeof(WaveItems::localIds[0]);
}

struct WaveContext {
  std::array<uint64_t, static_cast<size_t>(ir::Input::Count)> inputs{};  ///< But for those in `items`.
  const WaveItems* items = nullptr;
  /// When a wave ends, its code may step `items` on as far as this, and run those waves too.
  const WaveItems* lastItems = nullptr;
  const std::byte* kernargs = nullptr;
  std::byte* lds = nullptr;
  uint32_t ldsSize = 0;
  std::byte* scratch = nullptr;  ///< Word w of lane l is word w * waveSize + l.
  Range* ranges = nullptr;
  uint64_t bufferBase = 0;  ///< These two are set before an access to Space::Buffer.
  uint32_t bufferLimit = 0;
  uint32_t yieldCountdown = 0;  ///< Service::Yield is called only when this, decremented, is zero.

  /// The stack of a wave that is not running. Its top word is the address at which the wave goes on.
  void* suspendedStack = nullptr;
  /// While a group's waves are in step they form a ring, and all stop for the same reason in each round of it. A wave
  /// that stops for one of `allowedStops` needs no call: it sets the next wave's `allowedStops` to that reason or-ed
  /// with `stopsFreedForNext`, suspends itself, and goes on with that wave.
  WaveContext* nextInStep = nullptr;
  uint32_t allowedStops = 0;
  uint32_t stopsFreedForNext = 0;  ///< Every reason in the ring's last wave, which ends a round.

  /// Any access. `address` is a vector of B32 or B64. `data` holds one vector for each word, in and out.
  void (*access)(WaveContext*, ir::MemoryAccess, AccessSite, uint64_t mask, const void* address,
                 uint32_t* data) = nullptr;
  uint64_t (*service)(WaveContext*, ir::Service, uint64_t operand, uint32_t pc) = nullptr;
  void (*library)(ir::LibraryCall, unsigned waveSize, const uint32_t* operands, uint32_t* results) = nullptr;
  void (*trap)(WaveContext*, ir::TrapKind, uint32_t pc) = nullptr;  ///< Does not return.

  /// For observe::Event::GlobalAccess: an access within its range, which compiled code is about to make by itself. The
  /// runs cover inactive lanes too, and end with one that has no lanes.
  void (*show)(WaveContext*, ir::MemoryAccess, AccessSite, uint64_t mask, const observe::Run* runs,
               uint32_t* data) = nullptr;
  /// Likewise for a load whose lanes have any addresses. If it gives zero, the load must go to `access` instead.
  uint64_t (*sumUp)(WaveContext*, ir::MemoryAccess, AccessSite, uint64_t mask, const uint64_t* addresses) = nullptr;
  ReadSums* readSums = nullptr;  ///< A read that these take need not be shown.
  uint64_t barriersPassed = 0;   ///< Counted only by code with ir::Traits::groupsRepeat.
  LdsLog* ldsLog = nullptr;
  bool showsLds = true;            ///< Otherwise code with ir::Traits::groupsRepeat may skip its watches of LDS.
  const bool* hasTaint = nullptr;  ///< As observe::Group::hasTaint.

  // These are for observe::Event::Counts.
  uint64_t* counters = nullptr;
  uint64_t* knownTraffic = nullptr;  ///< Compiled code's table of patterns, which all threads share.
  uint64_t lastTraffic = 0;          ///< What the engine has just measured.

  /// Stubs for compiled code's rare calls: they call the function in rax, and keep every register.
  void (*callKeepingAvx2)() = nullptr;
  void (*callKeepingAvx512)() = nullptr;

  uint32_t* registers = nullptr;  ///< Space::Registers: lane l of register r is word r * waveSize + l.

  uint64_t& input(ir::Input which) { return inputs[static_cast<size_t>(which)]; }
  [[nodiscard]] uint64_t valueOf(ir::Input which) const {
    const std::optional<size_t> place = placeAmongItems(which);
    if (!place) return inputs[static_cast<size_t>(which)];
    uint64_t value = 0;
    std::memcpy(&value, reinterpret_cast<const std::byte*>(items) + *place, ir::isWide(which) ? 8 : 4);
    return value;
  }
};

using WaveEntry = void (*)(WaveContext*);

/// Where a wave goes on in code that was compiled in pieces. It starts at the zeros.
struct PiecePlace {
  static constexpr uint64_t kEnded = ~uint64_t{0};

  uint32_t stretch = 0;
  uint32_t piece = 0;

  [[nodiscard]] constexpr uint64_t encode() const { return std::bit_cast<uint64_t>(*this); }
};

/// Gives the next PiecePlace, or kEnded.
using PieceEntry = uint64_t (*)(WaveContext*, std::byte* sharedFrame, uint32_t stretch);

struct alignas(64) HostCodeHeader {
  ir::Traits traits;
  uint32_t entry = 0;       ///< From the start of this header.
  uint32_t codeSize = 0;    ///< From the entry. Constants follow.
  uint32_t frameBytes = 0;  ///< The stack that the code itself takes, without the engine's routines that it calls.
  uint32_t size = 0;        ///< With this header. A multiple of its alignment.
  /// If this is not zero, the header has no code. So many pieces follow it, each with a header of its own.
  uint32_t pieces = 0;
  uint32_t sharedFrameBytes = 0;
};

}  // namespace gfxrun::abi
