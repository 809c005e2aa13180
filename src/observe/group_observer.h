#pragma once

// The events of a running kernel.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ir/core/attributes.h"
#include "observe/events.h"
#include "observe/kernel.h"
#include "observe/watch.h"

namespace gfxrun::observe {

inline constexpr unsigned kMostWavesInGroup = 32;

enum class Verb : uint8_t { Read, Write, Atomic };

struct Group {
  [[nodiscard]] WorkItem itemOf(unsigned wave, unsigned lane) const {
    const uint32_t item = wave * waveSize + lane;
    return {id, {item % size[0], item / size[0] % size[1], item / size[0] / size[1]}, wave, lane};
  }

  Dim3 id{};
  Dim3 size{};
  uint64_t number = 0;  ///< In the order in which groups start.
  unsigned waveCount = 0;
  unsigned waveSize = 0;
  const std::byte* lds = nullptr;
  /// For Event::Taint: an observer sets it when it is shown a load that it means to taint. Until then none is asked.
  bool* hasTaint = nullptr;
};

struct AddressRange {
  [[nodiscard]] bool holds(uint64_t address, uint64_t bytes) const {
    return address >= first && address < end && bytes <= end - address;
  }

  uint64_t first = 0;
  uint64_t end = 0;
};

/// Neighbouring lanes whose bytes lie end to end, or all at one address. Most accesses are one run, or a few.
struct Run {
  [[nodiscard]] uint64_t end() const { return address + bytes; }
  [[nodiscard]] uint64_t addressOf(unsigned lane) const { return address + (lane - firstLane) * step; }
  [[nodiscard]] unsigned bytesPerLane() const { return step != 0 ? step : bytes; }
  /// The lane that touches this byte. Of several it is the last, whose store is the one that stays.
  [[nodiscard]] unsigned laneAt(uint64_t byte) const {
    return firstLane + (step != 0 ? (byte - address) / step : lanes - 1);
  }
  /// Takes in the next lane, if its bytes at this address fit.
  bool extendTo(uint64_t next) {
    const bool follows = next == end() && (step != 0 || lanes == 1);
    if (!follows && (next != address || step != 0)) return false;
    step = follows ? bytesPerLane() : 0;
    bytes += step;
    ++lanes;
    return true;
  }

  uint64_t address;
  uint16_t bytes;
  uint8_t firstLane;
  uint8_t lanes;
  uint8_t step;
  uint8_t firstWord = 0;  ///< Of each lane's words. A wide load may come as one run for each.
  std::array<uint8_t, 2> padding{};
};

/// One wave's access to global memory or to scratch, before it happens. Flat and buffer addresses are resolved.
struct Access {
  /// What a store writes at this byte of one of the runs.
  [[nodiscard]] uint8_t storedByte(const Run& run, uint64_t byte) const {
    const unsigned lane = run.laneAt(byte);
    const unsigned offset = byte - run.addressOf(lane);
    return data[offset / 4 * dataStride + lane % dataStride] >> offset % 4 * 8;
  }
  /// For Event::RangeMiss: the instruction need not be shown again while it stays within these addresses.
  void allowOnly(AddressRange range) {
    allowed = {std::max(allowed.first, range.first), std::min(allowed.end, range.end)};
  }

  uint32_t pc = 0;
  int32_t offset = 0;  ///< The instruction's own, which is already in the addresses.
  unsigned wave = 0;
  uint8_t site = 0;   ///< A number for tables by instruction, which few others of the kernel share.
  uint8_t bytes = 0;  ///< For each lane.
  Verb verb = Verb::Read;
  bool inScratch = false;
  bool scalar = false;  ///< One address for the whole wave.
  ir::AtomicOp atomic = ir::AtomicOp::None;
  ir::Scope scope = ir::Scope::Wave;
  PollKind poll = PollKind::None;  ///< Known only with Event::Poll.
  std::span<const Run> runs;
  const uint32_t* data = nullptr;  ///< The operands of a store or an atomic: `dataStride` lanes of each word.
  unsigned dataStride = 1;

  AddressRange allowed{0, ~uint64_t{0}};
  uint64_t refusedLanes = 0;  ///< For Event::RangeMiss: these write nothing and read zero.
};

/// An instruction's reads are summed up only once it has made this many in a row where the launch has written nothing.
inline constexpr uint32_t kIdleReadsShown = 256;

/// The reads of one instruction that were summed up instead of being shown.
struct ReadTotal {
  void add(AddressRange reach, uint64_t count) {
    range = {std::min(range.first, reach.first), std::max(range.end, reach.end)};
    bytes += count;
  }

  uint32_t pc = 0;
  AddressRange range{~uint64_t{0}, 0};
  uint64_t bytes = 0;  ///< With repeats.
};

/// The bytes of one page that such reads touched.
struct ReadPage {
  static constexpr uint64_t kSize = 4096;
  static constexpr uint64_t kBytesPerPc = 256;

  uint64_t address = 0;
  std::span<const uint64_t, kSize / 64> bytes;  ///< A bit for each.
  std::span<const uint32_t> pcs;                ///< An instruction that read each part of the page, or zero.
};

/// One wave's accesses to LDS, before they happen. Several reads at constant distances from one address come together.
struct LdsAccess {
  unsigned wave = 0;
  Verb verb = Verb::Read;
  LdsRole role = LdsRole::Data;
  uint64_t mask = 0;
  const uint32_t* addresses = nullptr;
  std::span<const LdsPart> parts;  ///< Only reads have several.
  const uint32_t* pcs = nullptr;   ///< One for each part.
  const uint32_t* data = nullptr;  ///< A write's: a vector for each word.
  /// A hash of the instruction, the wave, the lanes and their addresses. Kernels go through the same few patterns in
  /// every iteration and every group, so an observer can spare itself those that it has seen.
  uint64_t pattern = 0;
};

/// A wave is about to read what may be a flag, through a global or a flat address.
struct Poll {
  [[nodiscard]] uint64_t addressOf(unsigned lane) const { return low[lane] | uint64_t{high[lane]} << 32; }

  uint32_t pc = 0;
  unsigned wave = 0;
  PollKind kind = PollKind::Ticket;
  uint64_t mask = 0;
  const uint32_t* low = nullptr;  ///< The halves of flat addresses.
  const uint32_t* high = nullptr;
};

struct Fence {
  uint32_t pc = 0;
  unsigned wave = 0;
  bool acquires = false;  ///< Otherwise it releases.
  ir::Scope scope = ir::Scope::Wave;
};

/// Lanes 32 to 63 of a wave hold something that the code drops, as if waves had 32 lanes.
struct LostLanes {
  uint32_t pc = 0;
  unsigned wave = 0;
  LaneLoss how = LaneLoss::Ballot;
  uint64_t mask = 0;
  const uint32_t* words = nullptr;  ///< 64 lanes of each.
};

/// One lane's part of a watch on floats; watch.h says what the words are.
struct SpecialFloat {
  uint32_t& operator[](unsigned index) const { return words[index * stride]; }
  [[nodiscard]] uint64_t wide(unsigned index) const { return (*this)[index] | uint64_t{(*this)[index + 1]} << 32; }
  [[nodiscard]] double real(unsigned index, unsigned bits) const {
    return bits == 64 ? std::bit_cast<double>(wide(index)) : std::bit_cast<float>((*this)[index]);
  }

  Watch what;
  uint32_t pc;
  unsigned wave;
  unsigned lane;
  uint32_t* words;  ///< The answer, if the kind has one, goes in the first.
  unsigned stride;
};

/// A load that may give tainted words, a store that may keep them, or their use.
struct Taint {
  static constexpr unsigned kMostWords = 16;

  /// Whether the lanes have addresses. A use has none, nor has a load that can reach only global memory.
  [[nodiscard]] bool hasAddresses() const { return low != nullptr; }
  [[nodiscard]] uint64_t addressOf(unsigned lane) const { return low[lane] | uint64_t{high[lane]} << 32; }

  uint32_t pc = 0;
  unsigned wave = 0;
  uint64_t mask = 0;
  /// Some bits that stand for a load. A store or a use has those of every load whose words can reach it.
  uint32_t sources = 0;
  unsigned bytes = 0;
  const uint32_t* low = nullptr;  ///< The halves of flat addresses.
  const uint32_t* high = nullptr;
  std::array<uint64_t, kMostWords> lanes{};  ///< The tainted ones, for each word. For a load the observer sets them.
};

struct Step {
  StepKind kind = StepKind::Site;
  uint32_t pc = 0;
  unsigned wave = 0;
  uint64_t mask = 0;
  const uint32_t* words = nullptr;  ///< A vector for each.
  std::byte* scratch = nullptr;     ///< Word w of lane l is word w * waveSize + l. A debugger may change it.
};

/// Watches one work-group at a time, on one thread, so it needs no lock. Each function is called only if the
/// observer's LaunchObserver asked for its Event.
class GroupObserver {
 public:
  virtual ~GroupObserver() = default;

  /// `group` stays valid until the next call.
  virtual void beginGroup(const Group& /*group*/) {}
  virtual void endGroup() {}
  /// Asked after a group or a barrier, about later use of LDS and barriers in just the same way as so far: which of
  /// those two events it needs to see again. Without barriers, it still gets passBarrier() where one lies between two
  /// other events.
  [[nodiscard]] virtual Events needsInRepeats() const { return Event::LdsAccess | Event::Barrier; }
  /// For Event::Counts, which only one observer may ask for. They must last as long as this does.
  virtual uint64_t* counters() { return nullptr; }

  virtual void rangeMiss(Access& /*access*/) {}
  /// For GlobalAccess, GlobalAtomic and ScratchAccess. Refused lanes are left out.
  virtual void access(const Access& /*access*/) {}
  /// For GlobalAccess: whether plain reads of the page around this address may be summed up, for as long as the launch
  /// writes nothing near it. If every observer agrees, they get the sums by the launch's end in place of those reads.
  [[nodiscard]] virtual bool maySumUpReads(uint64_t /*address*/) { return false; }
  virtual void readTotal(const ReadTotal& /*total*/) {}
  virtual void readPage(const ReadPage& /*page*/) {}
  /// For GlobalAccess: whether the observer can do without seeing each plain write to the page around this address. By
  /// the launch's end it then gets those that it missed, joined end to end.
  [[nodiscard]] virtual bool mayJoinWrites(uint64_t /*address*/) { return false; }
  virtual void joinedWrites(uint32_t /*pc*/, AddressRange /*range*/) {}
  virtual void ldsAccess(const LdsAccess& /*access*/) {}

  virtual void arriveAtBarrier(unsigned /*wave*/, uint32_t /*pc*/) {}
  /// All the waves that have not ended have arrived.
  virtual void passBarrier() {}
  virtual void arriveAtGridBarrier(unsigned /*wave*/, uint32_t /*pc*/) {}
  virtual void passGridBarrier(unsigned /*wave*/) {}

  virtual void fence(const Fence& /*fence*/) {}
  virtual void poll(const Poll& /*poll*/) {}
  /// A wave has gone round loops some hundred times. Returns whether to forget the ranges allowed so far.
  virtual bool loop(unsigned /*wave*/, uint32_t /*pc*/) { return false; }
  virtual void specialFloat(const SpecialFloat& /*event*/) {}
  virtual void lostLanes(const LostLanes& /*event*/) {}
  virtual void taintLoad(Taint& /*load*/) {}
  virtual void taintStore(const Taint& /*store*/) {}
  /// Tainted lanes are about to be stored in global memory, or to decide an address, a store's mask or a branch.
  virtual void taintUse(const Taint& /*use*/) {}
  virtual void step(const Step& /*step*/) {}
  /// For Event::Step: the wave is about to end its launch. A trap has no lane of its own.
  virtual void fault(unsigned /*wave*/, std::optional<unsigned> /*lane*/, uint32_t /*pc*/, std::string_view /*what*/) {}
};

/// Watches one launch. It is destroyed when the launch has ended, after its group observers.
class LaunchObserver {
 public:
  virtual ~LaunchObserver() = default;

  /// At most what Observer::eventsFor() gave for the kernel.
  [[nodiscard]] virtual Events events() const = 0;
  /// Called on any thread, once for each group that runs at the same time as others.
  virtual std::unique_ptr<GroupObserver> makeGroupObserver() = 0;
};

}  // namespace gfxrun::observe
