#include "engine/cpu/schedule/wave.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "engine/cpu/runtime/library.h"
#include "engine/cpu/runtime/observed_group.h"
#include "engine/cpu/runtime/observed_launch.h"
#include "engine/cpu/runtime/register_stubs.h"

namespace gfxrun::engine {
namespace {

using ir::Input;
using ir::Service;

constexpr uint32_t kSpinsBetweenYields = 4;
// A card holds thousands of waves at once, so each gets only the stack that its code needs, and this for what it calls.
constexpr size_t kStackForEngine = 96 << 10;
constexpr size_t kStackForObservers = kStackForEngine + (256 << 10);

uint32_t wholeLdsGranules(uint32_t bytes) {
  return (bytes + abi::kLdsGranule - 1) / abi::kLdsGranule * abi::kLdsGranule;
}

/// Goes straight on with the group's next wave if that is ready, which halves the cost of a barrier.
void giveWay(Wave& wave, WaveState state) {
  Group& group = wave.group;
  group.endSteps(wave);
  wave.state = state;
  for (size_t next = wave.items->index + 1; next < group.layout->waves.size(); ++next) {
    if (group.waves[next]->state == WaveState::Ready) {
      wave.fiber.handOver(group.waves[next]->fiber);
      return;
    }
  }
  wave.fiber.suspend();
}

/// As compiled code does at a barrier. A call would leave the processor's record of return addresses out of step.
[[gnu::always_inline]] inline void switchToNextInStep(Wave& wave) {
  void** from = &wave.suspendedStack;
  void** to = &wave.nextInStep->suspendedStack;
  // The caller makes calls of its own, so nothing lies below its stack pointer.
  asm volatile(
      "push %%rbp; lea 1f(%%rip), %%rax; push %%rax; mov %%rsp, (%0); mov (%1), %%rsp; pop %%rax; jmp *%%rax\n"
      "1: pop %%rbp"
      : "+D"(from), "+S"(to)
      :
      : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1", "xmm2",
        "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
        "memory", "cc");
}

/// Runs the wave in one group after another, for as long as all the waves end in step.
void runWave(void* argument) {
  Wave& wave = *static_cast<Wave*>(argument);
  Group& group = wave.group;
  while (true) {
    group.executable->entry(&wave);
    const bool isLast = wave.stopsFreedForNext != 0;
    if ((wave.allowedStops & abi::kStopAtEnd) == 0 || (isLast && !group.claimNext())) break;
    wave.nextInStep->allowedStops = wave.stopsFreedForNext | abi::kStopAtEnd;
    switchToNextInStep(wave);
    for (unsigned dimension = 0; dimension < 3; ++dimension)
      wave.input(ir::offsetBy(Input::GroupIdX, dimension)) = group.id[dimension];
  }
  giveWay(wave, WaveState::Ended);
}

void awaitGrid(Wave& wave, uint64_t others) {
  Dispatch& dispatch = *wave.group.dispatch;
  const uint64_t generation = dispatch.gridGeneration;
  if (dispatch.gridArrivals++ == others) {
    dispatch.gridArrivals = 0;
    ++dispatch.gridGeneration;
  }
  while (dispatch.gridGeneration == generation) giveWay(wave, WaveState::Ready);
}

uint64_t provideService(abi::WaveContext* context, Service service, uint64_t operand, uint32_t pc) {
  Wave& wave = Wave::of(context);
  switch (service) {
    case Service::Barrier: giveWay(wave, WaveState::AtBarrier); break;
    case Service::CatchUp: giveWay(wave, WaveState::Ahead); break;
    case Service::Yield:
    case Service::Sleep:
      wave.yieldCountdown = operand >= kSpinsBetweenYields ? kSpinsBetweenYields : kIterationsBetweenYields;
      wave.spins = operand;
      giveWay(wave, WaveState::Ready);
      wave.spins = 0;
      break;
    case Service::GridBarrier: awaitGrid(wave, operand); break;
    case Service::AwaitTurn:
      while (!wave.group.hasTurn) giveWay(wave, WaveState::Ready);
      break;
    case Service::Call: return wave.call(operand, pc);
    case Service::Return: wave.returnedTo = operand; break;
    case Service::Fence: std::atomic_thread_fence(std::memory_order_seq_cst); break;
    case Service::Acquire:
    case Service::Release: break;
    case Service::Interrupt:
      if (const auto& interrupt = wave.group.dispatch->host.interrupt) interrupt();
      break;
    case Service::Clock:
      return std::chrono::steady_clock::now().time_since_epoch() /
             std::chrono::nanoseconds(1'000'000'000 / kRealTimeHertz);
  }
  return 0;
}

void trapWave(abi::WaveContext* context, ir::TrapKind kind, uint32_t pc) {
  Wave::of(context).stop({.trap = kind, .pc = pc}, 0);
}

}  // namespace

// Returns with a jump. After a barrier another wave goes on, from an earlier barrier than the one that called, so the
// processor would mispredict a `ret` each time. A jump it learns.
[[gnu::naked]] uint64_t enterService(abi::WaveContext* /*context*/, Service /*service*/, uint64_t /*operand*/,
                                     uint32_t /*pc*/) {
  asm("push %%rax; call %P0; pop %%rcx; pop %%rcx; jmp *%%rcx" ::"i"(provideService));
}

Wave::Wave(Group& owner, unsigned number) : group(owner), fiber(number, suspendedStack, owner.workerStack) {
  lds = group.ldsMemory.data() + abi::kLdsMargin;
  access = accessMemory;
  service = enterService;
  library = callLibrary;
  trap = trapWave;
  callKeepingAvx2 = engine::callKeepingAvx2;
  callKeepingAvx512 = engine::callKeepingAvx512;
}

void Wave::begin(unsigned first, unsigned last) {
  for (unsigned dimension = 0; dimension < 3; ++dimension)
    input(ir::offsetBy(Input::GroupIdX, dimension)) = group.id[dimension];
  input(Input::WaveCount) = group.layout->waves.size();
  items = &group.layout->waves[first];
  lastItems = &group.layout->waves[last];
  yieldCountdown = kIterationsBetweenYields;
  // The wave before may have been stopped anywhere.
  running = &kernel;
  spins = 0;
}

void Wave::stop(WaveFault fault, unsigned lane) {
  fault.gpu = group.dispatch->launch.device;
  fault.group = group.id;
  for (unsigned dimension = 0; dimension < 3; ++dimension) fault.workItem[dimension] = items->localIds[dimension][lane];
  if (group.observed != nullptr) group.observed->fault(*this, fault, lane);
  group.dispatch->report(fault);
  group.endSteps(*this);
  state = WaveState::Ended;
  fiber.suspend();
  __builtin_unreachable();
}

const Executable& Wave::runningCode() const {
  return running->function != nullptr ? *running->function : *group.executable;
}

uint64_t Wave::call(uint64_t address, uint32_t pc) {
  constexpr size_t kStackForEachCall = 4 << 10;
  Dispatch& dispatch = *group.dispatch;
  const Executable* function = nullptr;
  try {
    function = dispatch.functionAt(address - dispatch.codeBase);
    if (function != nullptr && calleeStackBytes + function->frameBytes + kStackForEachCall > kStackForCallees)
      fail("its calls through pointers nest too deeply");
    if (callDepth == callees.size()) callees.emplace_back();
  } catch (const std::exception& error) {
    const std::lock_guard lock(dispatch.mutex);
    dispatch.failure = error.what();
    dispatch.stopping = true;
  }
  if (dispatch.stopped()) return dispatch.codeBase;
  if (function == nullptr) stop({.trap = ir::TrapKind::WildJump, .pc = pc}, 0);

  Activation* const caller = std::exchange(running, &*std::next(callees.begin(), static_cast<ptrdiff_t>(callDepth++)));
  running->function = function;
  calleeStackBytes += function->frameBytes + kStackForEachCall;
  function->entry(this);
  calleeStackBytes -= function->frameBytes + kStackForEachCall;
  --callDepth;
  running = caller;
  return std::exchange(returnedTo, std::nullopt).value_or(dispatch.codeBase);
}

Group::Group(Pages::Kind ldsKind) : ldsMemory(abi::kLdsCapacity + 2 * abi::kLdsMargin, ldsKind) {}

void Group::attach(Dispatch& launch, const Executable& code, unsigned waveCount, abi::Range* ranges) {
  executable = &code;
  if (dispatch == &launch && attachedWaves >= waveCount) return;
  dispatch = &launch;
  attachedWaves = waveCount;
  const Launch& request = launch.launch;
  // LDS past a group's share reads as zero.
  const uint32_t ldsSize = wholeLdsGranules(request.ldsSize);
  if (const uint32_t before = wholeLdsGranules(ldsInUse); before > ldsSize)
    std::memset(ldsMemory.data() + abi::kLdsMargin + ldsSize, 0, before - ldsSize);
  // A masked store is very slow if a lane that it leaves out lies in a page that was never written.
  constexpr int64_t kWidestRow = 16 * ir::kMaxWaveSize;
  for (const int64_t beyond : {-kWidestRow, ldsSize + kWidestRow})
    ldsMemory.data()[abi::kLdsMargin + beyond] = std::byte{0};
  ldsInUse = request.ldsSize;
  while (waves.size() < waveCount) waves.push_back(std::make_unique<Wave>(*this, waves.size()));
  // The hardware gives out scratch in steps, so the last few bytes are always there.
  const uint32_t scratchSize = (std::max(request.scratchSize, code.traits.fixedScratchSize) + 15) / 16 * 16;
  for (unsigned index = 0; index < waveCount; ++index) {
    Wave& wave = *waves[index];
    wave.scratchMemory.reserve(size_t{scratchSize} * code.traits.waveSize + abi::kScratchMargin);
    wave.scratch = wave.scratchMemory.data();
    wave.ldsSize = ldsSize;
    wave.kernargs = launch.kernargs.data();
    wave.ranges = ranges;
    wave.input(Input::CodeBase) = launch.codeBase;
    wave.input(Input::KernargPointer) = request.kernargAddress;
    wave.input(Input::PacketPointer) = request.packetAddress;
    wave.input(Input::QueuePointer) = request.queueAddress;
    wave.input(Input::DispatchId) = request.dispatchId;
    wave.input(Input::ScratchSize) = scratchSize;
    for (unsigned dimension = 0; dimension < 3; ++dimension)
      wave.input(ir::offsetBy(Input::GroupSizeX, dimension)) = request.groupSize[dimension];
  }
}

void Group::beginSteps() {
  if (kAnnotatesFibers) return;
  uint32_t stops = abi::kStopAtBarrier | abi::kStopToCatchUp | (claimNext ? abi::kStopAtEnd : 0);
  Wave* first = nullptr;
  Wave* last = nullptr;
  for (const auto& wave : std::span(waves.data(), layout->waves.size())) {
    if (wave->state == WaveState::Ended) {
      stops &= ~abi::kStopAtEnd;
      continue;
    }
    if (last == nullptr) {
      first = wave.get();
    } else {
      last->nextInStep = wave.get();
    }
    last = wave.get();
    last->stopsFreedForNext = 0;
  }
  if (last == nullptr) return;
  last->nextInStep = first;
  last->stopsFreedForNext = first->allowedStops = stops;
}

void Group::endSteps(const Wave& running) {
  if (running.allowedStops == 0) return;
  const WaveState stopped = running.allowedStops == abi::kStopAtBarrier ? WaveState::AtBarrier
                            : running.allowedStops == abi::kStopAtEnd   ? WaveState::Ended
                                                                        : WaveState::Ahead;
  bool hadTurn = true;
  for (const auto& wave : std::span(waves.data(), layout->waves.size())) {
    hadTurn &= wave.get() != &running;
    if (hadTurn && wave->state == WaveState::Ready) wave->state = stopped;
    wave->allowedStops = 0;
  }
}

uint64_t Group::fewestSpins() const {
  uint64_t fewest = UINT64_MAX;
  for (const auto& wave : std::span(waves.data(), layout->waves.size())) {
    if (wave->state == WaveState::Ready) fewest = std::min(fewest, wave->spins);
  }
  return fewest;
}

bool Group::advance() {
  const std::span active(waves.data(), layout->waves.size());
  const auto stateOf = [](const auto& wave) { return wave->state; };
  const auto any = [&](WaveState state) { return std::ranges::find(active, state, stateOf) != active.end(); };
  const auto release = [&](WaveState state) {
    bool found = false;
    for (const auto& wave : active) {
      found |= wave->state == state;
      if (wave->state == state) wave->state = WaveState::Ready;
    }
    return found;
  };
  // Each wave hands over to the next, so this runs all that are ready.
  const auto runReady = [&] {
    const auto first = std::ranges::find(active, WaveState::Ready, stateOf);
    if (first != active.end()) (*first)->fiber.resume();
  };
  while (true) {
    // An observer must see each barrier.
    const bool showsBarriers = observed != nullptr && observed->showsBarriers();
    if (executable->compiled && !showsBarriers && !any(WaveState::AtBarrier)) beginSteps();
    runReady();
    // A wave may have yielded just short of catching up. It gets only one more turn, since it may be waiting.
    if (any(WaveState::Ahead) && !dispatch->stopped()) runReady();
    const bool waiting = any(WaveState::Ready);
    const bool caughtUp = release(WaveState::Ahead);
    if (waiting) return false;
    if (dispatch->stopped() || (!caughtUp && !release(WaveState::AtBarrier))) break;
  }
  if (observed != nullptr) ObservedLaunch::endGroup(*this);
  return true;
}

void Wave::beginOnFiber(unsigned index) {
  begin(index, index);
  state = WaveState::Ready;
  const bool callsApart = group.executable->traits.callsApart;
  if (callsApart) {
    passedRegisters.reserve(sizeof(uint32_t) * ir::kPassedRegisters * ir::kMaxWaveSize);
    registers = reinterpret_cast<uint32_t*>(passedRegisters.data());
    callDepth = calleeStackBytes = 0;
  }
  fiber.prepare(group.executable->frameBytes + (callsApart ? kStackForCallees : 0) +
                    (group.dispatch->observed != nullptr ? kStackForObservers : kStackForEngine),
                runWave, this);
}

}  // namespace gfxrun::engine
