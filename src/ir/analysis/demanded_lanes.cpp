#include "ir/analysis/demanded_lanes.h"

#include <ranges>
#include <utility>

namespace gfxrun::ir {

template <typename Visit>
void DemandedLanes::forEachUse(Visit visit) {
  for (BlockId id = function_.blocks.size(); id-- > 0;) {
    Block& block = function_.blocks[id];
    onBackEdge_ = false;
    if (block.end.exit == Exit::Branch) visit(block.end.condition, DecisionDiagrams::kTrue);
    for (const Value user : block.body | std::views::reverse) {
      for (unsigned i = 0; i < function_[user].operandCount; ++i) visit(function_.operands(user)[i], demandOn(user, i));
    }
    for (unsigned edge = 0; edge < block.predecessors.size(); ++edge) {
      onBackEdge_ = block.predecessors[edge] >= id;
      for (const Value phi : block.phis) visit(function_.operands(phi)[edge], demandOnEdge(phi, edge));
    }
  }
}

DemandedLanes::DemandedLanes(Function& function)
    : function_(function), masks_(function), demands_(function.insts.size(), DecisionDiagrams::kFalse) {
  for (bool changed = true; changed;) {
    changed = false;
    forEachUse([&](Value& used, Id lanes) { changed |= add(used, lanes); });
  }
}

void DemandedLanes::bypassMerges() {
  forEachUse([&](Value& used, Id lanes) {
    while (isByExec(used)) {
      const Id exec = masks_.of(function_.operand(used, 0));
      if (masks_.diagrams.implies(lanes, exec)) {
        used = function_.operand(used, 1);
      } else if (function_[used].op == Op::Select && masks_.diagrams.both(lanes, exec) == DecisionDiagrams::kFalse) {
        used = function_.operand(used, 2);
      } else {
        break;
      }
    }
  });
}

bool DemandedLanes::isByExec(Value value) const {
  const Inst& inst = function_[value];
  return (inst.op == Op::Select || inst.op == Op::And) && inst.imm == kByExec;
}

bool DemandedLanes::add(Value value, Id lanes) {
  Id& demand = demands_[indexOf(value)];
  if (demand == lanes || demand == DecisionDiagrams::kTrue || isLeaf(function_[value].op)) return false;
  Id grown = masks_.diagrams.either(demand, masks_.diagrams.forgetAfter(lanes, masks_.atomsAt(value)));
  if (grown == DecisionDiagrams::kTooLarge) grown = DecisionDiagrams::kTrue;
  return std::exchange(demand, grown) != grown && onBackEdge_;
}

DemandedLanes::Id DemandedLanes::demandOn(Value user, unsigned operand) {
  const Op op = function_[user].op;
  const Id lanes = demands_[indexOf(user)];
  if (accessesMemory(op)) return operand == kMask ? DecisionDiagrams::kTrue : masks_.of(function_.operand(user, kMask));
  // With no lane in its mask it reads lane 0.
  if (op == Op::ReadFirstLane && operand == 0 && masks_.hasLaneIn(function_[user].block, function_.operand(user, 1)))
    return masks_.of(function_.operand(user, 1));
  if (op == Op::Permute && operand == 1) return lanes;
  if (!isLaneWise(op)) return DecisionDiagrams::kTrue;
  if (!isByExec(user)) return demandInLogic(user, operand);
  if (operand == 0) return DecisionDiagrams::kTrue;
  const Id exec = masks_.of(function_.operand(user, 0));
  const Id part = operand == 1 ? masks_.diagrams.both(lanes, exec) : masks_.diagrams.without(lanes, exec);
  return part == DecisionDiagrams::kTooLarge ? lanes : part;
}

/// Where a mask decides an And or an Or by itself, nothing looks at the uniform condition beside it.
DemandedLanes::Id DemandedLanes::demandInLogic(Value user, unsigned operand) {
  const Inst& inst = function_[user];
  const Id lanes = demands_[indexOf(user)];
  if (inst.type != Type::B1 || (inst.op != Op::And && inst.op != Op::Or)) return lanes;
  const Value other = function_.operand(user, 1 - operand);
  if (function_[function_.operand(user, operand)].perLane || !function_[other].perLane) return lanes;
  const Id part = inst.op == Op::And ? masks_.diagrams.both(lanes, masks_.of(other))
                                     : masks_.diagrams.without(lanes, masks_.of(other));
  return part == DecisionDiagrams::kTooLarge ? lanes : part;
}

DemandedLanes::Id DemandedLanes::demandOnEdge(Value phi, unsigned edge) {
  if (function_[phi].imm == kByExec) return DecisionDiagrams::kTrue;
  return masks_.acrossEdge(function_[phi].block, edge, demands_[indexOf(phi)]);
}

std::optional<bool> DemandedLanes::outside(Value mask, Value value) {
  if (masks_.diagrams.implies(masks_.of(value), masks_.of(mask))) return false;
  if (masks_.diagrams.either(masks_.of(value), masks_.of(mask)) == DecisionDiagrams::kTrue) return true;
  return std::nullopt;
}

bool DemandedLanes::mayLookOutside(Value mask, Value phi, unsigned edge) {
  return !masks_.diagrams.implies(demandOnEdge(phi, edge), masks_.of(mask));
}

}  // namespace gfxrun::ir
