// Launches, copies, fills and the host touching the same bytes with nothing to order them.
//
// To see the host's side, each piece of work runs to its end while the thread that submitted it waits. Its footprint is
// then known, and the host's pages in it are protected until the host has waited for that work in earnest.

#include <condition_variable>
#include <set>
#include <utility>

#include "tools/check/core/host_faults.h"
#include "tools/check/streams/findings.h"
#include "tools/check/streams/guards.h"
#include "tools/check/streams/launch_footprint.h"

namespace gfxrun::check {
namespace {

using namespace std::chrono_literals;
using observe::Work;
using observe::WorkId;
using Clock = WorkOrder::Clock;

class StreamRaces final : public observe::Observer, HostFaultHandler {
 public:
  explicit StreamRaces(Monitor& monitor) : monitor_(monitor), watchesHost_(addHostFaultHandler(*this)) {}

  void enqueued(const Work& work) override {
    const Lock lock(mutex_);
    order_.enqueue(work);
  }

  void submitted(WorkId id) override {
    Lock lock(mutex_);
    const Clock::time_point start = Clock::now();
    Clock::time_point lastBusy = start;
    while (order_.isPending(id) && !blocked_.contains(id.queue != 0 ? WorkId{id.queue, 0} : id) && !mayAwaitHost()) {
      changed_.wait_for(lock, 10ms);
      if (!running_.empty()) lastBusy = Clock::now();
      if (Clock::now() - lastBusy > 250ms) break;
    }
    order_.discount(Clock::now() - start);
  }

  void waiting(const Work& work, std::span<const observe::Signal> /*signals*/) override {
    const Lock lock(mutex_);
    blocked_.insert(waiterOf(work));
    changed_.notify_all();
  }

  void started(const Work& work) override {
    const auto origin = monitor_.originOf(work.id).stack;
    const Lock lock(mutex_);
    blocked_.erase(waiterOf(work));
    *running_[work.id].operation = {.kind = work.kind, .position = order_.start(work), .origin = origin};
  }

  void transfer(WorkId id, const observe::Transfer& transfer) override {
    const auto destination = monitor_.allocations.live(transfer.destination);
    const Lock lock(mutex_);
    RunningOperation& running = running_.at(id);
    guards_.open(transfer.destination, transfer.size);
    running.footprint.add(Touch::Write, transfer.destination, transfer.size, 0);
    if (destination && !destination->gpu && destination->holds(transfer.destination + transfer.size - 1))
      running.rememberOldWords(transfer.destination, transfer.size);
    if (!transfer.source) return;
    guards_.open(*transfer.source, transfer.size);
    running.footprint.add(Touch::Read, *transfer.source, transfer.size, 0);
  }

  [[nodiscard]] Events eventsFor(const binary::CodeObject&, const binary::Kernel&) const override {
    return kFootprintEvents;
  }
  std::unique_ptr<observe::LaunchObserver> observe(const observe::Launch& launch) override {
    const Lock lock(mutex_);
    RunningOperation& running = running_.at(launch.id);
    running.operation->kernel = launch.kernel;
    if (launch.mayWait) running.mayWaitSince = Clock::now();
    return observeFootprint(monitor_, launch, running, [this](observe::AddressRange range) {
      const Lock opening(mutex_);
      guards_.open(range.first, range.end - range.first);
    });
  }

  void finished(const Work& work) override {
    const Lock lock(mutex_);
    if (const auto node = running_.extract(work.id)) {
      record(node.mapped());
      order_.finish(work, node.mapped().operation->position);
    } else {
      order_.finish(work, order_.start(work));  // A queue that has failed retires its packets without running them.
    }
    settle();
    if (running_.empty()) guards_.close();
  }

  void queueStopped(uint64_t queue) override {
    const Lock lock(mutex_);
    order_.dropQueue(queue);
  }

  void freed(const observe::Block& block) override {
    const Lock lock(mutex_);
    guards_.drop(block.base, block.size);
    // The program's own memory stays where it is, and may be registered more than once.
    const bool goes = block.kind == observe::Block::Kind::Device || block.kind == observe::Block::Kind::Pinned;
    if (const auto race = goes ? history_.findRace(order_.host(), Touch::Write, block.base, block.size) : std::nullopt)
      reportHostRace(monitor_, race->first, race->second, HostVerb::Frees);
    history_.forget(block.base, block.size);
  }

  void hostWrites(uint64_t signal, bool replaces) override {
    const Lock lock(mutex_);
    order_.hostWrites(signal, replaces);
  }
  void hostPolls(uint64_t signal, int64_t& value) override {
    const Lock lock(mutex_);
    value = order_.hostPolls(signal, value);
    settle();
  }
  void hostBlocks(bool begins) override {
    const Lock lock(mutex_);
    blockedHosts_ += begins ? 1 : -1;
    changed_.notify_all();
  }
  void hostSees(uint64_t signal, int64_t value) override {
    const Lock lock(mutex_);
    order_.hostSees(signal, value);
    settle();
  }
  void handlerRuns(uint64_t signal, int64_t value) override {
    Lock lock(mutex_);
    while (blockedHosts_ == 0 && order_.holdsBack(signal, value)) changed_.wait_for(lock, 5ms);
    order_.hostSees(signal, value);
    settle();
  }

 private:
  /// Recursive, since a report writes its log with a system call, which is announced here.
  using Lock = std::unique_lock<std::recursive_mutex>;

  /// The host's reads of one word that work has written.
  struct EarlyReads {
    const Operation* writer = nullptr;
    uint64_t instruction = 0;
    unsigned repeats = 0;
    std::set<uint64_t> findings;
  };

  static WorkId waiterOf(const Work& work) { return work.id.queue != 0 ? WorkId{work.id.queue, 0} : work.id; }

  /// Whether a kernel may be waiting for something that the host has yet to do.
  [[nodiscard]] bool mayAwaitHost() const {
    return std::ranges::any_of(running_, [now = Clock::now()](const auto& entry) {
      const RunningOperation& running = entry.second;
      return now > running.mayWaitSince && now - running.mayWaitSince > (running.spins ? 100ms : 5s);
    });
  }

  void record(RunningOperation& running) {
    Operation& operation = *running.operation;
    if (!running.footprint.blocks(Touch::Spin).empty()) {
      // The flag that it waited for may have come from work that has not ended, or from the host.
      for (const auto& [id, other] : running_) operation.position.clock.join(other.operation->position.clock);
      if (running.spins) operation.position.clock.join(order_.host());
    }
    if (watchesHost_ && !operation.synchronises)
      guards_.add(running.footprint, operation.position.stamp, monitor_.allocations);
    const Operation* reported = nullptr;
    history_.add(running.operation, running.footprint, order_,
                 [&](uint64_t address, const Side& earlier, const Side& later) {
                   if (std::exchange(reported, earlier.operation.get()) != earlier.operation.get() &&
                       (isChosen(earlier) || isChosen(later)))
                     reportRace(monitor_, address, earlier, later);
                 });
  }

  [[nodiscard]] bool isChosen(const Side& side) const {
    return side.operation->kernel ? monitor_.options.chooses(side.operation->kernel->symbol().name)
                                  : monitor_.options.kernel.empty();
  }

  /// Drops what the host has now waited for.
  void settle() {
    ++changes_;
    guards_.dropCovered(order_.host());
    changed_.notify_all();
    if (!order_.isAllSettled()) return;
    history_.clear();
    earlyReads_.clear();
  }

  [[nodiscard]] std::optional<std::pair<uint64_t, Side>> findHostRace(uint64_t address, uint64_t size,
                                                                      bool writes) const {
    auto race = history_.findRace(order_.host(), writes ? Touch::Write : Touch::Read, address, size);
    return race && !race->second.operation->synchronises && isChosen(race->second) ? race : std::nullopt;
  }

  Outcome onFault(uint64_t address, bool writes, uint64_t instruction) override {
    // In a forked child, the lock's owner may no longer exist.
    const bool isForked = Monitor::active() == nullptr;
    const Lock lock = isForked ? Lock() : Lock(mutex_);
    if (!guards_.overlap(address, 1)) return deservesRetry(address, changes_) ? Outcome::Retry : Outcome::NotMine;
    const auto race = isForked ? std::nullopt : findHostRace(address, 1, writes);
    if (!race && !isForked) return guards_.stepOver(address) ? Outcome::RetryOnce : Outcome::Retry;
    if (race && !writes && race->second.operation->oldWords.contains(address & -uint64_t{4}))
      return readEarly(address, instruction, race->second);
    if (race) reportHostRace(monitor_, address, race->second, writes ? HostVerb::Writes : HostVerb::Reads);
    const auto allocation = isForked ? nullptr : monitor_.allocations.live(address);
    allocation ? guards_.drop(allocation->base, allocation->size) : guards_.drop(address, 1);
    return Outcome::Retry;
  }

  /// A program may wait for a kernel by reading a flag until it changes. So the host is shown the old value, as on a
  /// card, and if it then keeps reading there, that was a wait.
  Outcome readEarly(uint64_t address, uint64_t instruction, const Side& writer) {
    constexpr unsigned kReadsOfWait = 3;
    EarlyReads& reads = earlyReads_[address];
    if (reads.writer != writer.operation.get()) reads = {.writer = writer.operation.get()};
    reads.repeats = std::exchange(reads.instruction, instruction) == instruction ? reads.repeats + 1 : 1;
    if (reads.repeats == kReadsOfWait) {
      for (const uint64_t key : reads.findings) monitor_.withdraw(key);
      earlyReads_.erase(address);
      order_.hostLearns(writer.operation->position.clock);
      settle();
      return Outcome::Retry;
    }
    reads.findings.insert(reportHostRace(monitor_, address, writer, HostVerb::Reads));
    if (!guards_.stepOver(address)) return Outcome::Retry;
    for (uint64_t word = address & -uint64_t{4}; word < (address | 7) + 1; word += 4) {
      const auto old = writer.operation->oldWords.find(word);
      if (old != writer.operation->oldWords.end())
        hiddenWords_.try_emplace(word, std::exchange(*reinterpret_cast<uint32_t*>(word), old->second));
    }
    return Outcome::RetryOnce;
  }

  void endStep(uint64_t address) override {
    const Lock lock(mutex_);
    for (const auto& [word, value] : std::exchange(hiddenWords_, {})) {
      guards_.open(word, 1);
      *reinterpret_cast<uint32_t*>(word) = value;
    }
    if (running_.empty()) guards_.endStep(address);
  }

  void onSystemCall(uint64_t address, uint64_t size, bool writes) override {
    if (Monitor::active() == nullptr) return;
    const Lock lock(mutex_);
    if (!guards_.overlap(address, size)) return;
    if (const auto race = findHostRace(address, size, writes))
      reportHostRace(monitor_, race->first, race->second, writes ? HostVerb::Writes : HostVerb::Reads);
    guards_.drop(address, size);
  }

  Monitor& monitor_;
  const bool watchesHost_;
  std::recursive_mutex mutex_;
  std::condition_variable_any changed_;
  WorkOrder order_;
  History history_;
  Guards guards_;
  std::map<WorkId, RunningOperation> running_;
  std::set<WorkId> blocked_;  ///< Queues, and copies, that wait for a signal.
  int blockedHosts_ = 0;
  uint64_t changes_ = 0;
  std::map<uint64_t, EarlyReads> earlyReads_;
  std::map<uint64_t, uint32_t> hiddenWords_;  ///< The new values, while the host reads the old.
};

const Registration<StreamRaces> kStreamRacesCheck({.name = kStreamRace,
                                                   .finds = "races between launches, copies, fills and the host",
                                                   .kinds = {kStreamRace},
                                                   .rank = -1});

}  // namespace
}  // namespace gfxrun::check
