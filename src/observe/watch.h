#pragma once

// How instrumented code shows events to the engine: as accesses to Space::Watch, whose MemoryAccess::offset holds a
// Watch. Every engine can pass those on without knowing what they mean.

#include <bit>
#include <cstdint>

#include "ir/core/attributes.h"

namespace gfxrun::observe {

enum class WatchKind : uint8_t {
  /// Reads of LDS at constant distances from one address: the address, then a table with an LdsPart in each of the
  /// first `count` lanes, then one with their pcs. `detail` is an LdsRole.
  LdsReads,
  LdsAtomic,  ///< Likewise, with one entry.
  LdsWrite,   ///< `count` bytes: the address, then the data. `detail` is LdsPart::second.

  // These are for Event::Counts.
  Lanes,  ///< The number of a pair of counters, then what to add to the second. The first gains one.
  /// These two have an address, as an access has, for `detail` bytes in each lane. Their word is a table, and each of
  /// its first `count` lanes names a counter to add to. `operandBits` is the size of a segment, or the number of banks.
  Segments,
  BankConflicts,

  Arrives,  ///< The wave comes to a barrier. It goes into abi::LdsLog, as the watches of LDS then do.
  Passed,   ///< The wave has left a barrier. Compiled code only adds to WaveContext::barriersPassed.

  // Compiled code skips the call for those below when no lane is active, which is what mostly happens.
  Poll,       ///< The halves of a flat address. `detail` is a PollKind.
  LostLanes,  ///< `detail` is a LaneLoss, which says what the words are.
  // An origin is a number that the observer gives to an infinity or a NaN, and that travels beside it. Zero is none.
  /// A float operation whose result is one of those. It has `count` operands, and `detail` is the result's width. The
  /// words are the result's halves, then each operand's halves and origin. A matrix product has none, but one origin
  /// for them all. Gives the result's origin; compiled code makes no call where that is just an operand's.
  Special,
  Loaded,  ///< A loaded word may hold one: the halves of its flat address, then the word. Gives its origin.
  Stored,  ///< `count` bytes that have an origin are stored: the address's halves, the word, the origin.
  Step,    ///< `detail` is a StepKind, which says what the words are.
  // These three begin with Taint::sources. The first two are about an access of `count` bytes, and go on with the
  // halves
  // of its flat address, unless that is known to be global. They matter only once Group::hasTaint is set.
  TaintLoad,   ///< Just after a load. Lanes 2w and 2w + 1 of the answer give the tainted lanes of its word w.
  TaintStore,  ///< A store that may go to LDS or scratch. For each word, the halves of its tainted lanes follow.
  TaintUse,    ///< The mask has the tainted lanes.
};

struct Watch {
  WatchKind kind;
  uint8_t count = 0;
  uint8_t detail = 0;
  uint8_t operandBits = 0;  ///< The width of a Special's operands.

  [[nodiscard]] constexpr bool hasAddress() const {
    return kind == WatchKind::Segments || kind == WatchKind::BankConflicts;
  }
  /// Such a watch is an Atomic, and has no other effect. It gives zero outside its mask.
  [[nodiscard]] constexpr bool answers() const {
    return kind == WatchKind::Special || kind == WatchKind::Loaded || kind == WatchKind::TaintLoad;
  }
  [[nodiscard]] constexpr bool needsTaint() const {
    return kind == WatchKind::TaintLoad || kind == WatchKind::TaintStore;
  }
  static constexpr Watch of(ir::MemoryAccess access) { return std::bit_cast<Watch>(access.offset); }
};

/// Where values are mixed, the highest origin wins. An infinity's lies below these.
inline constexpr uint32_t kLoadedNanOrigin = 1U << 30;
inline constexpr uint32_t kMadeNanOrigin = 1U << 31;

struct LdsPart {
  uint32_t offset : 24;  ///< From the address.
  uint32_t bytes : 7;
  uint32_t second : 1;  ///< An instruction such as ds_read2_b32 makes two accesses, and this is the later one.
};
inline constexpr unsigned kMostLdsParts = 32;

/// Why a load or an atomic may be a way to learn of other waves.
enum class PollKind : uint8_t {
  None,
  Ticket,  ///< An atomic whose result is used.
  Spin,    ///< A loop repeats it at one address until the value changes.
  Retry,   ///< Part of a compare-and-swap loop that stands for an atomic which the chip lacks.
};

/// What a wave does with the value that it gets from LDS.
enum class LdsRole : uint8_t {
  Data,
  Ticket,  ///< The result of an atomic, from which it may learn how far other waves have come.
  Flag,    ///< It reads again until the value changes. This event comes just after the access.
};

constexpr LdsRole ldsRoleOf(PollKind poll) {
  return poll == PollKind::Spin ? LdsRole::Flag : poll == PollKind::Ticket ? LdsRole::Ticket : LdsRole::Data;
}

enum class LaneLoss : uint8_t {
  Ballot,  ///< Only the low half of a ballot is used. The mask has its upper lanes.
  Shift,   ///< A 32-bit shift makes a mask for a ballot. The mask has the lanes that shift by 32 or more.
  /// Five rounds of shuffles have combined each half of the wave by itself. The mask has the lanes that store the
  /// result, which is the word.
  Reduction,
  /// The words are a shuffle's value, the lanes that it reads, and a number that shuffles of one value share.
  Shuffle,
};

/// Only Site has the active lanes as its mask. The others happen to the whole wave.
enum class StepKind : uint8_t {
  Enter,   ///< A function that has sites begins. The word is where its frame will lie, in each lane's scratch.
  Frame,   ///< Its prologue has ended. The word is where its frame does lie.
  Site,    ///< The next instruction begins a piece of a source line.
  Call,    ///< The word is the stack pointer.
  Return,  ///< The instruction after a call, however it was reached: the stack pointer, then two words of a result.
  End,
};

}  // namespace gfxrun::observe
