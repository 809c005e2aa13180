#pragma once

#include <functional>
#include <vector>

#include "ir/core/function.h"

namespace gfxrun::translator::lanes {

/// The loops in which a wave's threads part, and each branches by its own lanes as in the target's own code. That
/// spares a vote at each branch, and LLVM can then fold most of the masks away, since a thread that gets somewhere is
/// known to be active there.
struct Partings {
  /// By block: some threads may be elsewhere meanwhile, so nothing in it may wait for them.
  std::vector<bool> isApart;
  /// By block: if it ends by testing a mask, each thread tests only its own lanes.
  std::vector<bool> branchesAlone;
};

/// `needsAllThreads` names the instructions that do, beside those that look across lanes.
Partings findPartings(const ir::Function& original, unsigned slots,
                      const std::function<bool(ir::Value)>& needsAllThreads);

}  // namespace gfxrun::translator::lanes
