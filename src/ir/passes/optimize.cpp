#include "ir/passes/passes.h"

namespace gfxrun::ir {
namespace {

/// Joining one pair of phis can expose the next, but seldom for long.
constexpr unsigned kMostJoinRounds = 4;

void joinAllWidePhis(Function& function) {
  for (unsigned round = 0; round < kMostJoinRounds && joinWidePhis(function); ++round) simplify(function);
}

}  // namespace

void optimize(Function& function) {
  simplify(function);
  if (function.waveSize() == 64) joinAllWidePhis(function);
  for (unsigned round = 0; round < 2 && convertMaskPhis(function); ++round) simplify(function);
  simplifyMasks(function);
  simplify(function);
  dropInactiveLanes(function);
  simplify(function);
  joinAllWidePhis(function);
}

}  // namespace gfxrun::ir
