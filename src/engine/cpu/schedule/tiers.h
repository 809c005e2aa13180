#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/cpu/schedule/dispatch.h"
#include "engine/reports.h"
#include "engine/settings.h"

namespace gfxrun::engine {

/// A kernel of a loaded module, and the forms that it has been given so far.
struct KernelForms {
  /// The kernel as it runs launches of one variant.
  struct Specialised {
    std::atomic<const Executable*> current = nullptr;
    std::unique_ptr<Executable> compiled;
    std::unique_ptr<Executable> standIn;      ///< Slower host code that the cache happened to hold.
    std::atomic<double> secondsForGroup = 1;  ///< Of one thread, in the last launch.
    std::atomic<double> interpretedSeconds = 0;
    double secondsInEarlierRuns = 0;  ///< Interpreted, too.
    std::atomic<bool> queued = false;
  };

  [[nodiscard]] KernelName name() const { return {kernel.name, code->object().targetId().processor}; }
  /// Of the kernel, or of the function.
  [[nodiscard]] std::string_view symbol() const { return function != nullptr ? function->name : kernel.name; }
  /// The forms of a function that this kernel calls apart; null if none starts at the address.
  std::shared_ptr<KernelForms> calleeAt(uint64_t address);

  const std::shared_ptr<const ObjectCode> code;
  const binary::Kernel& kernel;
  const binary::Function* function = nullptr;  ///< If set, these are the forms of this callee of the kernel.
  std::mutex mutex{};
  std::unique_ptr<Executable> interpreted{};
  double secondsUntilHot = 0;
  std::map<ir::Variant, Specialised> variants{};
  std::map<uint64_t, std::shared_ptr<KernelForms>> callees{};
};

/// Decides which form of a kernel runs, and compiles hot kernels in the background.
class Tiers : public std::enable_shared_from_this<Tiers> {
 public:
  explicit Tiers(const Settings& settings);

  TranslatorClient& translator() { return translator_; }

  /// Throws Error if the kernel can be given no form.
  KernelForms::Specialised& prepare(KernelForms& forms, ir::Variant variant);
  void addInterpretedTime(const std::shared_ptr<KernelForms>& forms, ir::Variant variant,
                          KernelForms::Specialised& specialised, double seconds);

 private:
  struct Waiting {
    std::shared_ptr<KernelForms> forms;
    ir::Variant variant;
    KernelForms::Specialised* specialised;
  };

  [[nodiscard]] abi::Request requestFor(const KernelForms& forms, abi::RequestKind kind, ir::Variant variant) const;
  std::string translate(const KernelForms& forms, abi::RequestKind kind, ir::Variant variant);
  bool useStandIn(KernelForms& forms, KernelForms::Specialised& specialised, const abi::Request& wanted);
  void useInterpreter(KernelForms& forms);
  bool isWorthWaitingFor(const KernelForms& forms, const KernelForms::Specialised& specialised);
  void compileWaiting();

  Settings settings_;
  TranslatorClient translator_;
  std::mutex mutex_;
  std::vector<Waiting> waiting_;
  unsigned compilers_ = 0;
  double unnoticedSeconds_ = 0.25;  ///< How much longer this process may wait for compilers without having earned it.
};

}  // namespace gfxrun::engine
