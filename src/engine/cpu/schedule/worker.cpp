#include "engine/cpu/schedule/worker.h"

#include <sched.h>
#include <xmmintrin.h>

#include <algorithm>
#include <thread>

#include "engine/cpu/runtime/observed_launch.h"

namespace gfxrun::engine {
namespace {

/// Kernels start at different places in the table, so that they seldom displace each other's ranges.
constexpr size_t kRangeStarts = 1024;
/// About as many as the largest cards hold.
constexpr size_t kMostResidentWaves = 16384;
constexpr size_t kGroupsKept = 4;
constexpr size_t kLayoutsKept = 64;

/// Sets how this thread's floats round and flush, for a while.
class FloatMode {
 public:
  explicit FloatMode(bool flushDenormals) { _mm_setcsr(kDefault | (flushDenormals ? kFlush : 0)); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kDefault = 0x1f80;
  static constexpr unsigned kFlush = 0x8040;
  unsigned saved_ = _mm_getcsr();
};

/// Nothing says when the awaited memory changes, so the sleeps grow with the wait, and prolong it by an eighth at most.
void rest(Clock::duration waited) {
  using namespace std::chrono_literals;
  if (waited < 500us) {
    sched_yield();
  } else {
    std::this_thread::sleep_for(std::min<Clock::duration>(waited / 8, 200ms));
  }
}

}  // namespace

Worker::Worker() : ranges_(kRangeStarts + abi::kRangesPerKernel) { groups_.push_back(std::make_unique<Group>()); }

void Worker::run(Dispatch& dispatch, unsigned number, std::function<void()> whenLong) {
  dispatch_ = &dispatch;
  place_ = number;
  whenLong_ = std::move(whenLong);
  start_ = Clock::now();
  resident_ = claimed_ = 0;
  started_ = {};
  interpreting_ = false;
  lastLayout_ = nullptr;
  if (layouts_.size() > kLayoutsKept) layouts_.clear();
  for (const auto& group : groups_) {
    group->dispatch = nullptr;
    group->observed = nullptr;
  }
  const PageGate::Inside touchingMemory(dispatch.host.memory->gate);
  refreshRanges();
  const ir::Traits traits = dispatch.executable->load()->traits;
  try {
    const FloatMode mode(traits.flushDenormals);
    if (dispatch.takesTurns) {
      runTakingTurns();
    } else if (traits.suspends) {
      runSuspending();
    } else {
      runStraightThrough();
    }
  } catch (const std::exception& error) {
    const std::lock_guard lock(dispatch.mutex);
    dispatch.failure = error.what();
    dispatch.stopping = true;
  }
  noteInterpretedTime();
  dispatch.interpretedGroups += started_[0];
  dispatch.compiledGroups += started_[1];
  dispatch.busyNanoseconds += (Clock::now() - start_) / std::chrono::nanoseconds(1);
  groups_.resize(std::min(groups_.size(), kGroupsKept));
}

void Worker::refreshRanges() {
  const uint64_t generation = dispatch_->host.memory->generation();
  // Pages of the host's that XNACK opened may go at any time, and the map does not hear of it.
  const bool outdated =
      std::exchange(rangesGeneration_, dispatch_->launch.hostMemoryVisible ? ~uint64_t{0} : generation) != generation;
  const bool otherGpu = std::exchange(rangesGpu_, dispatch_->launch.device) != dispatch_->launch.device;
  if (outdated || otherGpu) std::ranges::fill(ranges_, abi::Range{});
}

void Worker::noteInterpretedTime() {
  if (!interpreting_) return;
  const Clock::time_point now = Clock::now();
  dispatch_->onInterpreted(secondsBetween(std::exchange(lastNoted_, now), now));
}

bool Worker::claimBatch(const Executable& code) {
  Dispatch& dispatch = *dispatch_;
  dispatch.host.memory->gate.stepOutIfClosed();
  noteInterpretedTime();
  const bool mayInterpret = code.isStandIn || code.traits.callsApart;
  if (mayInterpret && !interpreting_) lastNoted_ = Clock::now();
  interpreting_ = mayInterpret;
  if (whenLong_ && Clock::now() - start_ > 2 * kShortLaunch) std::exchange(whenLong_, nullptr)();
  // Neighbouring groups share memory, so a worker takes a run of them, unless they may wait for each other. The
  // interpreter's first groups are timed one by one, since each may be long enough to make the kernel hot.
  uint64_t most = code.compiled ? 256 : std::clamp<uint64_t>(started_[0] / 4, 1, 8);
  if (code.traits.waits || dispatch.takesTurns) most = 1;
  const auto [first, count] = dispatch.supply.take(place_, most);
  if (count == 0) return false;
  nextNumber_ = first;
  claimed_ = count;
  const Dim3& counts = dispatch.groupCounts;
  nextId_ = {static_cast<uint32_t>(first % counts[0]), static_cast<uint32_t>(first / counts[0] % counts[1]),
             static_cast<uint32_t>(first / counts[0] / counts[1])};
  return true;
}

const GroupLayout& Worker::layoutOf(Dim3 size, unsigned waveSize) {
  if (lastLayout_ != nullptr && lastLayout_->size == size) return *lastLayout_;
  const auto found = std::ranges::find_if(
      layouts_, [&](const GroupLayout& known) { return known.size == size && known.waveSize == waveSize; });
  lastLayout_ = found != layouts_.end() ? &*found : &layouts_.emplace_front(size, waveSize);
  return *lastLayout_;
}

void Worker::place(Group& group, const Executable& code) {
  const Launch& launch = dispatch_->launch;
  Dim3 size{};
  for (unsigned dimension = 0; dimension < 3; ++dimension) {
    size[dimension] = std::min(launch.groupSize[dimension],
                               launch.gridSize[dimension] - group.id[dimension] * launch.groupSize[dimension]);
  }
  group.layout = &layoutOf(size, code.traits.waveSize);
  const size_t firstRange = launch.descriptorAddress / 64 * 0x9e3779b1 % kRangeStarts;
  group.attach(*dispatch_, code, code.traits.suspends ? group.layout->waves.size() : 1, &ranges_[firstRange]);
}

[[gnu::always_inline]] inline bool Worker::claim(Group& group, const Executable& code) {
  Dispatch& dispatch = *dispatch_;
  if (dispatch.stopped() || (claimed_ == 0 && !claimBatch(code))) return false;
  --claimed_;
  group.number = nextNumber_++;
  group.hasTurn = !dispatch.takesTurns;
  ++started_[code.compiled ? 1 : 0];
  bool carry = true;
  for (unsigned dimension = 0; dimension < 3; ++dimension) {
    uint32_t& next = nextId_[dimension];
    group.id[dimension] = next;
    carry = carry && ++next == dispatch.groupCounts[dimension];
    if (carry) next = 0;
  }
  if (group.dispatch != &dispatch || group.executable != &code || !dispatch.groupsAreWhole) place(group, code);
  if (dispatch.observed != nullptr) dispatch.observed->beginGroup(group);
  return true;
}

void Worker::runStraightThrough() {
  Group& group = *groups_[0];
  if (!claim(group, *dispatch_->executable->load())) return;
  // One fiber serves every wave. It is there so that a fault can abandon it.
  group.waves[0]->fiber.prepare(
      abi::kWaveStackSize,
      [](void* argument) {
        Worker& worker = *static_cast<Worker*>(argument);
        Group& only = *worker.groups_[0];
        Wave& wave = *only.waves[0];
        const Executable* next = nullptr;
        do {
          for (wave.begin(0, only.layout->waves.size() - 1); wave.items <= wave.lastItems; ++wave.items)
            only.executable->entry(&wave);
          if (only.observed != nullptr) ObservedLaunch::endGroup(only);
          next = worker.dispatch_->executable->load();
        } while (worker.claim(only, next->traits.suspends ? *only.executable : *next));
        wave.fiber.suspend();
      },
      this);
  group.waves[0]->fiber.resume();
}

bool Worker::admit() {
  if (resident_ == groups_.size()) {
    // Nearly all of a group's LDS mapping is margin that is never touched, which thousands of groups could not afford
    // under `ulimit -d`.
    groups_.push_back(std::make_unique<Group>(resident_ < kGroupsKept ? Pages::Kind::Private : Pages::Kind::Uncounted));
  }
  Group& group = *groups_[resident_];
  const Executable& code = *dispatch_->executable->load();
  if (!claim(group, code)) return false;
  group.attach(*dispatch_, code, group.layout->waves.size(), group.waves[0]->ranges);
  for (unsigned index = 0; index < group.layout->waves.size(); ++index) group.waves[index]->beginOnFiber(index);
  group.claimNext = nullptr;
  if (dispatch_->groupsAreWhole && dispatch_->observed == nullptr && !code.traits.waits && !dispatch_->takesTurns) {
    group.claimNext = [this, &group] {
      return dispatch_->executable->load() == group.executable && claim(group, *group.executable);
    };
  }
  ++resident_;
  return true;
}

bool Worker::mayAdmitMore(double secondsStalled) const {
  const Dispatch& dispatch = *dispatch_;
  if (dispatch.launch.cooperative) return true;
  // A long loop looks like a wait, so at first a worker takes no more than its share.
  const bool belowShare = resident_ * dispatch.threads < dispatch.groupCount;
  return resident_ * groups_[0]->layout->waves.size() * dispatch.threads < kMostResidentWaves &&
         secondsStalled > (belowShare ? 0.002 : 0.2);
}

void Worker::runTakingTurns() {
  Dispatch& dispatch = *dispatch_;
  while (!dispatch.stopped()) {
    dispatch.host.memory->gate.stepOutIfClosed();
    if (resident_ != 0 && dispatch.turn == groups_[0]->number) {
      groups_[0]->hasTurn = true;
      if (!groups_[0]->advance()) continue;
      ++dispatch.turn;
      std::rotate(groups_.begin(), groups_.begin() + 1, groups_.begin() + resident_--);
    } else if (resident_ < kGroupsKept && admit()) {
      groups_[resident_ - 1]->advance();  // As far as its sums.
    } else if (resident_ != 0) {
      sched_yield();
    } else {
      return;
    }
  }
}

void Worker::runSuspending() {
  constexpr unsigned kRoundsBetweenLooks = 16;
  Clock::time_point stalledSince;
  std::optional<Clock::time_point> idleSince;
  for (unsigned stalledRounds = 0; (resident_ != 0 || admit()) && !dispatch_->stopped();) {
    dispatch_->host.memory->gate.stepOutIfClosed();
    ++stalledRounds;
    uint64_t spins = UINT64_MAX;
    for (size_t index = 0; index < resident_;) {
      if (groups_[index]->advance()) {
        std::swap(groups_[index], groups_[--resident_]);
        stalledRounds = 0;
        spins = 0;
      } else {
        spins = std::min(spins, groups_[index++]->fewestSpins());
      }
    }
    // A wave that has left its loop and come back shows a smaller count than this at least once.
    const bool idle = spins > kIterationsBetweenYields;
    if (!idle) idleSince.reset();
    if (stalledRounds < kRoundsBetweenLooks || (!idle && stalledRounds % kRoundsBetweenLooks != 0)) {
      if (spins > ir::kOnlyPolls) sched_yield();
      continue;
    }
    // The groups here may be waiting for ones that have not started, for another thread, or for the host.
    if (stalledRounds == kRoundsBetweenLooks) stalledSince = Clock::now();
    const double seconds = secondsBetween(stalledSince, Clock::now());
    for (size_t more = resident_; more > 0 && mayAdmitMore(seconds) && admit();) --more;
    if (idle) {
      if (!idleSince) idleSince = Clock::now();
      rest(Clock::now() - *idleSince);
      lastNoted_ = Clock::now();  // Waiting makes no kernel hot.
    } else {
      noteInterpretedTime();
      sched_yield();
    }
  }
}

}  // namespace gfxrun::engine
