#include "engine/cpu/runtime/observed_launch.h"

#include "engine/cpu/runtime/observed_group.h"
#include "observe/observer.h"

namespace gfxrun::engine {

ObservedLaunch::ObservedLaunch(Dispatch& dispatch, std::shared_ptr<const observe::Kernel> code) : dispatch_(dispatch) {
  const engine::Launch& request = dispatch.launch;
  const ir::Traits& traits = dispatch.executable->load()->traits;
  kernel = std::move(code);
  const binary::KernelDescriptor& descriptor = kernel->symbol().descriptor;
  id = {request.queueAddress, request.dispatchId};
  codeBase = dispatch.codeBase;
  gpu = request.device;
  chip = request.chip;
  computeUnits = request.computeUnits;
  argumentAddress = request.kernargAddress;
  arguments = std::span(dispatch.kernargs).first(std::min<size_t>(descriptor.kernargSize, dispatch.kernargs.size()));
  groupCount = dispatch.groupCount;
  groupCounts = dispatch.groupCounts;
  groupSize = request.groupSize;
  waveSize = traits.waveSize;
  ldsSize = request.ldsSize;
  scratchSize = std::max(request.scratchSize, descriptor.scratchSize);
  cooperative = request.cooperative;
  mayWait = traits.waits;
  for (observe::Observer* observer : observe::observers()) {
    built_ |= observer->eventsFor(kernel->object(), kernel->symbol());
    if (auto watcher = observer->observe(*this)) observers_.push_back(std::move(watcher));
  }
  dispatch.observed = this;
}

ObservedLaunch::~ObservedLaunch() = default;  // The groups go first, as the members' order has it.

void ObservedLaunch::beginGroup(Group& group) {
  if (group.observed == nullptr) {
    auto fresh = std::make_unique<ObservedGroup>(group, observers_, *this, built_, written_);
    const std::lock_guard lock(mutex_);
    group.observed = groups_.emplace_back(std::move(fresh)).get();
  }
  group.observed->begin();
}

void ObservedLaunch::endGroup(Group& group) { group.observed->end(); }

std::optional<Region> ObservedLaunch::regionAt(uint64_t address) const { return dispatch_.host.memory->find(address); }

std::optional<Region> ObservedLaunch::nearestRegion(uint64_t address) const {
  return dispatch_.host.memory->nearest(address);
}

bool ObservedLaunch::reachesHostPage(uint64_t address) const {
  return dispatch_.launch.hostMemoryVisible && findRange(dispatch_, address, false).has_value();
}

}  // namespace gfxrun::engine
