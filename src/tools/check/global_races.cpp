// Races in global memory between the waves of one launch.
//
// Each word has a shadow that names its last write and one read. Vector clocks would be too large for the hundreds of
// thousands of waves in a launch, so order between groups rests on one counter, which ticks whenever a wave reads what
// may be a flag. An access is published when its wave next stores anything, and a write needs a release fence first. It
// is ordered before whatever a wave does after a later tick, and a plain read needs an acquire fence first. This takes
// any flag for the right one, so it errs on the side of silence.

#include <set>
#include <thread>
#include <utility>

#include "support/error.h"
#include "tools/check/core/launch_check.h"
#include "tools/check/word_shadow.h"

namespace gfxrun::check {
namespace {

using ir::Scope;
using observe::Access;
using observe::Run;
using Record = WordShadow::Record;
using Use = Record::Use;

constexpr std::string_view kGlobalRace = "global-race";

class LaunchRaces : public LaunchCheck {
 public:
  using LaunchCheck::LaunchCheck;

  /// Whether these instructions have yet to be reported as a race.
  bool isUndecided(uint32_t pc, uint32_t otherPc) {
    const std::lock_guard lock(mutex_);
    return !racing_.contains({pc, otherPc});
  }
  void decide(uint32_t pc, uint32_t otherPc) {
    const std::lock_guard lock(mutex_);
    racing_.emplace(pc, otherPc);
  }

  WordShadow shadow;
  /// Elsewhere every store writes through to the device's cache, and an atomic store looks like any other.
  const bool storesHaveScopes = launch.kernel->object().target()->has(gpus::Feature::ScopeBits) ||
                                launch.kernel->object().target()->has(gpus::Feature::ScopeField);
  const bool writesThrough = !launch.kernel->object().target()->has(gpus::Feature::ScopeBits);
  alignas(64) std::atomic<uint32_t> clock = 1;

 private:
  alignas(64) std::mutex mutex_;
  std::set<std::pair<uint32_t, uint32_t>> racing_;
};

/// Records that other groups cannot know of yet.
struct Unpublished {
  void take(Unpublished& other) {
    for (const auto list : {&Unpublished::unsignalled, &Unpublished::unreleased, &Unpublished::released}) {
      (this->*list).insert((this->*list).end(), (other.*list).begin(), (other.*list).end());
      (other.*list).clear();
    }
  }
  void release() {
    released.insert(released.end(), unreleased.begin(), unreleased.end());
    unreleased.clear();
  }
  void signal(uint32_t time) {
    for (Record* record : unsignalled) record->signalledAt.set(time);
    for (Record* record : released) record->releasedAt.set(time);
    unsignalled.clear();
    released.clear();
  }
  void clear() {
    for (auto* list : {&unsignalled, &unreleased, &released}) list->clear();
  }

  std::vector<Record*> unsignalled;
  std::vector<Record*> unreleased;  ///< Plain writes.
  std::vector<Record*> released;
};

struct WaveOrder {
  uint32_t synced = 0;           ///< The tick after its last read of a flag.
  uint32_t acquired = 0;         ///< What that was at its last acquire fence.
  uint32_t narrowAcquirePc = 0;  ///< A later fence that covered only the group.
  uint32_t polledAtRecord = 0;   ///< Its group's records before this one were made before it read a flag.
  bool hasRetried = false;       ///< A compare-and-swap loop counts as reading a flag only if an acquire fence follows.
  bool awaitsTick = false;       ///< Events come before accesses, so the tick is taken at the next one.
};

class GlobalRaces final : public GroupCheck<LaunchRaces> {
 public:
  static constexpr Events kEvents =
      Event::GlobalAccess | Event::LdsAccess | Event::Barrier | Event::Fence | Event::Poll | Event::ExactLoads;
  using GroupCheck::GroupCheck;

  void access(const Access& access) override {
    WaveOrder& wave = settled(access.wave);
    if (access.verb != Verb::Read) signal(access.wave);
    Site& site = sites_[access.site];
    if (site.pc != access.pc) site = {access.pc};
    if (access.poll == PollKind::Spin) markFlag(access);
    if (access.verb == Verb::Read && access.poll == PollKind::None && access.scope == Scope::Wave)
      return read(access, site);
    // An atomic whose result is used may only be reading what an atomic store wrote, unless it changes the value.
    const bool updates =
        access.poll == PollKind::None || (access.poll != PollKind::Spin && useOf(access) == Use::Update);
    if (access.verb != Verb::Read && updates) write(access, site);
    if (access.poll == PollKind::Retry) {
      wave.hasRetried = true;
    } else if (access.poll != PollKind::None || access.verb == Verb::Read) {
      notePoll(wave);
    }
  }

  bool maySumUpReads(uint64_t /*address*/) override { return true; }
  [[nodiscard]] Events needsInRepeats() const override { return {}; }

  void ldsAccess(const observe::LdsAccess& access) override {
    if (access.role != observe::LdsRole::Data) waves_[access.wave].polledAtRecord = writer_.nextId();
  }
  void poll(const observe::Poll& poll) override {
    if (poll.kind != PollKind::Retry) waves_[poll.wave].polledAtRecord = writer_.nextId();
  }

  void fence(const observe::Fence& fence) override {
    if (fence.acquires && fence.scope >= Scope::Device && std::exchange(waves_[fence.wave].hasRetried, false))
      notePoll(waves_[fence.wave]);
    WaveOrder& wave = settled(fence.wave);
    if (fence.scope < Scope::Device) {
      if (fence.acquires && wave.acquired != wave.synced) wave.narrowAcquirePc = fence.pc;
    } else if (fence.acquires) {
      wave.acquired = wave.synced;
      wave.narrowAcquirePc = 0;
    } else {
      own_[fence.wave].release();
      groupWide_.release();
    }
  }

  void passBarrier() override {
    ++interval_;
    uint32_t synced = 0;
    uint32_t acquired = 0;
    for (unsigned index = 0; index < group->waveCount; ++index) {
      synced = std::max(synced, settled(index).synced);
      acquired = std::max(acquired, waves_[index].acquired);
      if (!own_[index].unsignalled.empty() || !own_[index].released.empty() || !own_[index].unreleased.empty())
        groupWide_.take(own_[index]);
    }
    // Compilers leave out a wave's release when it has no store of its own under way.
    if (shared.writesThrough) groupWide_.release();
    for (WaveOrder& wave : std::span(waves_).first(group->waveCount)) {
      wave.synced = synced;
      wave.acquired = acquired;
    }
  }

  void arriveAtGridBarrier(unsigned wave, uint32_t /*pc*/) override { signal(wave); }
  // Older device libraries put their fence before the barrier instead of after it, which is no fault of the program's.
  void passGridBarrier(unsigned wave) override {
    notePoll(waves_[wave]);
    waves_[wave].acquired = settled(wave).synced;
  }

 private:
  struct Site {
    uint32_t pc = 0;
    std::array<uint32_t, 4> records{};  ///< The latest, of a few waves.
    uint32_t idleReads = 0;             ///< Since it last read a page that the launch has written.
  };

  void begin() override {
    interval_ = 0;
    groupsFirstRecord_ = writer_.nextId();
    groupWide_.clear();
    for (unsigned index = 0; index < group->waveCount; ++index) {
      waves_[index] = {};
      own_[index].clear();
    }
  }

  WaveOrder& settled(unsigned index) {
    WaveOrder& wave = waves_[index];
    if (std::exchange(wave.awaitsTick, false)) wave.synced = shared.clock++;
    return wave;
  }
  void notePoll(WaveOrder& wave) {
    wave.awaitsTick = true;
    wave.polledAtRecord = writer_.nextId();
  }
  void signal(unsigned wave) {
    const uint32_t now = shared.clock.load(std::memory_order_relaxed);
    own_[wave].signal(now);
    groupWide_.signal(now);
  }

  static bool addsNothing(const Access& access) {
    const bool adds = access.atomic == ir::AtomicOp::Add || access.atomic == ir::AtomicOp::Increment ||
                      ir::isFloatArithmetic(access.atomic);
    return !adds || access.data[access.runs.front().firstLane % access.dataStride] == 0;
  }

  [[gnu::noinline]] void markFlag(const Access& access) {
    for (const Run& run : access.runs) {
      writer_.forEachPart(run, true, [](const WordShadow::Part& part) {
        part.forEachWord([](const WordShadow::Word& word) { word.set(word.read, WordShadow::kFlag); });
      });
    }
  }

  [[nodiscard]] Use useOf(const Access& access) const {
    if (access.verb == Verb::Read) return Use::Read;
    if (access.verb == Verb::Write)
      return shared.storesHaveScopes && access.scope != Scope::Wave ? Use::Idempotent : Use::Write;
    if (access.poll == PollKind::Retry) return Use::Update;
    if (access.poll == PollKind::Ticket) return addsNothing(access) ? Use::Idempotent : Use::Update;
    using enum ir::AtomicOp;
    constexpr std::array kAccumulating{Add,           Sub,       FAdd,      FAddFlushing, PackedAddF16,
                                       PackedAddBf16, Increment, Decrement, Xor};
    return std::ranges::count(kAccumulating, access.atomic) != 0 ? Use::Accumulate : Use::Idempotent;
  }

  /// Zero once the launch has made too many.
  uint32_t recordFor(const Access& access, Site& site) {
    const uint32_t now = shared.clock.load(std::memory_order_relaxed);
    uint32_t& latest = site.records[access.wave % site.records.size()];
    if (latest != 0 && latest >= groupsFirstRecord_) {
      // One record serves a loop, until it is published in a launch whose waves read flags.
      const Record& last = shared.shadow.record(latest);
      const uint32_t signalledAt = last.signalledAt;
      if (last.wave == access.wave && last.interval == interval_ && (signalledAt == 0 || now == 1)) return latest;
    }
    const auto [id, record] = writer_.add();
    if (record == nullptr) return noteFull(access.pc);
    record->group = group->number;
    record->pc = access.pc;
    record->interval = interval_;
    record->wave = access.wave;
    record->use = useOf(access);
    own_[access.wave].unsignalled.push_back(record);
    if (record->use == Use::Write) own_[access.wave].unreleased.push_back(record);
    std::atomic_thread_fence(std::memory_order_release);
    return latest = id;
  }

  uint32_t noteFull(uint32_t pc) {
    if (std::exchange(saidFull_, true)) return 0;
    shared.report(kGlobalRace, pc, ~0U, [](Finding& finding) {
      finding.isNote = true;
      finding.message =
          "the launch is too large to be followed to its end, so races in its later part were not checked";
    });
    return 0;
  }

  [[nodiscard]] bool isOrdered(uint32_t id, const Record& earlier, const Access& access) const {
    const WaveOrder& wave = waves_[access.wave];
    if (earlier.group == static_cast<uint32_t>(group->number))
      return earlier.wave == access.wave || earlier.interval != interval_ || id < wave.polledAtRecord;
    const uint32_t publishedAt = earlier.use == Use::Write ? earlier.releasedAt : earlier.signalledAt;
    return publishedAt != 0 && publishedAt <= (access.verb == Verb::Read ? wave.acquired : wave.synced);
  }

  [[gnu::noinline]] void read(const Access& access, Site& site) {
    // Most of what a kernel reads it never writes, and a shadow of that would be most of the cost.
    const bool records = site.idleReads < observe::kIdleReadsShown;
    site.idleReads += records ? 1 : 0;
    uint32_t own = 0;
    uint32_t harmless = 0;
    uint32_t replaceable = 0;
    for (const Run& run : access.runs) {
      writer_.forEachPart(run, records, [&](const WordShadow::Part& part) {
        if (part.page.isWritten()) {
          site.idleReads = 0;
          part.forEachWord([&](const WordShadow::Word& word) {
            const uint32_t id = word.overlapping(word.write);
            if (id == 0 || id == harmless || id == WordShadow::kSeveralWriters) return;
            if (word.overlapping(word.read) == WordShadow::kFlag) return;  // Its store publishes itself.
            const Record& earlier = shared.shadow.record(id);
            if (Record::racesWithReads(earlier.use) && !isOrdered(id, earlier, access))
              report(access, run, word.address, earlier);
            harmless = id;
          });
        }
        if (own == 0) own = recordFor(access, site);
        // Of two reads that nothing orders, the earlier stays: this wave's own write cannot race with this one.
        part.forEachWord([&](const WordShadow::Word& word) {
          const uint32_t id = word.overlapping(word.read);
          if (id == WordShadow::kFlag || (id != 0 && id != replaceable && !isBefore(id, access))) return;
          replaceable = id;
          word.set(word.read, own);
        });
      });
    }
  }

  /// Whether a write by this wave would be ordered after that read.
  [[nodiscard]] bool isBefore(uint32_t id, Access access) const {
    access.verb = Verb::Write;
    return isOrdered(id, shared.shadow.record(id), access);
  }

  void write(const Access& access, Site& site) {
    const uint32_t own = recordFor(access, site);
    // Most writes are the launch's first access to their lines.
    size_t done = 0;
    while (done < access.runs.size() && writer_.writeIfUntouched(access.runs[done], own)) ++done;
    if (done < access.runs.size()) writeOverOthers(access, access.runs.subspan(done), own);
  }

  [[gnu::noinline]] void writeOverOthers(const Access& access, std::span<const Run> runs, uint32_t own) {
    const Use use = useOf(access);
    uint32_t harmlessWrite = own;
    uint32_t harmlessRead = 0;
    // Otherwise it depends on each word's value whether this is a race.
    const auto isAfterAll = [&](const WordShadow::Word& line) {
      return std::ranges::all_of(std::array{line.write >> 4, line.read >> 4}, [&](uint32_t id) {
        return id == 0 || (id != WordShadow::kFlag && isOrdered(id, shared.shadow.record(id), access));
      });
    };
    for (const Run& run : runs) {
      writer_.forEachPart(run, true, [&](const WordShadow::Part& part) {
        part.page.noteWrite();
        part.forEachWord(isAfterAll, [&](const WordShadow::Word& word) {
          if ((word.write | word.read) == 0) return word.set(word.write, own);
          // Another thread may mark the word as a flag at any time, so this is read only once.
          const uint32_t lastRead = word.overlapping(std::atomic_ref(word.read).load(std::memory_order_relaxed));
          if (lastRead == WordShadow::kFlag) return;
          uint32_t next = own;
          if (const uint32_t id = word.overlapping(word.write); id == WordShadow::kSeveralWriters) {
            if (changesNothing(access, run, word)) next = id;
          } else if (id != 0 && id != harmlessWrite) {
            const Record& earlier = shared.shadow.record(id);
            if (use != Use::Write && earlier.use != Use::Write) {
              // Of two atomics, the one that no flag has published is the likelier to race with a later access.
              if (earlier.signalledAt == 0 && earlier.group != static_cast<uint32_t>(group->number)) next = id;
            } else if (isOrdered(id, earlier, access)) {
              // Other groups' atomics must come after a plain write too, so it stays.
              (use == Use::Write ? harmlessWrite : next) = id;
            } else if (repeats(access, run, word, earlier)) {
              next = WordShadow::kSeveralWriters;
            } else {
              report(access, run, word.address, earlier);
              harmlessWrite = id;
            }
          }
          if (lastRead != 0 && lastRead != harmlessRead && Record::racesWithReads(use)) {
            const Record& earlier = shared.shadow.record(lastRead);
            const bool isSafe = isOrdered(lastRead, earlier, access);
            if (isSafe || !changesNothing(access, run, word)) harmlessRead = lastRead;
            if (!isSafe && harmlessRead == lastRead) report(access, run, word.address, earlier);
          }
          word.set(word.write, next);
        });
      });
    }
  }

  static bool changesNothing(const Access& access, const Run& run, const WordShadow::Word& word) {
    if (access.verb != Verb::Write) return false;
    for (uint64_t byte = std::max(word.address, run.address); byte < std::min(word.address + 4, run.end()); ++byte) {
      if (access.storedByte(run, byte) != *reinterpret_cast<const volatile uint8_t*>(byte)) return false;
    }
    return true;
  }

  /// Whether this write stores what the earlier one did, which gives the same result in any order.
  bool repeats(const Access& access, const Run& run, const WordShadow::Word& word, const Record& earlier) {
    if (access.verb != Verb::Write || earlier.use == Use::Accumulate || earlier.use == Use::Update) return false;
    if (changesNothing(access, run, word)) return true;
    if (earlier.group == static_cast<uint32_t>(group->number) || !shared.isUndecided(access.pc, earlier.pc))
      return false;
    // The other thread may have marked the shadow, and not yet stored its value.
    for (unsigned tries = 0; tries < 50; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      if (changesNothing(access, run, word)) return true;
    }
    shared.decide(access.pc, earlier.pc);
    return false;
  }

  void report(const Access& access, const Run& run, uint64_t word, const Record& earlier) {
    shared.report(kGlobalRace, access.pc, earlier.pc, [&](Finding& finding) {
      const uint64_t address = std::max(word, run.address);
      const bool isSameGroup = earlier.group == static_cast<uint32_t>(group->number);
      const Verb verb = earlier.use == Use::Read ? Verb::Read : earlier.use == Use::Write ? Verb::Write : Verb::Atomic;
      const auto [x, y, z] = shared.launch.groupCounts;
      const std::string other = isSameGroup
                                    ? fmt::format("wave {} of the same group", earlier.wave)
                                    : fmt::format("wave {} of group ({}, {}, {})", earlier.wave, earlier.group % x,
                                                  earlier.group / x % y, earlier.group / x / y);
      finding.message = fmt::format("{} at {:#x}, which nothing orders after the {} by {}",
                                    describeAccess(access.verb, run.bytesPerLane()), address, nameOf(verb), other);
      finding.identity = Identity::AllPlaces;
      finding.workItem = group->itemOf(access.wave, run.laneAt(address));
      finding.address = address;
      finding.places.push_back(shared.placeAt(fmt::format("the other wave's {} at", nameOf(verb)), earlier.pc));
      if (const auto allocation = shared.monitor.allocations.live(address)) {
        finding.allocation = measure(address, allocation->base, allocation->size);
        finding.traces.push_back(allocation->allocatedBy.trace("allocated by"));
      }
      finding.details = {isSameGroup ? "Waves run in no fixed order. Put __syncthreads() between the two, give each "
                                       "work-item its own element, or make both atomic."
                                     : explain(access, earlier, finding)};
    });
  }

  std::string explain(const Access& access, const Record& earlier, Finding& finding) const {
    const WaveOrder& wave = waves_[access.wave];
    if (earlier.signalledAt == 0 || earlier.signalledAt > wave.synced) {
      return "Groups run in no fixed order, and __syncthreads() does not reach between them. Give each its own "
             "elements, "
             "make both atomic, or split the kernel in two.";
    }
    if (earlier.use == Use::Write && (earlier.releasedAt == 0 || earlier.releasedAt > wave.synced)) {
      return "A release fence is missing, or covers only the group: the other group sets its flag while its write may "
             "not yet be visible. Put __threadfence() between the write and the flag.";
    }
    if (wave.narrowAcquirePc != 0)
      finding.places.push_back(shared.placeAt("a fence for the group alone at", wave.narrowAcquirePc));
    return fmt::format(
        "An acquire fence is missing{}: this group has seen the flag, but its cache may still hold the old "
        "data. Put __threadfence() between the flag and the read.",
        wave.narrowAcquirePc != 0 ? ", and the fence that is there is too narrow" : "");
  }

  WordShadow::Writer writer_{shared.shadow};
  uint32_t groupsFirstRecord_ = 0;
  uint32_t interval_ = 0;  ///< Counts the group's barriers.
  std::array<WaveOrder, observe::kMostWavesInGroup> waves_;
  std::array<Unpublished, observe::kMostWavesInGroup> own_;
  Unpublished groupWide_;  ///< From before the last barrier, which any wave may publish.
  std::array<Site, 256> sites_{};
  bool saidFull_ = false;
};

class GlobalRacesCheck final : public KernelCheck<GlobalRaces, LaunchRaces> {
  using KernelCheck::KernelCheck;

  [[nodiscard]] Events eventsFor(const binary::CodeObject& object, const binary::Kernel& kernel) const override {
    return isRuntimeKernel(kernel.name) ? Events{} : KernelCheck::eventsFor(object, kernel);
  }
  [[nodiscard]] bool appliesTo(const observe::Launch& launch) const override {
    return launch.groupCount * launch.groupSize[0] * launch.groupSize[1] * launch.groupSize[2] > launch.waveSize ||
           launch.groupCount > 1;
  }
};

const Registration<GlobalRacesCheck> kGlobalRacesCheck(
    {.name = kGlobalRace,
     .finds = "races in global memory between the waves of a launch, and missing fences",
     .kinds = {kGlobalRace}});

}  // namespace
}  // namespace gfxrun::check
