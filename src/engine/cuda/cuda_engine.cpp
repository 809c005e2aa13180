#include "engine/cuda/cuda_engine.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <new>
#include <thread>

#include "engine/cuda/kernel.h"
#include "engine/faults.h"
#include "support/text.h"
#include "support/threads.h"

namespace gfxrun::engine {
namespace {

using cuda::Context;
using cuda::Kernel;
using cuda::Result;

class CudaModule : public Module {
 public:
  CudaModule(cuda::Shared& shared, std::span<const std::byte> elf, uint64_t address)
      : shared_(shared), code_(std::make_shared<ObjectCode>(elf)), loadAddress_(address) {}

  /// Null if there is none.
  std::shared_ptr<Kernel> findKernel(uint64_t descriptorAddress) {
    const std::lock_guard lock(mutex_);
    if (const auto known = kernels_.find(descriptorAddress); known != kernels_.end()) return known->second;
    const binary::Kernel* kernel = code_->object().kernelAt(descriptorAddress - loadAddress_);
    if (kernel == nullptr) return nullptr;
    return kernels_[descriptorAddress] = std::make_shared<Kernel>(shared_, code_, *kernel);
  }

 private:
  cuda::Shared& shared_;
  std::shared_ptr<const ObjectCode> code_;
  uint64_t loadAddress_;
  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Kernel>> kernels_;
};

std::string shownName(const Kernel& kernel) { return terminalSafe(demangle(kernel.source.name)); }

class CudaStream final : public Stream {
 public:
  explicit CudaStream(cuda::Shared& shared) : shared_(shared) {
    const Context cuda;
    stream_ = cuda.newStream();
    notices_ = new (cuda.allocatePinned(sizeof(abi::Notices))) abi::Notices;
  }

  ~CudaStream() override {
    if (!running_.empty()) shared_.memory.becameIdle();
    if (gridBarrier_ != 0) shared_.memory.release(gridBarrier_);
    shared_.memory.whenIdle([stream = stream_, page = notices_](const Context& cuda) {
      cuda->destroyStream(stream);
      cuda->freeHost(page);
    });
  }
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;

  std::optional<Fault> start(const Launch& launch, const Later& later) override {
    std::shared_ptr<Kernel> kernel;
    try {
      kernel = static_cast<CudaModule&>(*launch.module).findKernel(launch.descriptorAddress);
      if (!kernel) fail("a launch names {:#x}, which is no kernel", launch.descriptorAddress);
      if (auto fault = checkIsa(launch, shared_.translator, *kernel->code, kernel->source)) return fault;
      if (!kernel->hasStarted) {
        kernel->isForeseen = true;
        later([this](const Launch& next) { prepareAhead(next); });
      }
      start(launch, kernel);
      kernel->hasStarted = true;
      return std::nullopt;
    } catch (const Error& error) {
      // After one kernel's fault every call fails.
      if (auto earlier = poll()) return earlier;
      return Fault{FaultKind::Internal,
                   fmt::format("gfxrun: cannot run {}: {}", kernel ? shownName(*kernel) : "a kernel", error.what())};
    }
  }

  [[nodiscard]] bool isIdle() const override { return running_.empty(); }
  [[nodiscard]] bool takesMore() const override { return !Reports::instance().timesLaunches(); }

  std::optional<Fault> poll() override {
    if (running_.empty()) return std::nullopt;
    const Result result = Context()->queryStream(stream_);
    const uint32_t started = std::atomic_ref(notices_->started).load();
    while (running_.size() > 1 && static_cast<int32_t>(started - running_.front().serial) > 0) running_.pop_front();
    if (result == Result::NotReady) return std::nullopt;

    std::optional<Fault> fault;
    if (result != Result::Success && result != Result::Deinitialized) fault = explainFailure(result);
    const Running& last = running_.back();
    Reports::instance().addLaunch(last.kernel->name(), "cuda", last.start, Clock::now(), 0, last.groups);
    running_.clear();
    shared_.memory.becameIdle();
    return fault;
  }

 private:
  struct Running {
    std::shared_ptr<Kernel> kernel;
    uint32_t serial;
    uint64_t groups;
    Clock::time_point start;
    cuda::Courier::Shift shift;
  };

  /// As far as their memory reaches. HIP puts them on the card for some targets.
  std::span<const std::byte> argumentsOf(const Launch& launch) {
    constexpr uint64_t kMostArguments = 32 << 10;
    const std::optional<Region> region = shared_.host.memory->find(launch.kernargAddress);
    if (!region) return {};
    const uint64_t size = std::min(region->mappedBase + region->mappedSize - launch.kernargAddress, kMostArguments);
    if (!shared_.memory.holds(launch.kernargAddress))
      return {reinterpret_cast<const std::byte*>(launch.kernargAddress), size};
    fetched_.resize(size);
    shared_.memory.copy(reinterpret_cast<uint64_t>(fetched_.data()), launch.kernargAddress, size);
    return fetched_;
  }

  /// A program's first launches are mostly of new kernels, and each takes a core for up to a minute.
  void prepareAhead(const Launch& launch) {
    auto kernel = static_cast<CudaModule&>(*launch.module).findKernel(launch.descriptorAddress);
    if (!kernel || kernel->isForeseen.exchange(true)) return;
    const std::span<const std::byte> arguments = argumentsOf(launch);
    startThread("gfxrun-compiler", [&cores = shared_.idleCores, kernel, launch,
                                    copied = std::vector(arguments.begin(), arguments.end())] {
      cores.acquire();
      try {
        kernel->prepare(Context(), launch, copied);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the launch itself meets it again, and reports it.
      }
      cores.release();
    });
  }

  void start(const Launch& launch, const std::shared_ptr<Kernel>& kernel) {
    const Context cuda;
    const std::span<const std::byte> arguments = argumentsOf(launch);
    const Kernel::Ready ready = kernel->prepare(cuda, launch, arguments);
    if (ready.kernargBytes != 0 && arguments.empty()) {
      fail("its arguments at {:#x} are not in memory that the GPU can read", launch.kernargAddress);
    }
    if (launch.cooperative && gridBarrier_ == 0) gridBarrier_ = shared_.memory.allocate(sizeof(uint64_t));
    abi::PtxParameters fixed{
        .wideInputs = {launch.descriptorAddress - kernel->source.descriptorAddress, launch.kernargAddress,
                       launch.packetAddress, launch.queueAddress, launch.dispatchId},
        .notices = reinterpret_cast<uint64_t>(notices_),
        .gridBarrier = gridBarrier_,
        .mailbox = shared_.courier->mailbox(),
        .mailboxLock = shared_.courier->mailboxLock(),
        .hostMemory = shared_.memory.hostAllocations(),
        .gridSize = launch.gridSize,
        .groupSize = launch.groupSize,
        .reciprocals = {abi::reciprocalOf(launch.groupSize[0]), abi::reciprocalOf(launch.groupSize[1])},
        .ldsSize = launch.ldsSize,
        .scratchSize = launch.scratchSize,
        .serial = ++serial_};
    if (launch.packetAddress != 0)
      std::memcpy(&fixed.packet, reinterpret_cast<const void*>(launch.packetAddress), sizeof fixed.packet);
    parameters_.assign(sizeof fixed + ready.kernargBytes, {});
    std::copy_n(arguments.begin(), std::min<size_t>(arguments.size(), ready.kernargBytes),
                parameters_.data() + sizeof fixed);

    std::array<uint64_t, 3> groups{};
    for (unsigned d = 0; d < 3; ++d)
      groups[d] = (uint64_t{launch.gridSize[d]} + launch.groupSize[d] - 1) / launch.groupSize[d];
    shared_.memory.beforeLaunch(running_.empty());
    running_.push_back({kernel, serial_, groups[0] * groups[1] * groups[2], Clock::now(),
                        ready.callsHost ? shared_.courier->attend() : nullptr});
    const auto blocks = [&](unsigned d) {
      return std::min<uint64_t>(groups[d] - fixed.firstGroup[d], cuda::kMostBlocks[d]);
    };
    for (unsigned carried = 0; carried < 3;) {
      std::memcpy(parameters_.data(), &fixed, sizeof fixed);
      void* parameter = parameters_.data();
      const unsigned shared = launch.ldsSize != 0 ? launch.ldsSize + cuda::kLdsSlack : 0;
      const Result result = launch.cooperative
                                ? cuda->launchTogether(ready.function, blocks(0), blocks(1), blocks(2), ready.threads,
                                                       1, 1, shared, stream_, &parameter)
                                : cuda->launch(ready.function, blocks(0), blocks(1), blocks(2), ready.threads, 1, 1,
                                               shared, stream_, &parameter, nullptr);
      if (result == Result::CooperativeLaunchTooLarge) {
        fail(
            "its {} groups must all run at once, and the NVIDIA card holds fewer. Programs size such a launch by the "
            "number of compute units, so give the virtual GPU fewer with `,cus=N`, or use a CPU engine",
            running_.back().groups);
      }
      cuda->check(result, "launch it");
      for (carried = 0; carried < 3; fixed.firstGroup[carried++] = 0) {
        fixed.firstGroup[carried] += blocks(carried);
        if (fixed.firstGroup[carried] < groups[carried]) break;
      }
    }
  }

  Fault explainFailure(Result result) {
    const Kernel& kernel = *running_.front().kernel;
    if (const abi::Notices::Trap trap = notices_->trap; trap.happened != 0) {
      const auto trapped = std::ranges::find(running_, trap.serial, &Running::serial);
      const Kernel& culprit = trapped != running_.end() ? *trapped->kernel : kernel;
      return explain({.trap = static_cast<ir::TrapKind>(trap.kind), .pc = trap.pc, .knowsWorkItem = false},
                     describePlace(shared_.translator, *culprit.code, culprit.source, trap.pc), culprit.source,
                     *shared_.host.memory);
    }
    const bool isAccess = result == Result::IllegalAddress || result == Result::MisalignedAddress ||
                          result == Result::InvalidAddressSpace || result == Result::HardwareStackError;
    std::string message =
        fmt::format("gfxrun: {} in kernel {}\n  The NVIDIA card reports {}, and not where.\n",
                    isAccess ? "memory access fault" : "failure", shownName(kernel), Context()->nameOf(result));
    // A kernel may fault before its notice that it began has left the card.
    if (running_.size() > 1 && running_[1].kernel.get() != &kernel) {
      message += fmt::format("  It may also have been the next kernel, {}.\n", shownName(*running_[1].kernel));
    }
    return {
        isAccess ? FaultKind::Memory : FaultKind::Internal,
        message + "  `gfxrun check` runs the program on the CPU and finds the first bad access, exact to the byte."};
  }

  cuda::Shared& shared_;
  cuda::Handle stream_ = nullptr;
  abi::Notices* notices_ = nullptr;
  uint64_t gridBarrier_ = 0;
  uint32_t serial_ = 0;
  std::deque<Running> running_;  ///< From the last launch that is known to have begun.
  std::vector<std::byte> parameters_;
  std::vector<std::byte> fetched_;
};

class CudaEngine final : public Engine {
 public:
  CudaEngine(Host host, const Settings& settings)
      : shared_{std::move(host), settings.leftOut, {}, {}, {}, std::counting_semaphore(settings.threads)} {
    shared_.courier = std::make_shared<cuda::Courier>(shared_.memory, shared_.host.interrupt);
  }

  std::shared_ptr<Module> loadModule(std::span<const std::byte> elf, uint64_t loadAddress) override {
    return std::make_shared<CudaModule>(shared_, elf, loadAddress);
  }

  std::optional<Fault> run(const Launch& launch) override {
    CudaStream stream(shared_);
    std::optional<Fault> fault = stream.start(launch, [](const auto& /*visit*/) {});
    for (; !fault && !stream.isIdle(); std::this_thread::yield()) fault = stream.poll();
    return fault;
  }

  std::unique_ptr<Stream> openStream() override { return std::make_unique<CudaStream>(shared_); }
  CardMemory* cardMemory() override { return &shared_.memory; }

 private:
  cuda::Shared shared_;
};

}  // namespace

std::unique_ptr<Engine> makeCudaEngine(Host host, const Settings& settings) {
  return std::make_unique<CudaEngine>(std::move(host), settings);
}

}  // namespace gfxrun::engine
