#include "translator/codegen/lanes/partings.h"

#include <algorithm>

#include "ir/analysis/idle_lanes.h"

namespace gfxrun::translator::lanes {
namespace {

using ir::BlockId;
using ir::Op;

class PartingFinder {
 public:
  PartingFinder(ir::Function& function, const std::function<bool(ir::Value)>& needsAllThreads)
      : f_(function), needsAllThreads_(needsAllThreads), lastUsingBlock_(function.insts.size()) {
    for (BlockId id = 0; id < f_.blocks.size(); ++id) {
      const auto use = [&](ir::Value used) { lastUsingBlock_[indexOf(used)] = id; };
      for (const ir::Value value : f_.blocks[id].phis) std::ranges::for_each(f_.operands(value), use);
      for (const ir::Value value : f_.blocks[id].body) std::ranges::for_each(f_.operands(value), use);
      if (f_.blocks[id].end.exit == ir::Exit::Branch) use(f_.blocks[id].end.condition);
      for (const BlockId next : f_.blocks[id].end.successors()) {
        for (const ir::Value phi : f_.blocks[next].phis) use(f_.operand(phi, f_.blocks[next].predecessorIndex(id)));
      }
    }
  }

  /// The blocks that this block's idle lanes skip, if threads may part there.
  std::set<BlockId> skippedFrom(BlockId branch) {
    const auto [exit, first] = f_.blocks[branch].end.targets;
    // The second test spares most kernels the analysis.
    if (!maskTestedBy(f_, branch) || !hasOnlyOwnWork(first)) return {};
    if (!demands_) demands_.emplace(f_);
    std::set<BlockId> skipped = findSkippableBlocks(f_, *demands_, branch).value_or(std::set<BlockId>());
    const auto canPart = [&](BlockId id) {
      return hasOnlyOwnWork(id) && !passesScalarsOn(id, exit) &&
             (id == branch || !maskTestedBy(f_, id) || findSkippableBlocks(f_, *demands_, id));
    };
    const auto isUniform = [this](ir::Value phi) { return !f_[phi].perLane; };
    if (!std::ranges::all_of(skipped, canPart) || std::ranges::any_of(f_.blocks[exit].phis, isUniform)) return {};
    return skipped;
  }

 private:
  [[nodiscard]] bool isVote(ir::Value value) const {
    return f_[value].op == Op::Eq && f_[f_.operand(value, 0)].op == Op::Ballot &&
           f_.constantOf(f_.operand(value, 1)) == 0;
  }

  /// Ballots are fine as long as they only decide branches.
  [[nodiscard]] bool hasOnlyOwnWork(BlockId id) const {
    const auto isOwn = [this](ir::Value value) {
      const Op op = f_[value].op;
      const bool usesVotes = std::ranges::any_of(
          f_.operands(value), [this](ir::Value operand) { return isVote(operand) || f_[operand].op == Op::Ballot; });
      const bool isSimple = isLaneWise(op) || op == Op::Phi || op == Op::Extract || op == Op::ToMask ||
                            op == Op::Ballot || op == Op::Load || op == Op::Store;
      return isSimple && (!usesVotes || isVote(value)) && !needsAllThreads_(value);
    };
    return std::ranges::all_of(f_.blocks[id].phis, isOwn) && std::ranges::all_of(f_.blocks[id].body, isOwn);
  }

  /// Threads leave at different times, so a scalar from the loop would no longer be the same in all.
  [[nodiscard]] bool passesScalarsOn(BlockId id, BlockId exit) const {
    const auto escapes = [&](ir::Value value) { return !f_[value].perLane && lastUsingBlock_[indexOf(value)] >= exit; };
    return std::ranges::any_of(f_.blocks[id].phis, escapes) || std::ranges::any_of(f_.blocks[id].body, escapes);
  }

  ir::Function& f_;
  const std::function<bool(ir::Value)>& needsAllThreads_;
  std::vector<BlockId> lastUsingBlock_;
  std::optional<ir::DemandedLanes> demands_;
};

}  // namespace

Partings findPartings(const ir::Function& original, unsigned slots,
                      const std::function<bool(ir::Value)>& needsAllThreads) {
  ir::Function function = original;
  // The analyses may not meet a leaf that is newer than they are.
  function.constant(ir::Type::B1, 0);
  function.constant(ir::Type::B1, 1);
  PartingFinder finder(function, needsAllThreads);
  Partings partings{std::vector<bool>(function.blocks.size()), std::vector<bool>(function.blocks.size())};
  const auto partAt = [&](BlockId branch, BlockId loopEnd) {
    const std::set<BlockId> skipped = finder.skippedFrom(branch);
    if (!skipped.contains(loopEnd)) return false;
    for (const BlockId id : skipped) partings.isApart[id] = partings.branchesAlone[id] = true;
    partings.branchesAlone[branch] = true;
    return true;
  };
  // A thread with several lanes cannot know which of them is active, so the masks stay, and are cheaper as bits.
  if (slots > 1) return partings;
  for (BlockId last = function.blocks.size(); last-- > 0;) {
    const BlockId top = function.blocks[last].end.targets[1];
    if (partings.isApart[last] || top > last || !partAt(last, last)) continue;
    // Threads that part at the test before the loop are known to be active in its first turn too.
    BlockId guard = function.blocks[top].dominator;
    if (!maskTestedBy(function, guard)) guard = function.blocks[guard].dominator;
    partAt(guard, last);
  }
  return partings;
}

}  // namespace gfxrun::translator::lanes
