#pragma once

#include <array>
#include <bit>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/cpu/runtime/observed_lds.h"
#include "engine/cpu/runtime/observed_reads.h"
#include "engine/cpu/runtime/observed_writes.h"
#include "engine/cpu/schedule/wave.h"
#include "observe/group_observer.h"

namespace gfxrun::engine {

/// Stands between a Group's waves and the engine for one launch, and shows the observers what they ask for.
class ObservedGroup {
 public:
  /// `built` are the events that the kernel's code was made for.
  ObservedGroup(Group& group, std::span<const std::unique_ptr<observe::LaunchObserver>> launch,
                const observe::Launch& shown, observe::Events built, WrittenBlocks& written);
  ObservedGroup(const ObservedGroup&) = delete;
  ObservedGroup& operator=(const ObservedGroup&) = delete;
  ~ObservedGroup();

  void begin();
  void end();
  void fault(Wave& wave, const WaveFault& fault, unsigned lane);
  [[nodiscard]] bool showsBarriers() const { return showsBarriers_; }

 private:
  using Observers = std::vector<observe::GroupObserver*>;
  using Runs = std::array<observe::Run, 2 * ir::kMaxWaveSize>;  ///< Every other lane, for each of four words.
  /// What a wave gave to WaveContext::access.
  struct Request {
    ir::MemoryAccess access;
    abi::AccessSite site;
    const void* addresses;
    uint32_t* data;
  };
  struct LastPoll {
    uint32_t pc = 0;
    observe::PollKind kind = observe::PollKind::None;
  };

  static void onAccess(abi::WaveContext* context, ir::MemoryAccess access, abi::AccessSite site, uint64_t mask,
                       const void* addresses, uint32_t* data);
  static void onShow(abi::WaveContext* context, ir::MemoryAccess access, abi::AccessSite site, uint64_t mask,
                     const observe::Run* runs, uint32_t* data);
  static uint64_t onSumUp(abi::WaveContext* context, ir::MemoryAccess access, abi::AccessSite site, uint64_t mask,
                          const uint64_t* addresses);
  static uint64_t onService(abi::WaveContext* context, ir::Service service, uint64_t operand, uint32_t pc);

  static unsigned numberOf(const Wave& wave) { return wave.items->index; }
  Observers& observersOf(observe::Event event) { return byEvent_[std::countr_zero(static_cast<unsigned>(event))]; }
  void chooseEvents();
  /// Tells of the barriers that the wave has passed unseen.
  void catchUpWith(const Wave& wave);
  uint64_t service(Wave& wave, ir::Service service, uint64_t operand, uint32_t pc);

  // These are in observed_watches.cpp.
  void watch(Wave& running, const Request& request, uint64_t mask);
  void watchTaint(Wave& wave, const Request& request, uint64_t mask);

  // These are in observed_accesses.cpp, with onShow() and onSumUp().
  void access(Wave& wave, const Request& request, uint64_t mask);
  [[nodiscard]] observe::Access describe(Wave& wave, const Request& request) const;
  std::span<const observe::Run> findRuns(const Wave& wave, const Request& request, uint64_t mask, bool inScratch);
  std::span<const observe::Run> activeParts(const observe::Run* runs, uint64_t mask);
  [[nodiscard]] bool mayBeSummed(Wave& wave, const Request& request) const;
  void showRuns(Wave& wave, const Request& request, std::span<const observe::Run> runs);
  void showToAll(Wave& wave, const observe::Access& access);
  /// These return the lanes that were refused.
  uint64_t showGlobal(Wave& wave, const Request& request, uint64_t mask, observe::AddressRange& allowed);
  uint64_t showScratch(Wave& wave, const Request& request, uint64_t mask);
  void showLds(const observe::LdsAccess& access);
  void showFlatLds(Wave& wave, const Request& request, uint64_t mask);

  Group& group_;
  const uint32_t scratchSize_;  ///< Exact, where the engine's is rounded up.
  std::vector<std::unique_ptr<observe::GroupObserver>> all_;
  std::array<Observers, 16> byEvent_;
  std::optional<SummedReads> summed_;
  std::optional<JoinedWrites> joined_;
  std::optional<LdsRecorder> recorder_;
  abi::LdsLog noLog_;  ///< It never has room.
  bool recordsLds_ = false;
  uint32_t synchronisingWaves_ = 0;  ///< Their last access may have been to a flag, so observers must see the next.
  observe::Group shown_;
  const Executable* rangesOwner_ = nullptr;
  const GroupLayout* lastLayout_ = nullptr;
  bool showsLds_ = true;
  bool showsBarriers_ = true;
  bool running_ = false;
  bool hasTaint_ = false;
  uint64_t barriers_ = 0;
  std::array<LastPoll, observe::kMostWavesInGroup> polls_{};
  Runs runs_;
};

}  // namespace gfxrun::engine
