#include "ir/pipeline/pipeline.h"

#include <optional>

#include "ir/passes/passes.h"

namespace gfxrun::ir {
namespace {

using enum OptionalPass;
using Options = PipelineOptions;

constexpr unsigned bitOf(Backend backend) { return 1U << static_cast<unsigned>(backend); }
constexpr unsigned kHostCode = bitOf(Backend::HostCode);
constexpr unsigned kPtx = bitOf(Backend::Ptx);
constexpr unsigned kCpu = bitOf(Backend::Interpreter) | kHostCode;
constexpr unsigned kCompiled = kHostCode | kPtx;
constexpr unsigned kAll = kCpu | kPtx;

constexpr std::optional<OptionalPass> kRequired;

struct Step {
  unsigned backends;
  std::optional<OptionalPass> name;  ///< By which it can be left out.
  void (*run)(Function&, const Options&);
};

template <void (*Pass)(Function&)>
void once(Function& function, const Options& /*options*/) {
  Pass(function);
}

/// Converting one phi can expose the next, once the conversions have been folded away, but seldom for long.
template <bool (*Pass)(Function&), unsigned MostRounds>
void repeated(Function& function, const Options& options) {
  for (unsigned round = 0; round < MostRounds && Pass(function) && !options.leftOut.has(Simplify); ++round)
    simplify(function);
}

void assumeFullWaves(Function& function, const Options& options) {
  if (!options.wavesAreFull) return;
  const Value live = function.input(Input::LiveLanes);
  const Value all = function.constant(Type::B64, ~uint64_t{0});
  function.forEachUse([&](Value& used) { used = used == live ? all : used; });
}

void specializeForVariant(Function& function, const Options& options) {
  if (options.variant == Variant{}) return;
  specialize(function, options.variant);
  if (!options.leftOut.has(Simplify)) simplify(function);
}

/// A tool may want to see the accesses.
void promoteUnlessWatched(Function& function, const Options& options) {
  if (!options.instrument) repeated<promoteScratch, 1>(function, options);
}

/// In wave64 a mask lies in two registers, so its halves must be joined before it can be seen as a mask.
void joinHalvesOfMasks(Function& function, const Options& options) {
  if (function.waveSize() == 64) repeated<joinWidePhis, 4>(function, options);
}

void instrument(Function& function, const Options& options) {
  if (!options.instrument) return;
  options.instrument(function);
  inferUniformity(function);
}

void expandForBackend(Function& function, const Options& options) { expandComposites(function, options.isNative); }

void chainForBackend(Function& function, const Options& options) {
  chainMatrixProducts(function, options.wantsProduct);
}

// clang-format off
constexpr auto kSteps = std::to_array<Step>({
    {kAll,      kRequired,           assumeFullWaves},
    {kAll,      Simplify,            once<simplify>},  // This finds the loads of arguments that a variant fixes.
    {kHostCode, Specialize,          specializeForVariant},
    {kPtx,      FoldPhiCycles,       once<foldPhiCycles>},
    {kPtx,      Simplify,            once<simplify>},

    // Puts back together what the guest's registers, its spills and its EXEC mask took apart.
    {kAll,      PromoteScratch,      promoteUnlessWatched},
    {kAll,      JoinWidePhis,        joinHalvesOfMasks},
    {kAll,      ConvertMaskPhis,     repeated<convertMaskPhis, 2>},
    {kAll,      SimplifyMasks,       once<simplifyMasks>},
    {kAll,      Simplify,            once<simplify>},
    {kAll,      DropInactiveLanes,   once<dropInactiveLanes>},
    {kAll,      Simplify,            once<simplify>},
    {kAll,      JoinWidePhis,        repeated<joinWidePhis, 4>},
    {kAll,      kRequired,           once<inferUniformity>},

    {kAll,      kRequired,           instrument},

    // Lowers the function for its back end.
    {kCpu,      kRequired,           once<canonicalizeNans>},
    {kAll,      kRequired,           expandForBackend},
    {kCompiled, ChainMatrixProducts, chainForBackend},
    {kHostCode, FindLaneShapes,      once<findLaneShapes>},
    {kHostCode, FindLaneShapes,      once<dropIdleInductions>},
    {kHostCode, FindLaneShapes,      once<joinLdsRows>},

    // Says where a wave gives way to others.
    {kCpu,      kRequired,           once<orderFloatSums>},
    {kCpu,      kRequired,           once<placeCatchUps>},
    {kAll,      kRequired,           once<placeYields>},
    {kCpu,      kRequired,           once<markSpinLoops>},

    {kAll,      kRequired,           once<compact>},
});
// clang-format on

}  // namespace

void runPipeline(Function& function, const PipelineOptions& options) {
  for (const Step& step : kSteps) {
    if ((step.backends & bitOf(options.backend)) != 0 && !(step.name && options.leftOut.has(*step.name)))
      step.run(function, options);
  }
  verify(function);
}

}  // namespace gfxrun::ir
