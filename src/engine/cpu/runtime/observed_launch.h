#pragma once

// Turns what waves ask of the engine into the events of observe/group_observer.h.

#include <memory>
#include <mutex>
#include <vector>

#include "engine/cpu/runtime/observed_reads.h"
#include "engine/cpu/schedule/tiers.h"
#include "observe/group_observer.h"

namespace gfxrun::engine {

struct Group;
class ObservedGroup;

/// One launch, and those who watch it.
class ObservedLaunch final : public observe::Launch {
 public:
  /// Attaches itself to the dispatch. `code` is the kernel that it runs.
  ObservedLaunch(Dispatch& dispatch, std::shared_ptr<const observe::Kernel> code);
  ObservedLaunch(const ObservedLaunch&) = delete;
  ObservedLaunch& operator=(const ObservedLaunch&) = delete;
  ~ObservedLaunch() override;

  /// For a group that has just been given a work-group. From now on its waves' requests pass the observers first.
  void beginGroup(Group& group);
  static void endGroup(Group& group);

  [[nodiscard]] std::optional<Region> regionAt(uint64_t address) const override;
  [[nodiscard]] std::optional<Region> nearestRegion(uint64_t address) const override;
  [[nodiscard]] bool reachesHostPage(uint64_t address) const override;

 private:
  const Dispatch& dispatch_;
  std::vector<std::unique_ptr<observe::LaunchObserver>> observers_;
  observe::Events built_;
  WrittenBlocks written_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<ObservedGroup>> groups_;
};

}  // namespace gfxrun::engine
