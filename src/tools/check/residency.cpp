// A group that waits for one which the card could not hold at the same time. That deadlocks there, and would pass here,
// since the CPU engine starts more groups when those that it has make no progress.

#include <set>

#include "gpus/occupancy.h"
#include "support/error.h"
#include "support/text.h"
#include "tools/check/core/launch_check.h"
#include "tools/check/core/watchdog.h"

namespace gfxrun::check {
namespace {

/// At least as many groups as the card holds at once, so that an error here misses a hang rather than inventing one.
uint64_t mostResidentGroups(const observe::Launch& launch) {
  const gpus::Target& chip = *launch.chip;
  const auto [x, y, z] = launch.groupSize;
  const gpus::GroupNeeds needs{.workItems = x * y * z,
                               .waveSize = launch.waveSize,
                               .vectorRegisters = launch.kernel->symbol().descriptor.allocatedVgprs(chip),
                               .ldsBytes = launch.ldsSize};
  const uint64_t together = chip.has(gpus::Feature::WorkgroupProcessors) ? 2 : 1;
  return gpus::occupancyOf(chip, needs).groups * ((launch.computeUnits + together - 1) / together);
}

/// The first groups fill the card. If all of them spin, a later one could never start there.
class FullCard : public LaunchCheck {
 public:
  using LaunchCheck::LaunchCheck;

  [[nodiscard]] bool isFirst(uint64_t group) const { return group < capacity_; }
  /// Once one has ended, the card has made progress, and the launch is not looked at further.
  [[nodiscard]] bool isOpen() const { return !anyEnded_.load(std::memory_order_relaxed); }
  void noteEnd() { anyEnded_ = true; }

  void noteSpin(const observe::Poll& poll, const observe::Group& group) {
    const std::lock_guard lock(mutex_);
    spinning_.insert(group.number);
    forEachLane(poll.mask, [&](unsigned lane) {
      awaited_.try_emplace(poll.addressOf(lane), Waiter{poll.pc, group.itemOf(poll.wave, lane)});
    });
  }

  /// A later group writes to these addresses.
  void noteWrite(const observe::Access& access, const observe::Group& group) {
    const std::lock_guard lock(mutex_);
    if (spinning_.size() < capacity_) return;
    for (const observe::Run& run : access.runs) {
      const auto awaited = awaited_.lower_bound(run.address);
      if (awaited == awaited_.end() || awaited->first >= run.end()) continue;
      const Waiter& waiter = awaited->second;
      report("hang", waiter.pc, [&](Finding& finding) {
        const auto [x, y, z] = group.id;
        finding.message =
            fmt::format("the first {} wait for later ones, but the card holds no more of the launch's {} at once",
                        countOf(capacity_, "group"), launch.groupCount);
        finding.workItem = waiter.item;
        finding.address = awaited->first;
        finding.places.front().role = "they wait at";
        finding.places.push_back(placeAt(fmt::format("for what group ({}, {}, {}) writes at", x, y, z), access.pc));
        finding.details = {
            "On a card this never ends. Launch no more groups than hipOccupancyMaxActiveBlocksPerMultiprocessor allows "
            "on each multiprocessor, use a cooperative launch, or split the kernel in two."};
      });
      // The engine, too, holds only so many.
      endHungProcess();
    }
  }

 private:
  struct Waiter {
    uint32_t pc;
    WorkItem item;
  };

  const uint64_t capacity_ = mostResidentGroups(launch);
  std::atomic<bool> anyEnded_ = false;
  std::mutex mutex_;
  std::set<uint64_t> spinning_;
  std::map<uint64_t, Waiter> awaited_;
};

class Residency final : public GroupCheck<FullCard> {
 public:
  static constexpr Events kEvents = Event::Poll | Event::GlobalAtomic;
  using GroupCheck::GroupCheck;

  void poll(const observe::Poll& poll) override {
    constexpr unsigned kPollsOfSpin = 64;
    if (poll.kind == PollKind::Spin && shared.isOpen() && shared.isFirst(group->number) && ++polls_ % kPollsOfSpin == 0)
      shared.noteSpin(poll, *group);
  }

  void access(const observe::Access& access) override {
    if (shared.isOpen() && !shared.isFirst(group->number) && access.verb != Verb::Read && access.poll != PollKind::Spin)
      shared.noteWrite(access, *group);
  }

  bool maySumUpReads(uint64_t /*address*/) override { return true; }

  void endGroup() override {
    if (shared.isOpen() && shared.isFirst(group->number)) shared.noteEnd();
  }

 private:
  void begin() override { polls_ = 0; }

  unsigned polls_ = 0;
};

class ResidencyCheck final : public KernelCheck<Residency, FullCard> {
  using KernelCheck::KernelCheck;

  // Flags that are set by plain stores show only when every access is watched.
  [[nodiscard]] Events eventsFor(const binary::CodeObject& object, const binary::Kernel& kernel) const override {
    const Events events = KernelCheck::eventsFor(object, kernel);
    return !events.empty() && monitor.options.asksFor("residency") ? events | Event::GlobalAccess : events;
  }
  [[nodiscard]] bool appliesTo(const observe::Launch& launch) const override {
    return launch.mayWait && launch.chip != nullptr && launch.groupCount > mostResidentGroups(launch);
  }
};

const Registration<ResidencyCheck> kResidencyCheck(
    {.name = "residency",
     .finds = "groups that wait for others which the card cannot hold at the same time",
     .kinds = {"hang"},
     .when = When::Always});

}  // namespace
}  // namespace gfxrun::check
