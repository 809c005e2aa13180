#include "engine/cpu/schedule/tiers.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <future>

#include "engine/cpu/interpret/interpreter.h"
#include "engine/cpu/runtime/host_code.h"
#include "observe/observer.h"
#include "support/error.h"
#include "support/text.h"
#include "support/threads.h"

namespace gfxrun::engine {
namespace {

/// Compiling a kernel takes about this many times as long as the interpreting that makes it hot. It starts so early
/// because it goes on in the background, and later runs gain too.
constexpr double kCompilingOverHot = 6;

double secondsUntilHot(const ir::Function& function) {
  return 0.01 + 1e-6 * function.waveSize() * static_cast<double>(function.insts.size());
}

double secondsUntilHot(std::string_view hostCode) { return 0.1 + 4e-6 * static_cast<double>(hostCode.size()); }

bool wasHalfHot(const KernelForms& forms, const KernelForms::Specialised& specialised) {
  return specialised.secondsInEarlierRuns >= forms.secondsUntilHot / 2;
}

void install(const KernelForms& forms, KernelForms::Specialised& specialised, std::string_view hostCode) {
  specialised.compiled = loadHostCode(hostCode, forms.symbol());
  specialised.compiled->isStandIn = false;
  specialised.current = specialised.compiled.get();
}

void sayNotCompiled(const KernelForms& forms, const Error& error) {
  fmt::print(stderr, "gfxrun: {} stays in the interpreter: {}\n", terminalSafe(demangle(forms.symbol())), error.what());
}

/// Runs `work`, and tells a terminal about it if it takes long.
template <typename Work>
std::string withProgress(std::string_view symbol, Work work) {
  if (isatty(STDERR_FILENO) == 0) return work();
  constexpr size_t kLongestName = 50;
  const PosixSignalsBlocked blocked;
  std::future<std::string> result = std::async(std::launch::async, work);
  unsigned seconds = 0;
  while (result.wait_for(std::chrono::seconds(1)) != std::future_status::ready) {
    fmt::print(stderr, "\r\033[Kgfxrun: compiling {} ({} s)", terminalSafe(demangle(symbol).substr(0, kLongestName)),
               ++seconds);
  }
  if (seconds != 0) fmt::print(stderr, "\r\033[K");
  return result.get();
}

}  // namespace

std::shared_ptr<KernelForms> KernelForms::calleeAt(uint64_t address) {
  const binary::Function* callee = code->object().functionContaining(address);
  if (callee == nullptr || callee->address != address) return nullptr;
  const std::lock_guard lock(mutex);
  std::shared_ptr<KernelForms>& forms = callees[address];
  if (!forms) forms = std::make_shared<KernelForms>(code, kernel, callee);
  return forms;
}

Tiers::Tiers(const Settings& settings) : settings_(settings) {
  if (settings.isa != abi::HostIsa::Sse2) return;
  if (settings.kind == EngineKind::Jit) fail("--engine jit needs a processor with AVX2; this one can only interpret");
  settings_.kind = EngineKind::Interpret;
}

abi::Request Tiers::requestFor(const KernelForms& forms, abi::RequestKind kind, ir::Variant variant) const {
  observe::Events events;
  for (const observe::Observer* observer : observe::observers())
    events |= observer->eventsFor(forms.code->object(), forms.kernel);
  return {.address = forms.kernel.descriptorAddress,
          .variant = variant,
          .kind = kind,
          .isa = settings_.isa,
          .events = events,
          .leftOut = settings_.leftOut,
          .options = forms.function != nullptr ? static_cast<uint32_t>(forms.function->address) : 0,
          .pieceSize = kind == abi::RequestKind::HostCode ? settings_.pieceSize : 0};
}

std::string Tiers::translate(const KernelForms& forms, abi::RequestKind kind, ir::Variant variant) {
  const Clock::time_point start = Clock::now();
  std::string made = translator_.get(*forms.code, requestFor(forms, kind, variant));
  Reports::instance().addTranslation(forms.name(), kind == abi::RequestKind::Ir ? "lift" : "compile", start,
                                     Clock::now());
  return made;
}

/// The cache may hold code for any launch, from `gfxrun warm`, or code that a host with fewer instructions made.
bool Tiers::useStandIn(KernelForms& forms, KernelForms::Specialised& specialised, const abi::Request& wanted) {
  using enum abi::HostIsa;
  abi::Request request = wanted;
  for (const ir::Variant variant : {wanted.variant, ir::Variant{}}) {
    for (const abi::HostIsa isa : {Avx512Vnni, Avx512, Avx2}) {
      request.variant = variant;
      request.isa = isa;
      const auto code =
          isa <= wanted.isa && request != wanted ? translator_.cached(*forms.code, request) : std::nullopt;
      if (!code) continue;
      specialised.standIn = loadHostCode(*code, forms.kernel.name);
      if (forms.secondsUntilHot == 0) forms.secondsUntilHot = secondsUntilHot(*code);
      specialised.current = specialised.standIn.get();
      return true;
    }
  }
  return false;
}

/// Runs that always end before the compiler does would interpret for ever. So one of them waits, but only once they
/// have lost more time than that takes, or if nobody would notice.
bool Tiers::isWorthWaitingFor(const KernelForms& forms, const KernelForms::Specialised& specialised) {
  if (settings_.kind != EngineKind::Auto || !wasHalfHot(forms, specialised)) return false;
  const double unearned = std::max(kCompilingOverHot * forms.secondsUntilHot - specialised.secondsInEarlierRuns, 0.0);
  const std::lock_guard lock(mutex_);
  if (unearned > unnoticedSeconds_) return false;
  unnoticedSeconds_ -= unearned;
  return true;
}

KernelForms::Specialised& Tiers::prepare(KernelForms& forms, ir::Variant variant) {
  const std::lock_guard lock(forms.mutex);
  KernelForms::Specialised& specialised = forms.variants[variant];
  if (specialised.current != nullptr) return specialised;
  if (forms.function == nullptr) Reports::instance().addGroupSize(forms.name(), variant.groupSize);
  const abi::Request request = requestFor(forms, abi::RequestKind::HostCode, variant);
  if (settings_.kind == EngineKind::Auto) {
    if (const auto known = translator_.cached(*forms.code, request)) {
      install(forms, specialised, *known);
      return specialised;
    }
    if (useStandIn(forms, specialised, request)) return specialised;
    useInterpreter(forms);
    specialised.secondsInEarlierRuns = translator_.secondsWithout(*forms.code, request);
  }
  if (settings_.kind == EngineKind::Jit || isWorthWaitingFor(forms, specialised)) {
    try {
      install(forms, specialised,
              withProgress(forms.kernel.name, [&] { return translate(forms, abi::RequestKind::HostCode, variant); }));
      return specialised;
    } catch (const Error& error) {
      sayNotCompiled(forms, error);
      specialised.queued = true;
    }
  }
  useInterpreter(forms);
  specialised.current = forms.interpreted.get();
  return specialised;
}

void Tiers::useInterpreter(KernelForms& forms) {
  if (forms.interpreted) return;
  const ir::Function function = ir::deserialize(translate(forms, abi::RequestKind::Ir, {}));
  forms.interpreted = makeInterpreted(function, settings_.isa);
  if (forms.secondsUntilHot == 0) forms.secondsUntilHot = secondsUntilHot(function);
}

void Tiers::addInterpretedTime(const std::shared_ptr<KernelForms>& forms, ir::Variant variant,
                               KernelForms::Specialised& specialised, double seconds) {
  if (settings_.kind != EngineKind::Auto || !specialised.current.load()->isStandIn) return;
  const double total = specialised.secondsInEarlierRuns + (specialised.interpretedSeconds += seconds);
  // The steps are short enough that a large kernel's time adds up over runs that each spend little on it.
  constexpr double kLongestStep = 0.05;
  const auto stepOf = [&, hot = forms->secondsUntilHot](double time) {
    return std::floor(std::min(time, (1 + kCompilingOverHot) * hot) / std::min(hot / 2, kLongestStep));
  };
  if (stepOf(total) > stepOf(total - seconds))
    translator_.noteSecondsWithout(*forms->code, requestFor(*forms, abi::RequestKind::HostCode, variant), total);
  const bool isHot = total >= forms->secondsUntilHot || wasHalfHot(*forms, specialised);
  if (!isHot || specialised.queued.exchange(true)) return;
  const std::lock_guard lock(mutex_);
  waiting_.push_back({forms, variant, &specialised});
  constexpr unsigned kMostCompilers = 4;
  if (compilers_ >= std::clamp(settings_.threads / 2, 1U, kMostCompilers)) return;
  ++compilers_;
  startThread("gfxrun-compiler", [self = shared_from_this()] { self->compileWaiting(); });
}

void Tiers::compileWaiting() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    const auto hottest = std::ranges::max_element(waiting_, {}, [](const Waiting& one) {
      return (one.specialised->secondsInEarlierRuns + one.specialised->interpretedSeconds) / one.forms->secondsUntilHot;
    });
    const Waiting chosen = std::move(*hottest);
    waiting_.erase(hottest);
    lock.unlock();
    try {
      install(*chosen.forms, *chosen.specialised, translate(*chosen.forms, abi::RequestKind::HostCode, chosen.variant));
    } catch (const Error& error) {
      sayNotCompiled(*chosen.forms, error);
    }
    lock.lock();
  }
  --compilers_;
}

}  // namespace gfxrun::engine
