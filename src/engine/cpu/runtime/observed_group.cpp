#include "engine/cpu/runtime/observed_group.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace gfxrun::engine {
namespace {

using ir::Op;
using ir::Service;
using ir::Space;
using observe::Event;
using observe::GroupObserver;

constexpr uint32_t kIterationsBetweenLoopEvents = 128;

std::array<uint64_t, abi::kKnownTraffic> knownTraffic;

void forgetRanges(Wave& wave) { std::fill_n(wave.ranges, abi::kRangesPerKernel, abi::Range{}); }

}  // namespace

ObservedGroup::ObservedGroup(Group& group, std::span<const std::unique_ptr<observe::LaunchObserver>> launch,
                             const observe::Launch& shown, observe::Events built, WrittenBlocks& written)
    : group_(group), scratchSize_(shown.scratchSize) {
  for (const auto& watcher : launch) {
    std::unique_ptr<GroupObserver> observer = watcher->makeGroupObserver();
    if (!observer) continue;
    observe::Events events = watcher->events();
    if (events.has(Event::GlobalAccess)) events |= Event::GlobalAtomic;
    for (unsigned bit = 0; bit < byEvent_.size(); ++bit) {
      if (events.has(static_cast<Event>(1U << bit))) byEvent_[bit].push_back(observer.get());
    }
    all_.push_back(std::move(observer));
  }
  summed_.emplace(written, observersOf(Event::GlobalAccess));
  joined_.emplace(observersOf(Event::GlobalAccess));
  if (observe::letsLdsWait(built))
    recorder_.emplace(observersOf(Event::LdsAccess), observersOf(Event::Barrier), shown.waveSize);
}

ObservedGroup::~ObservedGroup() {
  if (running_ && recordsLds_) recorder_->endGroup();  // Another group's fault has ended the launch.
  summed_->finish();
  joined_->finish();
}

void ObservedGroup::chooseEvents() {
  const bool repeats =
      std::exchange(lastLayout_, group_.layout) == group_.layout && group_.executable->traits.groupsRepeat;
  const auto isNeeded = [&](Event event) {
    return std::ranges::any_of(observersOf(event), [&](const GroupObserver* observer) {
      return !repeats || observer->needsInRepeats().has(event);
    });
  };
  showsLds_ = isNeeded(Event::LdsAccess);
  showsBarriers_ = isNeeded(Event::Barrier) || (showsLds_ && !observersOf(Event::Barrier).empty());
  const ir::Traits& traits = group_.executable->traits;
  recordsLds_ = recorder_ && !traits.groupsRepeat && !traits.callsApart;
  showsBarriers_ &= !recordsLds_;
}

void ObservedGroup::begin() {
  chooseEvents();
  for (const auto& wave : std::span(group_.waves).first(group_.attachedWaves)) {
    wave->access = onAccess;
    wave->show = onShow;
    wave->sumUp = onSumUp;
    wave->readSums = summed_->tables();
    wave->barriersPassed = 0;
    wave->showsLds = showsLds_;
    wave->ldsLog = recordsLds_ ? &recorder_->log() : &noLog_;
    wave->hasTaint = &hasTaint_;
    wave->service = onService;
    for (GroupObserver* observer : observersOf(Event::Counts)) wave->counters = observer->counters();
    wave->knownTraffic = knownTraffic.data();
    if (!observersOf(Event::RangeMiss).empty()) wave->input(ir::Input::ScratchSize) = scratchSize_;
  }
  // What observers allow holds for one launch, and each form of the kernel numbers its instructions in its own way.
  if (std::exchange(rangesOwner_, group_.executable) != group_.executable) forgetRanges(*group_.waves[0]);
  const GroupLayout& layout = *group_.layout;
  shown_ = {group_.id,       layout.size,          group_.number, static_cast<unsigned>(layout.waves.size()),
            layout.waveSize, group_.waves[0]->lds, &hasTaint_};
  hasTaint_ = false;
  barriers_ = 0;
  running_ = true;
  for (const auto& observer : all_) observer->beginGroup(shown_);
}

void ObservedGroup::end() {
  if (!std::exchange(running_, false)) return;
  if (recordsLds_) recorder_->endGroup();
  for (const auto& observer : all_) observer->endGroup();
}

void ObservedGroup::fault(Wave& wave, const WaveFault& fault, unsigned lane) {
  if (recordsLds_) recorder_->showAll(numberOf(wave));
  for (GroupObserver* observer : observersOf(Event::Step)) {
    observer->fault(numberOf(wave), fault.trap ? std::nullopt : std::optional(lane), fault.pc,
                    fmt::format("{}. {}", nameOf(fault), causeOf(fault, *group_.dispatch->host.memory)));
  }
}

void ObservedGroup::onAccess(abi::WaveContext* context, ir::MemoryAccess access, abi::AccessSite site, uint64_t mask,
                             const void* addresses, uint32_t* data) {
  context->lastTraffic = 0;
  Wave& wave = Wave::of(context);
  ObservedGroup& self = *wave.group.observed;
  if (access.space == Space::Watch && (mask != 0 || site.op == Op::Atomic))
    return self.watch(wave, {access, site, addresses, data}, mask);
  if (mask == 0 || access.space == Space::Lds || access.space == Space::Registers)
    return accessMemory(context, access, site, mask, addresses, data);
  self.access(wave, {access, site, addresses, data}, site.perLane ? mask : mask & -mask);
}

void ObservedGroup::catchUpWith(const Wave& wave) {
  if (showsBarriers_ || wave.barriersPassed <= barriers_) return;
  barriers_ = wave.barriersPassed;
  for (GroupObserver* observer : observersOf(Event::Barrier)) observer->passBarrier();
}

uint64_t ObservedGroup::onService(abi::WaveContext* context, Service service, uint64_t operand, uint32_t pc) {
  Wave& wave = Wave::of(context);
  return wave.group.observed->service(wave, service, operand, pc);
}

uint64_t ObservedGroup::service(Wave& wave, Service service, uint64_t operand, uint32_t pc) {
  const unsigned number = numberOf(wave);
  if (service != Service::Barrier) catchUpWith(wave);
  switch (service) {
    case Service::Barrier: {
      if (!showsBarriers_) return enterService(&wave, service, operand, pc);
      for (GroupObserver* observer : observersOf(Event::Barrier)) observer->arriveAtBarrier(number, pc);
      const uint64_t before = barriers_;
      enterService(&wave, service, operand, pc);
      // The first wave to leave a barrier knows that all have come.
      if (barriers_ != before) return 0;
      ++barriers_;
      for (GroupObserver* observer : observersOf(Event::Barrier)) observer->passBarrier();
      return 0;
    }
    case Service::GridBarrier:
      for (GroupObserver* observer : observersOf(Event::Barrier)) observer->arriveAtGridBarrier(number, pc);
      enterService(&wave, service, operand, pc);
      for (GroupObserver* observer : observersOf(Event::Barrier)) observer->passGridBarrier(number);
      return 0;
    case Service::Acquire:
    case Service::Release:
      for (GroupObserver* observer : observersOf(Event::Fence))
        observer->fence({pc, number, service == Service::Acquire, static_cast<ir::Scope>(operand)});
      return 0;
    case Service::Yield:
    case Service::Sleep:
      if (recordsLds_) recorder_->settle();
      for (GroupObserver* observer : observersOf(Event::Loop)) {
        if (observer->loop(number, pc)) forgetRanges(wave);
      }
      // A kernel that waits for nothing has these only for Event::Loop, and its waves may share one stack.
      if (group_.executable->traits.waits) enterService(&wave, service, operand, pc);
      wave.yieldCountdown = kIterationsBetweenLoopEvents;
      return 0;
    default: return enterService(&wave, service, operand, pc);
  }
}

}  // namespace gfxrun::engine
