// Reads of device memory and of LDS that nothing wrote. Padding is copied along with the fields around it, so only a
// whole word that nothing wrote counts. Such a word is tainted, and its read is reported once it is used;
// translator/instrument/watch_taint.cpp follows it that far.

#include <cstring>
#include <utility>

#include "support/error.h"
#include "tools/check/core/launch_check.h"
#include "tools/check/core/recycled.h"
#include "tools/check/core/seen_patterns.h"
#include "tools/check/taint_trail.h"

namespace gfxrun::check {
namespace {

using observe::Access;
using observe::Run;
using observe::Taint;

constexpr std::string_view kUninitializedRead = "uninitialized-read";

class Reads final : public GroupCheck<> {
 public:
  static constexpr Events kEvents = Event::GlobalAccess | Event::LdsAccess | Event::Taint | Event::ExactLoads;
  using GroupCheck::GroupCheck;

  void access(const Access& access) override {
    const bool reads = reports_ && access.verb != Verb::Write && access.atomic != ir::AtomicOp::Swap;
    lastAccess_.clear();
    Allocations::Shared& allocation = recent_[access.site % recent_.size()];
    for (const Run& run : access.runs) {
      // A run may go on into the next of several mappings.
      for (uint64_t address = run.address; address < run.end(); address = allocation->base + allocation->size) {
        if (!allocation || !allocation->holds(address)) allocation = shared.monitor.allocations.live(address);
        if (!allocation || !allocation->written) break;
        const uint64_t offset = address - allocation->base;
        if (allocation->written->hasAll(offset, run.end() - address)) continue;
        if (reads) forEachLane(run, [&](unsigned lane) { read(access, run, lane, *allocation); });
        if (access.verb != Verb::Read) allocation->written->mark(offset, run.end() - address);
      }
    }
  }

  bool maySumUpReads(uint64_t address) override { return !reports_ || isPageWritten(address); }
  bool mayJoinWrites(uint64_t address) override { return isPageWritten(address); }
  [[nodiscard]] Events needsInRepeats() const override { return readsUnwrittenLds_ ? kEvents : Events{}; }

  void ldsAccess(const observe::LdsAccess& access) override {
    if (!std::exchange(knowsLds_, true)) {
      state_->seen.clear();
      state_->writtenLds.assign(shared.launch.ldsSize, 0);
      writtenFromStart_ = 0;
    }
    // Bytes only ever become written, so a pattern that has been seen can neither fail nor add anything.
    if (!state_->seen.insert(access.pattern)) return;
    uint8_t* written = state_->writtenLds.data();
    while (writtenFromStart_ < shared.launch.ldsSize && written[writtenFromStart_] != 0) ++writtenFromStart_;
    if (writtenFromStart_ == shared.launch.ldsSize) return;
    for (size_t index = 0; index < access.parts.size(); ++index) {
      const observe::LdsPart part = access.parts[index];
      forEachLane(access.mask, [&](unsigned lane) {
        const uint32_t offset = access.addresses[lane] + part.offset;
        if (uint64_t{offset} + part.bytes > shared.launch.ldsSize) return;
        if (access.verb != Verb::Write && !hasEachWord(written + offset, part.bytes)) {
          readsUnwrittenLds_ = true;
          if (access.verb == Verb::Read) return startTrail();
          report(readOf(ir::kSharedAperture + offset, access.pcs[index], part.bytes, 0, access.wave, lane), {});
        }
        if (access.verb == Verb::Read) return;
        part.bytes == 4 ? std::memset(written + offset, 1, 4) : std::memset(written + offset, 1, part.bytes);
      });
    }
  }

  void taintLoad(Taint& load) override {
    for (const UnwrittenRead& read : lastAccess_) {
      if (read.pc == load.pc) state_->trail.taint(load, read.lane, read.firstUnwritten / 4, read);
    }
    lastAccess_.clear();
    if (!load.hasAddresses() || !(readsUnwrittenLds_ || state_->trail.keepsAny())) return;
    forEachLane(load.mask, [&](unsigned lane) {
      for (unsigned first = 0; first < load.bytes; first += 4) {
        if (const auto origin = originOfLocalWord(load, lane, first))
          state_->trail.taint(load, lane, first / 4, *origin);
      }
    });
  }

  void taintStore(const Taint& store) override {
    state_->trail.keep(store);
    Taint use = store;
    use.mask = 0;
    for (const uint64_t lanes : store.lanes) {
      forEachLane(lanes & store.mask, [&](unsigned lane) {
        if (!isInLds(store.addressOf(lane)) && !isInScratch(store.addressOf(lane))) use.mask |= uint64_t{1} << lane;
      });
    }
    if (use.mask != 0) taintUse(use);
  }

  void taintUse(const Taint& use) override {
    state_->trail.trace(use, use.mask, [&](const UnwrittenRead& read) { report(read, use.pc); });
  }

 private:
  struct State {
    SeenPatterns seen;
    std::vector<uint8_t> writtenLds;
    TaintTrail trail;
  };

  static UnwrittenRead readOf(uint64_t address, uint32_t pc, uint8_t bytes, uint8_t first, uint8_t wave, uint8_t lane) {
    return {address, pc, bytes, first, wave, lane};
  }

  static bool hasEachWord(const uint8_t* written, unsigned bytes) {
    if (bytes < 4) return (written[0] | written[bytes - 1]) != 0;
    for (unsigned done = 0; done < bytes; done += 4) {
      uint32_t word = 0;
      std::memcpy(&word, written + done, sizeof word);
      if (word == 0) return false;
    }
    return true;
  }

  /// Memory that the check does not follow counts as written.
  bool isPageWritten(uint64_t address) {
    constexpr uint64_t kPage = observe::ReadPage::kSize;
    Allocations::Shared& allocation = recent_[address / (kPage << 12) % recent_.size()];
    if (!allocation || !allocation->holds(address)) allocation = shared.monitor.allocations.live(address);
    if (!allocation || !allocation->written) return true;
    const uint64_t page = address & -kPage;
    return page >= allocation->base && allocation->written->hasAll(page - allocation->base, kPage);
  }

  void begin() override { knowsLds_ = false; }
  void startTrail() {
    if (!std::exchange(*group->hasTaint, true)) state_->trail.clear(shared.launch.ldsSize);
  }

  /// For a word of LDS or scratch, none of whose bytes is sound.
  std::optional<UnwrittenRead> originOfLocalWord(const Taint& load, unsigned lane, unsigned first) {
    const uint64_t start = load.addressOf(lane);
    UnwrittenRead origin = readOf(start, load.pc, load.bytes, first, load.wave, lane);
    for (uint64_t address = start + first; address < start + std::min(first + 4, load.bytes); ++address) {
      const auto offset = static_cast<uint32_t>(address);
      if (isInLds(address) && knowsLds_ && offset < shared.launch.ldsSize && state_->writtenLds[offset] == 0) continue;
      const UnwrittenRead* kept = state_->trail.keptAt(load.wave, lane, address);
      if (kept == nullptr) return std::nullopt;
      origin = *kept;
    }
    return origin;
  }

  /// Memory starts as zeros, so anything else was written, if only by the host through its own mapping. A pool's pieces
  /// start with what they held before.
  [[nodiscard]] bool startedAsZeros(const Allocation& allocation) const {
    return shared.monitor.pieces.version() == 0 || !shared.monitor.pieces.isPool(allocation);
  }

  void read(const Access& access, const Run& run, unsigned lane, const Allocation& allocation) {
    const uint64_t address = run.addressOf(lane);
    const unsigned bytes = run.bytesPerLane();
    if (!allocation.holds(address)) return;
    const bool wasZeros = startedAsZeros(allocation);
    const uint64_t offset = address - allocation.base;
    for (unsigned word = 0; word < bytes; word += 4) {
      bool any = false;
      for (unsigned byte = word; byte < std::min(word + 4, bytes) && !any; ++byte) {
        any = allocation.written->hasAll(offset + byte, 1) ||
              (wasZeros && reinterpret_cast<const uint8_t*>(address)[byte] != 0);
      }
      if (any) continue;
      if (access.verb == Verb::Atomic) return report(readOf(address, access.pc, bytes, word, access.wave, lane), {});
      startTrail();
      const unsigned before = 4 * run.firstWord;
      lastAccess_.push_back(readOf(address - before, access.pc, access.bytes, before + word, access.wave, lane));
    }
  }

  /// An atomic is its own use.
  void report(const UnwrittenRead& read, std::optional<uint32_t> usePc) {
    shared.report(kUninitializedRead, read.pc, [&](Finding& finding) {
      finding.workItem = group->itemOf(read.wave, read.lane);
      finding.message = describeAccess(usePc ? Verb::Read : Verb::Atomic, read.bytes);
      if (usePc) finding.places.push_back(shared.placeAt("what it gave is used at", *usePc));
      if (!isInLds(read.address)) return describeGlobal(read, finding);
      finding.message += fmt::format(" at LDS offset {}, which nothing in this group has written",
                                     static_cast<uint32_t>(read.address));
      finding.details = {"LDS starts with whatever an earlier group left there."};
    });
  }

  void describeGlobal(const UnwrittenRead& read, Finding& finding) const {
    const uint64_t word = read.address + read.firstUnwritten;
    finding.message += fmt::format(" at {:#x}", read.address);
    finding.address = read.address;
    finding.details = {"On a card, new memory holds whatever was there before. Fill it or copy into it first."};
    const auto allocation = shared.monitor.allocations.live(word);
    if (!allocation) return;
    const auto piece = startedAsZeros(*allocation) ? nullptr : shared.monitor.pieces.near(*allocation, word);
    const Allocation& owner = piece && piece->holds(word) ? *piece : *allocation;
    finding.message += fmt::format("; nothing has written byte {} of the {}-byte allocation at {:#x}",
                                   word - owner.base, owner.size, owner.base);
    finding.allocation = {owner.base, owner.size, 0};
    finding.traces.push_back(owner.allocatedBy.trace("allocated by"));
  }

  const bool reports_ = shared.events().has(Event::LdsAccess);
  std::array<Allocations::Shared, 32> recent_;  ///< By instruction.
  Recycled<State> state_;
  std::vector<UnwrittenRead> lastAccess_;  ///< Its unwritten words.
  bool knowsLds_ = false;                  ///< Otherwise the group repeats one that read only what it had written.
  bool readsUnwrittenLds_ = false;
  uint32_t writtenFromStart_ = 0;  ///< Bytes of LDS.
};

class Uninitialized final : public KernelCheck<Reads> {
 public:
  using KernelCheck::KernelCheck;

  [[nodiscard]] Events eventsFor(const binary::CodeObject& object, const binary::Kernel& kernel) const override {
    // What the other kernels write must be known too. HIP's own copy whole buffers, written or not, as a copy may.
    return isRuntimeKernel(kernel.name) ? Event::GlobalAccess
                                        : KernelCheck::eventsFor(object, kernel) | Event::GlobalAccess;
  }

  void shared(const observe::Block& block) override { transfer({}, {block.base, std::nullopt, block.size}); }

  void transfer(observe::WorkId /*id*/, const observe::Transfer& transfer) override {
    const uint64_t end = transfer.destination + transfer.size;
    for (uint64_t address = transfer.destination; address < end;) {
      const auto allocation = monitor.allocations.live(address);
      if (!allocation || !allocation->written) return;
      allocation->written->mark(address - allocation->base, end - address);
      address = allocation->base + allocation->size;
    }
  }
};

const Registration<Uninitialized> kUninitializedCheck({.name = kUninitializedRead,
                                                       .finds = "reads of device memory and LDS that nothing wrote",
                                                       .kinds = {kUninitializedRead}});

}  // namespace
}  // namespace gfxrun::check
