#pragma once

#include <list>
#include <memory>
#include <vector>

#include "engine/cpu/schedule/wave.h"
#include "engine/reports.h"

namespace gfxrun::engine {

/// Runs a launch's groups on one thread.
class Worker {
 public:
  Worker();

  /// Returns when no group is left to start, and those that it started have ended.
  /// `number` tells the launch's threads apart. `whenLong` is called once the launch has well outlasted kShortLaunch.
  void run(Dispatch& dispatch, unsigned number, std::function<void()> whenLong = {});

 private:
  void refreshRanges();
  /// Gives `group` the next work-group. Returns false if none is left.
  bool claim(Group& group, const Executable& code);
  void place(Group& group, const Executable& code);
  bool claimBatch(const Executable& code);
  void noteInterpretedTime();
  const GroupLayout& layoutOf(Dim3 size, unsigned waveSize);
  void runStraightThrough();
  void runSuspending();
  void runTakingTurns();
  bool admit();
  [[nodiscard]] bool mayAdmitMore(double secondsStalled) const;

  Dispatch* dispatch_ = nullptr;
  std::vector<std::unique_ptr<Group>> groups_;
  size_t resident_ = 0;  ///< The first so many groups are under way.
  std::list<GroupLayout> layouts_;
  const GroupLayout* lastLayout_ = nullptr;
  std::vector<abi::Range> ranges_;
  uint64_t rangesGeneration_ = 0;
  unsigned rangesGpu_ = 0;
  unsigned place_ = 0;  ///< In the launch's GroupSupply.
  std::function<void()> whenLong_;
  Clock::time_point start_;
  Dim3 nextId_{};
  uint64_t nextNumber_ = 0;
  uint64_t claimed_ = 0;               ///< Groups from nextId_ on that are this worker's.
  std::array<uint64_t, 2> started_{};  ///< Interpreted, and compiled.
  bool interpreting_ = false;
  Clock::time_point lastNoted_;
};

}  // namespace gfxrun::engine
