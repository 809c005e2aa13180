#include "device/queue.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <thread>

#include "device/clock.h"
#include "device/observed_work.h"
#include "device/runtime.h"
#include "device/status.h"
#include "support/threads.h"

namespace gfxrun::device {

union Queue::Packet {
  uint16_t header;
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;  ///< Barrier-or has the same layout, and every packet the same last field.
  hsa_amd_barrier_value_packet_t barrierValue;

  uint8_t type() { return std::atomic_ref(header).load(std::memory_order_acquire) & 0xff; }
};

namespace {

using observe::Observer;

constexpr uint64_t kPacketSize = 64;
constexpr uint64_t kMostScratchForWave = 8191 << 10;  // The most that the hardware's register can say.
constexpr uint64_t kHeaderPollTicks = 1'000'000;
// A card tells addresses outside its 48 bits apart from unmapped pages.
constexpr uint64_t kAddressLimit = uint64_t{1} << 48;

std::atomic<uint64_t> nextQueueId;

std::atomic_ref<uint64_t> readIndex(amd_queue_t& queue) {
  return std::atomic_ref(const_cast<uint64_t&>(queue.read_dispatch_id));
}

}  // namespace

Queue::Queue(Runtime& runtime, const Agent& agent, uint32_t size, hsa_queue_type32_t type, ErrorCallback onError)
    : runtime_(runtime),
      agent_(agent),
      onError_(std::move(onError)),
      block_(runtime.addressSpace, runtime.memoryMap, kPageSize + size * kPacketSize, engine::RegionKind::Runtime),
      doorbell_(runtime.signals.create(-1)),
      stream_(runtime.engine().openStream()) {
  static_assert(sizeof(Packet) == kPacketSize);
  amd_queue_t& queue = abi();
  queue.hsa_queue = {.type = type,
                     .features = HSA_QUEUE_FEATURE_KERNEL_DISPATCH,
                     .base_address = pointerTo(block_.base() + kPageSize),
                     .doorbell_signal = doorbell_.handle(),
                     .size = size,
                     .id = nextQueueId++};
  queue.group_segment_aperture_base_hi = engine::kSharedAperture >> 32;
  queue.private_segment_aperture_base_hi = engine::kPrivateAperture >> 32;
  queue.max_cu_id = agent.computeUnits() - 1;
  queue.max_wave_id = agent.wavesPerComputeUnit() - 1;
  queue.read_dispatch_id_field_base_byte_offset = offsetof(amd_queue_t, read_dispatch_id);
  queue.queue_properties = AMD_QUEUE_PROPERTIES_IS_PTR64;
  for (uint32_t i = 0; i < size; ++i) packetAt(i).header = HSA_PACKET_TYPE_INVALID;
  doorbell_.setQueue(this);
  doorbell_.retain();
}

Queue::~Queue() {
  doorbell_.setQueue(nullptr);
  runtime_.signals.destroy(doorbell_);
  doorbell_.release();
}

void Queue::start() {
  if (!agent_.isAsleep()) startThread("gfxrun-queue", [self = shared_from_this()] { self->work(); });
}

void Queue::stop() {
  const std::lock_guard lock(retiring_);
  stopped_ = true;
  observe::emit(&Observer::queueStopped, block_.base());
  Sleeper::wakeAll();
}

void Queue::ring(int64_t index) {
  const bool isObserved = observe::isObserved() && !runtime_.isInherited();
  if (isObserved) observe::emit(&Observer::enqueued, workAt(index));
  // Several producers may ring out of order.
  auto rung = doorbell_.value();
  for (int64_t seen = rung.load(); seen < index && !rung.compare_exchange_weak(seen, index);) {
  }
  if (runtime_.isInherited()) return drainInForkedChild(index);
  doorbell_.wake();
  if (isObserved) observe::emit(&Observer::submitted, observe::WorkId{block_.base(), static_cast<uint64_t>(index)});
}

observe::Work Queue::workAt(uint64_t index) const {
  Packet& packet = packetAt(index);
  using Kind = observe::Work::Kind;
  return {.id = {block_.base(), index},
          .kind = packet.type() == HSA_PACKET_TYPE_KERNEL_DISPATCH ? Kind::Launch : Kind::Barrier,
          .gpu = agent_.ordinal(),
          .asleep = agent_.isAsleep(),
          .awaitsEarlier = (packet.header >> HSA_PACKET_HEADER_BARRIER & 1) != 0,
          .completion = shown(signalOf(packet.barrier.completion_signal))};
}

void Queue::announceStart(uint64_t index, std::span<Signal* const> dependencies) const {
  if (!observe::isObserved()) return;
  const std::vector<observe::Signal> awaited = shown(dependencies);
  observe::Work work = workAt(index);
  work.dependencies = awaited;
  observe::emit(&Observer::started, work);
}

Queue::Packet& Queue::packetAt(uint64_t index) const {
  const uint64_t slots = (block_.size() - kPageSize) / kPacketSize;
  return pointerTo<Packet>(block_.base() + kPageSize)[index & (slots - 1)];
}

bool Queue::isRung(uint64_t index) const {
  return doorbell_.value().load() >= static_cast<int64_t>(index) &&
         std::atomic_ref(const_cast<uint64_t&>(abi().write_dispatch_id)).load() > index;
}

void Queue::work() {
  Signal* const doorbell[] = {&doorbell_};
  for (uint64_t index = 0, retired = 0;; ++index) {
    Packet& packet = packetAt(index);
    await(doorbell, [&] { return isRung(index); });
    // Another producer's doorbell may have overtaken this packet's header.
    while (
        !waitUntil(doorbell, [&] { return stopped_ || packet.type() != HSA_PACKET_TYPE_INVALID; }, kHeaderPollTicks)) {
    }
    if (stopped_) return;
    const uint64_t start = gpuTicks();
    try {
      if (!failed_) execute(packet, index);
    } catch (const Refusal& refusal) {
      fail(refusal.status(), refusal.what());
    } catch (const std::exception& error) {
      report({.kind = engine::FaultKind::Internal, .message = error.what()});
    }
    if (stream_ && !stream_->isIdle()) {
      const bool mayGoOn = packet.barrier.completion_signal.handle == 0 && stream_->takesMore() &&
                           index + 1 - retired < abi().hsa_queue.size;
      awaitLaunches([&] {
        return mayGoOn && isRung(index + 1) && packetAt(index + 1).type() == HSA_PACKET_TYPE_KERNEL_DISPATCH;
      });
      if (!stream_->isIdle() && !stopped_) continue;
    }
    const std::lock_guard lock(retiring_);
    if (stopped_) return;
    for (; retired <= index; ++retired) retire(packetAt(retired), retired, start);
  }
}

// A card cannot wake this thread, so it is asked: all the time at first, then less often the longer it takes.
void Queue::awaitLaunches(const std::function<bool()>& hasMoreToStart) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  while (!stopped_ && !stream_->isIdle() && !hasMoreToStart()) {
    if (const auto fault = stream_->poll()) report(*fault);
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (waited > 2ms && !stream_->isIdle())
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 128, 500us));
  }
}

// The child has none of the parent's threads. It must still be able to exit, and HIP waits for a barrier then.
void Queue::drainInForkedChild(int64_t rung) {
  for (uint64_t index = readIndex(abi()); static_cast<int64_t>(index) <= rung; ++index) {
    Packet& packet = packetAt(index);
    if (static_cast<int64_t>(index) == rung && packet.type() == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
      warn(kForkAdvice);
      abortProgram();
    }
    retire(packet, index, gpuTicks());
  }
}

void Queue::execute(const Packet& packet, uint64_t index) {
  const unsigned type = packet.header & 0xff;
  if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
    announceStart(index, {});
    dispatch(packet.dispatch, index);
  } else if (type == HSA_PACKET_TYPE_BARRIER_AND || type == HSA_PACKET_TYPE_BARRIER_OR) {
    awaitBarrier(packet.barrier, index, type == HSA_PACKET_TYPE_BARRIER_AND);
  } else if (type == HSA_PACKET_TYPE_VENDOR_SPECIFIC &&
             packet.barrierValue.header.AmdFormat == HSA_AMD_PACKET_TYPE_BARRIER_VALUE) {
    const hsa_amd_barrier_value_packet_t& barrier = packet.barrierValue;
    const Condition condition{signalOf(barrier.signal), static_cast<hsa_signal_condition_t>(barrier.cond & 3),
                              barrier.value, barrier.mask};
    const std::span awaited(&condition.signal, condition.signal != nullptr ? 1 : 0);
    if (!awaited.empty()) awaitInPacket(index, awaited, [&] { return condition.holds(); });
    announceStart(index, awaited);
  } else {
    throw Refusal(HSA_STATUS_ERROR_INVALID_PACKET_FORMAT,
                  fmt::format("a queue holds a packet of type {} (format {}), which gfxrun does not support", type,
                              packet.barrierValue.header.AmdFormat));
  }
}

engine::Launch Queue::launchOf(const hsa_kernel_dispatch_packet_t& packet, uint64_t index,
                               engine::Module* module) const {
  return {.module = module,
          .descriptorAddress = packet.kernel_object,
          .gridSize = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z},
          .groupSize = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z},
          .ldsSize = packet.group_segment_size,
          .scratchSize = packet.private_segment_size,
          .kernargAddress = addressOf(packet.kernarg_address),
          .packetAddress = addressOf(&packet),
          .queueAddress = block_.base(),
          .dispatchId = index,
          .device = agent_.ordinal(),
          .computeUnits = agent_.computeUnits(),
          .chip = &agent_.chip(),
          .cooperative = abi().hsa_queue.type == HSA_QUEUE_TYPE_COOPERATIVE,
          .hostMemoryVisible = agent_.xnack()};
}

void Queue::forEachLaunchAfter(uint64_t index, const std::function<void(const engine::Launch&)>& visit) const {
  for (uint64_t next = index + 1; next < index + abi().hsa_queue.size && isRung(next); ++next) {
    Packet& packet = packetAt(next);
    if (packet.type() != HSA_PACKET_TYPE_KERNEL_DISPATCH) continue;
    if (const auto code = runtime_.loader.codeAt(packet.dispatch.kernel_object))
      visit(launchOf(packet.dispatch, next, code->module()));
  }
}

void Queue::dispatch(const hsa_kernel_dispatch_packet_t& packet, uint64_t index) {
  const auto code = runtime_.loader.codeAt(packet.kernel_object);
  if (!code) {
    return report(
        {engine::FaultKind::Memory,
         fmt::format("a launch names the kernel at {:#x}, which is in no loaded code object; was its module unloaded?",
                     packet.kernel_object),
         packet.kernel_object});
  }
  const engine::Launch launch = launchOf(packet, index, code->module());
  if (std::ranges::count(launch.gridSize, 0U) != 0) return;
  const auto [x, y, z] = launch.groupSize;
  if (const uint64_t items = uint64_t{x} * y * z; items == 0 || items > kMaxGroupSize) {
    throw Refusal(
        HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS,
        fmt::format("a launch has work-groups of {}x{}x{}; a GPU takes 1 to {} work-items", x, y, z, kMaxGroupSize));
  }
  if (const uint32_t most = agent_.chip().ldsSize(); launch.ldsSize > most) {
    throw Refusal(HSA_STATUS_ERROR_INVALID_ALLOCATION,
                  fmt::format("a launch asks for {} bytes of LDS; a work-group can have {}", launch.ldsSize, most));
  }
  if (!code->hasRegistersFor(packet.kernel_object, uint64_t{x} * y * z)) {
    throw Refusal(kStatusOutOfRegisters,
                  fmt::format("a launch has work-groups of {}x{}x{}, whose waves need more vector registers than a {} "
                              "has for one group; use smaller groups, or declare their size with __launch_bounds__",
                              x, y, z, agent_.chip().name));
  }
  if (const uint64_t most = kMostScratchForWave / agent_.chip().defaultWaveSize(); launch.scratchSize > most) {
    throw Refusal(HSA_STATUS_ERROR_OUT_OF_RESOURCES,
                  fmt::format("a launch asks for {} bytes of scratch memory for each work-item; this GPU gives {}",
                              launch.scratchSize, most));
  }
  const auto later = [&](const auto& visit) { forEachLaunchAfter(index, visit); };
  if (const auto fault = stream_ ? stream_->start(launch, later) : runtime_.engine().run(launch)) report(*fault);
}

void Queue::awaitBarrier(const hsa_barrier_and_packet_t& packet, uint64_t index, bool needsAll) {
  const auto isDone = [](Signal* signal) { return signal->value().load() == 0; };
  std::vector<Signal*> signals;
  for (const hsa_signal_t handle : packet.dep_signal) {
    if (Signal* signal = signalOf(handle)) signals.push_back(signal);
  }
  if (needsAll) {
    for (Signal* const& signal : signals) awaitInPacket(index, {&signal, 1}, [&] { return isDone(signal); });
  } else if (!signals.empty()) {
    awaitInPacket(index, signals, [&] { return std::ranges::any_of(signals, isDone); });
  }
  announceStart(index, signals);
}

void Queue::awaitInPacket(uint64_t index, std::span<Signal* const> signals, const std::function<bool()>& done) {
  if (observe::isObserved() && !done()) observe::emit(&Observer::waiting, workAt(index), shown(signals));
  await(signals, done);
}

void Queue::await(std::span<Signal* const> signals, const std::function<bool()>& done) {
  waitUntil(signals, [&] { return stopped_ || done(); });
}

// A destroyed signal counts as none: programs destroy a signal once they have seen it complete.
Signal* Queue::signalOf(hsa_signal_t handle) const {
  return handle.handle != 0 ? runtime_.signals.find(handle) : nullptr;
}

void Queue::retire(Packet& packet, uint64_t index, uint64_t startTicks) {
  const hsa_signal_t handle = packet.barrier.completion_signal;
  // In a forked child, a thread that no longer exists may hold the pool's lock.
  Signal* completion = handle.handle != 0 && runtime_.isInherited() ? &Signal::from(handle) : signalOf(handle);
  if (observe::isObserved() && !runtime_.isInherited()) observe::emit(&Observer::finished, workAt(index));
  std::atomic_ref(packet.header).store(HSA_PACKET_TYPE_INVALID, std::memory_order_relaxed);
  readIndex(abi()).store(index + 1, std::memory_order_release);
  if (completion != nullptr) completion->complete(startTicks);
}

void Queue::report(const engine::Fault& fault) {
  using engine::FaultKind;
  if (fault.kind == FaultKind::Trap) return fail(HSA_STATUS_ERROR_EXCEPTION, fault.message);
  if (fault.kind == FaultKind::Memory && fault.address < kAddressLimit) {
    // ROCr tells the system's event handlers of a page fault, not the queue's callback.
    warn(fault.message);
    failed_ = true;
    if (!runtime_.offerMemoryFault(agent_, fault.address)) abortProgram();
    return;
  }
  if (fault.kind == FaultKind::Memory) return fail(HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION, fault.message);
  fail(fault.kind == FaultKind::Internal ? int{HSA_STATUS_ERROR} : int{HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION},
       fault.message);
  // Newer HIP carries on after the callback. No result is to be trusted once gfxrun has failed to run a kernel.
  abortProgram();
}

void Queue::fail(int status, std::string_view message) {
  warn(message);
  failed_ = true;
  if (!onError_) abortProgram();
  flushProgramOutput();
  onError_(static_cast<hsa_status_t>(status), &abi().hsa_queue);
}

}  // namespace gfxrun::device
