#include "ir/analysis/idle_lanes.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace gfxrun::ir {
namespace {

/// Follows one idle lane through the blocks, whichever way the wave branches. It knows each of the lane's values as
/// some value at the moment of the branch, or not at all (Value::None).
class IdleLane {
 public:
  IdleLane(Function& function, DemandedLanes& demands, BlockId branch, Value mask, const std::set<BlockId>& blocks)
      : function_(function),
        demands_(demands),
        branch_(branch),
        mask_(mask),
        blocks_(blocks),
        no_(function.constant(Type::B1, 0)),
        yes_(function.constant(Type::B1, 1)) {
    // A phi starts with the best hope, that its first value lasts, and only ever loses it.
    for (bool changed = true; std::exchange(changed, false);) {
      for (const BlockId id : blocks) {
        for (const Value phi : function.blocks[id].phis) changed |= learn(phi, merge(phi));
        for (const Value value : function.blocks[id].body) known_[value] = derive(value);
      }
    }
  }

  /// As it was when the wave branched.
  [[nodiscard]] Value before(Value value) const {
    const auto known = function_[value].type == Type::B1 ? demands_.outside(mask_, value) : std::nullopt;
    return !known ? value : *known ? yes_ : no_;
  }
  /// As it is once the lane has gone through its block.
  [[nodiscard]] Value after(Value value) const {
    const auto found = known_.find(value);
    return found != known_.end() ? found->second : before(value);
  }

  [[nodiscard]] bool hasEffects() const {
    return std::ranges::any_of(blocks_, [this](BlockId id) {
      return std::ranges::any_of(function_.blocks[id].body, [this](Value value) {
        const Op op = function_[value].op;
        return hasEffect(op) && op != Op::Load && (op == Op::Service || after(function_.operand(value, kMask)) != no_);
      });
    });
  }

 private:
  bool learn(Value phi, Value now) {
    const auto [entry, isNew] = known_.try_emplace(phi, now);
    return isNew || (entry->second != now && std::exchange(entry->second, Value::None) != Value::None);
  }

  [[nodiscard]] Value merge(Value phi) const {
    const BlockId id = function_[phi].block;
    std::set<Value> choices;
    for (unsigned edge = 0; edge < function_[phi].operandCount; ++edge) {
      const BlockId from = function_.blocks[id].predecessors[edge];
      const Value source = function_.operand(phi, edge);
      if (from == branch_) choices.insert(before(source));
      if (blocks_.contains(from) && (from < id || known_.contains(phi))) choices.insert(after(source));
    }
    return choices.size() == 1 ? *choices.begin() : Value::None;
  }

  [[nodiscard]] Value derive(Value value) const {
    const Inst& inst = function_[value];
    const auto at = [&](unsigned index) { return after(function_.operand(value, index)); };
    if (inst.op == Op::Select) return at(0) == no_ ? at(2) : at(0) == yes_ || at(1) == at(2) ? at(1) : Value::None;
    if (inst.type != Type::B1) return Value::None;
    if (inst.op == Op::Not) return at(0) == no_ ? yes_ : at(0) == yes_ ? no_ : Value::None;
    if (inst.op != Op::And && inst.op != Op::Or && inst.op != Op::Xor) return Value::None;
    const Value neutral = inst.op == Op::And ? yes_ : no_;
    if (at(0) == neutral || at(1) == neutral) return at(0) == neutral ? at(1) : at(0);
    const Value decisive = inst.op == Op::And ? no_ : yes_;
    return inst.op != Op::Xor && (at(0) == decisive || at(1) == decisive) ? decisive : Value::None;
  }

  const Function& function_;
  DemandedLanes& demands_;
  BlockId branch_;
  Value mask_;
  const std::set<BlockId>& blocks_;
  Value no_;
  Value yes_;
  std::unordered_map<Value, Value> known_;
};

/// The blocks between `first` and `exit`, if nothing else enters or leaves them.
std::optional<std::set<BlockId>> blocksBetween(const Function& function, BlockId first, BlockId exit) {
  constexpr size_t kMostBlocks = 256;
  std::set<BlockId> blocks;
  for (std::vector pending{first}; !pending.empty();) {
    const BlockId id = pending.back();
    pending.pop_back();
    if (id == exit || !blocks.insert(id).second) continue;
    const auto next = function.blocks[id].end.successors();
    if (next.empty() || id > exit || !function.dominates(first, id) || blocks.size() > kMostBlocks) return std::nullopt;
    pending.insert(pending.end(), next.begin(), next.end());
  }
  return blocks;
}

}  // namespace

std::optional<std::set<BlockId>> findSkippableBlocks(Function& function, DemandedLanes& demands, BlockId block) {
  const std::optional<Value> mask = maskTestedBy(function, block);
  if (!mask) return std::nullopt;
  const auto [exit, first] = function.blocks[block].end.targets;
  std::optional<std::set<BlockId>> blocks = exit > block ? blocksBetween(function, first, exit) : std::nullopt;
  if (!blocks) return std::nullopt;
  const IdleLane lane(function, demands, block, *mask, *blocks);
  if (lane.hasEffects()) return std::nullopt;

  const bool isLoop = blocks->contains(block);
  const std::vector<BlockId>& predecessors = function.blocks[exit].predecessors;
  const unsigned direct = function.blocks[exit].predecessorIndex(block);
  for (const Value phi : function.blocks[exit].phis) {
    for (unsigned edge = 0; edge < predecessors.size(); ++edge) {
      if (!blocks->contains(predecessors[edge]) ||
          lane.after(function.operand(phi, edge)) == lane.before(function.operand(phi, direct)))
        continue;
      if (isLoop || demands.mayLookOutside(*mask, phi, edge) || demands.mayLookOutside(*mask, phi, direct))
        return std::nullopt;
    }
  }

  // A loop's values may also be used after it without a phi.
  bool changes = false;
  const auto check = [&](Value used) {
    changes |=
        !isLeaf(function[used].op) && blocks->contains(function[used].block) && lane.after(used) != lane.before(used);
  };
  for (BlockId id = exit; isLoop && id < function.blocks.size(); ++id) {
    const Block& later = function.blocks[id];
    for (const Value value : later.body) std::ranges::for_each(function.operands(value), check);
    if (later.end.exit == Exit::Branch) check(later.end.condition);
    for (const BlockId next : later.end.successors()) {
      const unsigned edge = function.blocks[next].predecessorIndex(id);
      for (const Value phi : function.blocks[next].phis) check(function.operand(phi, edge));
    }
  }
  return changes ? std::nullopt : blocks;
}

}  // namespace gfxrun::ir
