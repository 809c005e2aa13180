#include "tools/check/streams/launch_footprint.h"

namespace gfxrun::check {
namespace {

using observe::Access;
using observe::AddressRange;
using observe::RegionKind;
using observe::Run;

struct LaunchFootprint : LaunchCheck {
  LaunchFootprint(Monitor& monitor, const observe::Launch& launch, RunningOperation& running,
                  std::function<void(AddressRange)> open)
      : LaunchCheck(monitor, launch, kFootprintEvents), running(running), open(std::move(open)) {}

  RunningOperation& running;
  std::function<void(AddressRange)> open;
};

class GroupFootprint final : public GroupCheck<LaunchFootprint> {
 public:
  using GroupCheck::GroupCheck;
  GroupFootprint(const GroupFootprint&) = delete;
  GroupFootprint& operator=(const GroupFootprint&) = delete;
  ~GroupFootprint() override {
    shared.running.footprint.take(footprint_);
    shared.running.operation->synchronises |= synchronises_;
  }

  void rangeMiss(Access& access) override {
    for (const Run& run : access.runs) {
      if (!access.inScratch) memoryAt(run.address, recent_[0]);
    }
  }

  void access(const Access& access) override {
    const Touch touch = access.verb == Verb::Write                                         ? Touch::Write
                        : access.verb == Verb::Atomic                                      ? Touch::Atomic
                        : access.scope != ir::Scope::Wave || access.poll != PollKind::None ? Touch::CoherentRead
                                                                                           : Touch::Read;
    Memory& recent = recent_[access.site % recent_.size()];
    for (const Run& run : access.runs) {
      const Memory& memory = memoryAt(run.address, recent);
      if (memory.isRuntimes) continue;
      footprint_.add(touch, run.address, run.bytes, access.pc);
      if (access.poll == PollKind::Spin) footprint_.add(Touch::Spin, run.address, run.bytes, access.pc);
      if (memory.isHosts && writes(touch) && memory.range.holds(run.address, run.bytes))
        shared.running.rememberOldWords(run.address, run.bytes);
    }
  }

  bool maySumUpReads(uint64_t /*address*/) override { return true; }
  void readPage(const observe::ReadPage& page) override {
    if (!memoryAt(page.address, lastSummed_).isRuntimes) footprint_.add(page);
  }

  bool mayJoinWrites(uint64_t address) override {
    const Memory& memory = memoryAt(address, lastJoined_);
    return !memory.isHosts && !memory.isRuntimes;
  }
  void joinedWrites(uint32_t pc, AddressRange range) override {
    footprint_.add(Touch::Write, range.first, range.end - range.first, pc);
  }

  void poll(const observe::Poll& poll) override {
    constexpr unsigned kPollsOfLongSpin = 10'000;
    if (poll.kind != PollKind::Spin) return;
    synchronises_ = true;
    if (++polls_ == kPollsOfLongSpin) shared.running.spins = true;
  }
  // A release by itself says nothing: on some chips every wait for a load is one.
  void fence(const observe::Fence& fence) override {
    synchronises_ |= fence.acquires && fence.scope >= ir::Scope::Device;
  }

 private:
  struct Memory {
    AddressRange range;
    bool isHosts = false;
    bool isRuntimes = false;  ///< Packets, signals and arguments are HIP's business.
  };

  const Memory& memoryAt(uint64_t address, Memory& recent) {
    if (recent.range.holds(address, 1)) return recent;
    const auto region = shared.launch.regionAt(address);
    if (!region) return recent = {{address & -kPageSize, (address & -kPageSize) + kPageSize}};
    recent.range = {region->mappedBase, region->mappedBase + region->mappedSize};
    recent.isHosts = region->kind == RegionKind::Host || region->kind == RegionKind::LockedHost;
    recent.isRuntimes = region->kind == RegionKind::Runtime || recent.range.holds(shared.launch.argumentAddress, 1);
    if (recent.isHosts) shared.open(recent.range);
    return recent;
  }

  void begin() override { polls_ = 0; }

  Footprint footprint_;
  std::array<Memory, 64> recent_{};  ///< By instruction.
  Memory lastSummed_;
  Memory lastJoined_;
  unsigned polls_ = 0;
  bool synchronises_ = false;
};

}  // namespace

void RunningOperation::rememberOldWords(uint64_t address, uint64_t size) {
  constexpr uint64_t kLargestFlag = 8;
  constexpr size_t kMostWords = 1024;
  if (size > kLargestFlag) return;
  const std::lock_guard lock(mutex);
  for (uint64_t word = address & -uint64_t{4}; word < address + size && operation->oldWords.size() < kMostWords;
       word += 4)
    operation->oldWords.try_emplace(word, *reinterpret_cast<const volatile uint32_t*>(word));
}

std::unique_ptr<observe::LaunchObserver> observeFootprint(Monitor& monitor, const observe::Launch& launch,
                                                          RunningOperation& running,
                                                          std::function<void(AddressRange)> open) {
  return std::make_unique<EachGroup<GroupFootprint, LaunchFootprint>>(monitor, launch, running, std::move(open));
}

}  // namespace gfxrun::check
