#pragma once

#include <optional>
#include <set>

#include "ir/analysis/demanded_lanes.h"

namespace gfxrun::ir {

/// A wave runs the body of an `if` or of a loop while any lane wants to, and its idle lanes go along. This proves that
/// they need not: that such a lane would have no effect there, and would come out with the same values in all that
/// anything looks at. Compilers' code has that property, but machine code need not.
///
/// Gives the blocks that the idle lanes of this block's branch may skip, or none if there is no proof.
std::optional<std::set<BlockId>> findSkippableBlocks(Function& function, DemandedLanes& demands, BlockId block);

}  // namespace gfxrun::ir
