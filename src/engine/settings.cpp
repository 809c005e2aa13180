#include "engine/settings.h"

#include <algorithm>
#include <initializer_list>

#include "support/environment.h"
#include "support/error.h"
#include "support/text.h"
#include "support/usable_cores.h"

namespace gfxrun::engine {
namespace {

/// The position of the variable's value among `names`.
unsigned choice(const char* variable, std::initializer_list<std::string_view> names, std::string_view fallback) {
  const std::string value = variableOr(variable, fallback);
  const auto* found = std::ranges::find(names, value);
  if (found == names.end()) fail("{} cannot be '{}'", variable, terminalSafe(value));
  return found - names.begin();
}

abi::HostIsa bestIsa() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("x86-64-v3")) return abi::HostIsa::Sse2;
  if (!__builtin_cpu_supports("x86-64-v4")) return abi::HostIsa::Avx2;
  return __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vbmi") ? abi::HostIsa::Avx512Vnni
                                                                                      : abi::HostIsa::Avx512;
}

unsigned threadCount() {
  constexpr uint64_t kMostThreads = 1024;
  const std::string text = variableOr("GFXRUN_THREADS");
  if (text.empty()) return usableCores();
  const uint64_t count = parseUnsigned(text).value_or(0);
  if (count == 0 || count > kMostThreads) fail("GFXRUN_THREADS must be a number from 1 to {}", kMostThreads);
  return count;
}

ir::PassSet passesLeftOut() {
  if (choice("GFXRUN_PASSES", {"all", "none"}, "all") == 1) return ir::PassSet::all();
  ir::PassSet passes;
  const std::string names = variableOr("GFXRUN_WITHOUT_PASS", "none");
  if (names == "none") return passes;
  for (const std::string_view name : splitText(names, ',')) {
    const auto* found = std::ranges::find(ir::kOptionalPassNames, name);
    if (found == ir::kOptionalPassNames.end()) fail("GFXRUN_WITHOUT_PASS cannot be '{}'", terminalSafe(name));
    passes.add(static_cast<ir::OptionalPass>(found - ir::kOptionalPassNames.begin()));
  }
  return passes;
}

uint32_t forcedPieceSize() {
  const std::optional<uint64_t> size = parseUnsigned(variableOr("GFXRUN_PIECE_SIZE", "0"));
  if (!size || *size > UINT32_MAX) fail("GFXRUN_PIECE_SIZE must be a number of instructions");
  return *size;
}

}  // namespace

Settings::Settings()
    : kind(static_cast<EngineKind>(choice("GFXRUN_ENGINE", {"auto", "interpret", "jit", "cuda"}, "auto"))),
      threads(threadCount()),
      isa(std::min(bestIsa(),
                   static_cast<abi::HostIsa>(choice("GFXRUN_HOST_ISA", {"sse2", "avx2", "avx512", "best"}, "best")))),
      leftOut(passesLeftOut()),
      pieceSize(forcedPieceSize()) {}

}  // namespace gfxrun::engine
