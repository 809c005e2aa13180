#include "engine/cpu/cpu_engine.h"

#include <cstring>

#include "engine/client/observed_kernel.h"
#include "engine/client/variants.h"
#include "engine/cpu/runtime/observed_launch.h"
#include "engine/cpu/schedule/modules.h"
#include "engine/cpu/schedule/thread_pool.h"
#include "engine/cpu/schedule/tiers.h"
#include "support/text.h"

namespace gfxrun::engine {
namespace {

/// Kernels load their arguments in blocks, which may reach a little past the last one.
constexpr size_t kKernargOverread = 64;

/// As much of the arguments as is mapped, then zeros.
void copyArguments(Dispatch& dispatch, size_t size) {
  const uint64_t address = dispatch.launch.kernargAddress;
  dispatch.kernargs.resize(size);
  const std::optional<Region> region = dispatch.host.memory->find(address);
  if (!region) return;
  std::memcpy(dispatch.kernargs.data(), reinterpret_cast<const void*>(address),
              std::min(size, region->mappedBase + region->mappedSize - address));
}

ir::Variant variantOf(const Dispatch& dispatch, const binary::Kernel& kernel) {
  const Launch& launch = dispatch.launch;
  if (!dispatch.groupsAreWhole) return {};
  ir::Variant variant;
  for (unsigned dimension = 0; dimension < 3; ++dimension) variant.groupSize[dimension] = launch.groupSize[dimension];
  // Dynamic LDS is left out, so that its size makes no new variant.
  variant.leastLdsSize = std::min(launch.ldsSize, kernel.descriptor.ldsSize);
  // Whatever lies there, the variant claims only what these very arguments say.
  if (const auto offset = groupSizeArgumentOf(kernel.descriptor);
      offset && *offset < dispatch.kernargs.size() &&
      std::memcmp(&dispatch.kernargs[*offset], variant.groupSize.data(), sizeof variant.groupSize) == 0) {
    variant.groupSizeArgument = *offset;
  }
  return variant;
}

class CpuEngine : public Engine {
 public:
  CpuEngine(Host host, const Settings& settings)
      : host_(std::move(host)), tiers_(std::make_shared<Tiers>(settings)), pool_(settings.threads) {}

  std::shared_ptr<Module> loadModule(std::span<const std::byte> elf, uint64_t loadAddress) override {
    return modules_.load(elf, loadAddress);
  }

  std::optional<Fault> run(const Launch& launch) override {
    auto& module = static_cast<CpuModule&>(*launch.module);
    std::shared_ptr<KernelForms> forms;
    try {
      forms = module.kernelAt(launch.descriptorAddress);
      if (auto fault = checkIsa(launch, tiers_->translator(), *forms->code, forms->kernel, shown(*forms))) return fault;
      return run(launch, forms, module);
    } catch (const Error& error) {
      if (forms) {
        observe::emit(&observe::Observer::faulted,
                      observe::Fault{.id = {launch.queueAddress, launch.dispatchId},
                                     .kernel = shown(*forms),
                                     .pc = static_cast<uint32_t>(forms->kernel.entryAddress),
                                     .message = fmt::format(
                                         "gfxrun could not run the launch, so it was not checked: {}", error.what())});
      }
      const std::string name = forms ? terminalSafe(demangle(forms->kernel.name)) : "a kernel";
      return Fault{FaultKind::Internal, fmt::format("gfxrun: cannot run {}: {}", name, error.what())};
    }
  }

 private:
  /// Null if nothing observes.
  [[nodiscard]] std::shared_ptr<const observe::Kernel> shown(const KernelForms& forms) const {
    if (!observe::isObserved()) return nullptr;
    return std::make_shared<ObservedKernel>(std::shared_ptr<TranslatorClient>(tiers_, &tiers_->translator()),
                                            forms.code, forms.kernel);
  }

  std::optional<Fault> run(const Launch& launch, const std::shared_ptr<KernelForms>& forms, CpuModule& module) {
    const binary::Kernel& kernel = forms->kernel;
    Dispatch dispatch(launch, host_);
    dispatch.codeBase = module.loadAddress();
    copyArguments(dispatch, std::min<size_t>(kernel.descriptor.kernargSize, UINT16_MAX) + kKernargOverread);
    const ir::Variant variant = variantOf(dispatch, kernel);
    KernelForms::Specialised& specialised = tiers_->prepare(*forms, variant);
    if (&module == launch.module && specialised.current.load()->traits.jumpsBlindly) {
      if (const auto others = modules_.calledThrough(
              std::span(dispatch.kernargs).first(std::min<size_t>(kernel.descriptor.kernargSize, UINT16_MAX)), module);
          !others.empty()) {
        const std::shared_ptr<CpuModule> joined = module.joinedWith(others);
        return run(launch, joined->kernelAt(launch.descriptorAddress), *joined);
      }
    }
    // Compiled code reads no argument that the interpreted form does not, but for the rest of a block.
    const size_t reach = specialised.current.load()->traits.kernargBytes;
    if (reach > dispatch.kernargs.size()) copyArguments(dispatch, reach + kKernargOverread);
    if (reach != 0 && !host_.memory->find(launch.kernargAddress))
      fail("its arguments at {:#x} are not in memory that the GPU can read", launch.kernargAddress);
    dispatch.executable = &specialised.current;
    dispatch.takesTurns = specialised.current.load()->traits.takesTurns;
    // The time goes to the function that was last called apart, if there is one.
    std::atomic<uint64_t> lastCalled = 0;
    dispatch.onInterpreted = [&](double seconds) {
      if (lastCalled == 0) return tiers_->addInterpretedTime(forms, variant, specialised, seconds);
      const std::shared_ptr<KernelForms> callee = forms->calleeAt(lastCalled);
      tiers_->addInterpretedTime(callee, {}, tiers_->prepare(*callee, {}), seconds);
    };
    dispatch.functionAt = [&](uint64_t address) -> const Executable* {
      const std::shared_ptr<KernelForms> callee = forms->calleeAt(address);
      if (!callee) return nullptr;
      const Executable* function = tiers_->prepare(*callee, {}).current;
      lastCalled = address;
      return function;
    };

    const Clock::time_point start = Clock::now();
    std::optional<ObservedLaunch> observed;
    if (observe::isObserved()) observed.emplace(dispatch, shown(*forms));
    const auto groups = static_cast<double>(dispatch.groupCount);
    const bool looksShort = std::chrono::duration<double>(specialised.secondsForGroup * groups) < kShortLaunch;
    pool_.run(dispatch, looksShort);
    observed.reset();
    const Clock::time_point end = Clock::now();
    specialised.secondsForGroup.store(dispatch.busyNanoseconds * 1e-9 / groups, std::memory_order_relaxed);
    Reports::instance().addLaunch(forms->name(), dispatch.compiledGroups != 0 ? "jit" : "interpret", start, end,
                                  dispatch.interpretedGroups, dispatch.compiledGroups);
    if (!dispatch.failure.empty()) throw Error(dispatch.failure);
    if (!dispatch.fault) return std::nullopt;
    observe::emit(&observe::Observer::faulted,
                  observe::Fault{.id = {launch.queueAddress, launch.dispatchId},
                                 .kernel = shown(*forms),
                                 .pc = dispatch.fault->pc,
                                 .message = fmt::format("the launch ended early: {}", nameOf(*dispatch.fault))});
    return explain(*dispatch.fault, describePlace(tiers_->translator(), *forms->code, kernel, dispatch.fault->pc),
                   kernel, *host_.memory);
  }

  Host host_;
  Modules modules_;
  std::shared_ptr<Tiers> tiers_;
  ThreadPool pool_;
};

}  // namespace

std::unique_ptr<Engine> makeCpuEngine(Host host, const Settings& settings) {
  return std::make_unique<CpuEngine>(std::move(host), settings);
}

}  // namespace gfxrun::engine
