#include "ir/analysis/mask_analysis.h"

#include <algorithm>

namespace gfxrun::ir {

DecisionDiagrams::Id DecisionDiagrams::node(uint32_t atom, Id ifFalse, Id ifTrue) {
  if (ifFalse == ifTrue) return ifTrue;
  const auto [entry, isNew] = ids_.try_emplace({atom, ifFalse, ifTrue}, nodes_.size());
  if (isNew) nodes_.push_back(entry->first);
  return entry->second;
}

DecisionDiagrams::Id DecisionDiagrams::chooseWithinBudget(Id condition, Id ifTrue, Id ifFalse) {
  if (condition == ifTrue) ifTrue = kTrue;
  if (condition == ifFalse) ifFalse = kFalse;
  if (condition == kTrue || ifTrue == ifFalse) return ifTrue;
  if (condition == kFalse) return ifFalse;
  if (ifTrue == kTrue && ifFalse == kFalse) return condition;
  const Node key{condition, ifFalse, ifTrue};
  if (const auto known = choices_.find(key); known != choices_.end()) return known->second;
  if (budget_ == 0) return kTooLarge;
  --budget_;
  const uint32_t top = std::max({nodes_[condition].atom, nodes_[ifTrue].atom, nodes_[ifFalse].atom});
  const auto half = [&](Id Node::* side) {
    const auto given = [&](Id id) { return nodes_[id].atom == top ? nodes_[id].*side : id; };
    return chooseWithinBudget(given(condition), given(ifTrue), given(ifFalse));
  };
  const Id whenFalse = half(&Node::ifFalse);
  const Id whenTrue = whenFalse == kTooLarge ? kTooLarge : half(&Node::ifTrue);
  if (whenTrue == kTooLarge) return kTooLarge;
  return choices_[key] = node(top, whenFalse, whenTrue);
}

DecisionDiagrams::Id DecisionDiagrams::choose(Id condition, Id ifTrue, Id ifFalse) {
  if (condition == kTooLarge || ifTrue == kTooLarge || ifFalse == kTooLarge) return kTooLarge;
  budget_ = 300;
  return chooseWithinBudget(condition, ifTrue, ifFalse);
}

DecisionDiagrams::Id DecisionDiagrams::forgetAfter(Id a, uint32_t atoms) {
  if (a == kTooLarge) return kTrue;
  const Node top = nodes_[a];
  if (top.atom <= atoms) return a;
  const uint64_t key = uint64_t{a} << 32 | atoms;
  if (const auto known = forgotten_.find(key); known != forgotten_.end()) return known->second;
  const Id whenFalse = forgetAfter(top.ifFalse, atoms);
  const Id result = whenFalse == kTrue ? kTrue : either(whenFalse, forgetAfter(top.ifTrue, atoms));
  return forgotten_[key] = result == kTooLarge ? kTrue : result;
}

MaskAnalysis::MaskAnalysis(const Function& function)
    : function_(function), guesses_(function.insts.size(), Guess::LanesThatLeft) {
  constexpr unsigned kMostRounds = 8;
  describeAll();
  for (unsigned round = 0; weakenRefutedGuesses(); ++round) {
    if (round == kMostRounds) std::ranges::fill(guesses_, Guess::Nothing);
    describeAll();
  }
}

void MaskAnalysis::record(Value value, Id set) {
  sets_[indexOf(value)] = set == DecisionDiagrams::kTooLarge ? diagrams.newAtom() : set;
}

void MaskAnalysis::describeAll() {
  diagrams = {};
  sets_.assign(function_.insts.size(), DecisionDiagrams::kTooLarge);
  atomsAt_.assign(function_.insts.size(), 0);
  blocks_.assign(function_.blocks.size(), {});
  for (uint32_t index = 0; index < function_.insts.size(); ++index) {
    const Inst& inst = function_.insts[index];
    if (!isLeaf(inst.op) || inst.type != Type::B1) continue;
    const Id constant = inst.imm != 0 ? DecisionDiagrams::kTrue : DecisionDiagrams::kFalse;
    sets_[index] = inst.op == Op::LaneConst ? diagrams.newAtom() : constant;
  }
  for (BlockId id = 0; id < function_.blocks.size(); ++id) {
    const Block& block = function_.blocks[id];
    describeEntry(id);
    for (const Value phi : block.phis) {
      if (function_[phi].type == Type::B1 && phi != blocks_[id].exec) record(phi, describePhi(phi));
    }
    for (const Value phi : block.phis) atomsAt_[indexOf(phi)] = diagrams.atomCount();
    for (const Value value : block.body) {
      if (function_[value].type == Type::B1) record(value, describe(value));
      atomsAt_[indexOf(value)] = diagrams.atomCount();
    }
  }
}

void MaskAnalysis::describeEntry(BlockId id) {
  const Block& block = function_.blocks[id];
  BlockFacts& facts = blocks_[id];
  facts.atomsBefore = diagrams.atomCount();
  auto forwardEdges = std::ranges::count_if(block.predecessors, [id](BlockId from) { return from < id; });
  bool natural = true;
  Id remaining = DecisionDiagrams::kTrue;
  for (const BlockId from : block.predecessors) {
    if (from >= id) {
      facts.isLoop = true;
      natural &= function_.dominates(id, from);
      facts.enteredBy.push_back(DecisionDiagrams::kFalse);
      continue;
    }
    const Id taken = --forwardEdges == 0 ? remaining : diagrams.both(remaining, diagrams.newAtom());
    facts.enteredBy.push_back(taken);
    remaining = diagrams.without(remaining, taken);
  }
  if (!facts.isLoop || !natural) return;
  const auto exec = std::ranges::find_if(block.phis, [this](Value phi) { return function_[phi].imm == kByExec; });
  if (exec == block.phis.end() || guesses_[indexOf(*exec)] == Guess::Nothing) return;
  facts.entered = onEntry(*exec);
  const Id inside = diagrams.both(facts.entered, diagrams.newAtom());
  if (inside == DecisionDiagrams::kTooLarge) return;
  facts.exec = *exec;
  guesses_[indexOf(*exec)] = Guess::AmongThoseThatEntered;
  record(*exec, inside);
}

MaskAnalysis::Id MaskAnalysis::onEntry(Value phi) {
  const BlockFacts& facts = blocks_[function_[phi].block];
  Id set = DecisionDiagrams::kFalse;
  for (size_t edge = 0; edge < facts.enteredBy.size(); ++edge) {
    if (facts.enteredBy[edge] != DecisionDiagrams::kFalse)
      set = diagrams.choose(facts.enteredBy[edge], of(function_.operand(phi, edge)), set);
  }
  return set;
}

MaskAnalysis::Id MaskAnalysis::describePhi(Value phi) {
  const BlockFacts& facts = blocks_[function_[phi].block];
  const Id initial = onEntry(phi);
  if (!facts.isLoop) return initial;
  if (facts.exec == Value::None) return diagrams.newAtom();
  Guess& guess = guesses_[indexOf(phi)];
  if (guess == Guess::LanesThatLeft && initial != DecisionDiagrams::kFalse) guess = Guess::AmongThoseThatEntered;
  if (!diagrams.implies(initial, facts.entered)) guess = Guess::Nothing;
  if (guess == Guess::LanesThatLeft) return diagrams.without(facts.entered, of(facts.exec));
  return diagrams.both(guess == Guess::Nothing ? DecisionDiagrams::kTrue : facts.entered, diagrams.newAtom());
}

MaskAnalysis::Id MaskAnalysis::describe(Value value) {
  const auto operand = [&](unsigned index) { return of(function_.operand(value, index)); };
  switch (function_[value].op) {
    case Op::And: return diagrams.both(operand(0), operand(1));
    case Op::Or: return diagrams.either(operand(0), operand(1));
    case Op::Not: return diagrams.without(DecisionDiagrams::kTrue, operand(0));
    case Op::Xor: return diagrams.choose(operand(0), diagrams.without(DecisionDiagrams::kTrue, operand(1)), operand(1));
    default: return diagrams.newAtom();
  }
}

bool MaskAnalysis::weakenRefutedGuesses() {
  bool refuted = false;
  for (BlockId id = 0; id < blocks_.size(); ++id) {
    const Block& block = function_.blocks[id];
    const BlockFacts& facts = blocks_[id];
    if (facts.exec == Value::None) continue;
    for (const Value phi : block.phis) {
      Guess& guess = guesses_[indexOf(phi)];
      if (function_[phi].type != Type::B1 || guess == Guess::Nothing) continue;
      for (size_t edge = 0; edge < block.predecessors.size(); ++edge) {
        if (block.predecessors[edge] < id) continue;
        const Id next = of(function_.operand(phi, edge));
        const bool holds = guess == Guess::LanesThatLeft
                               ? next == diagrams.without(facts.entered, of(function_.operand(facts.exec, edge)))
                               : diagrams.implies(next, facts.entered);
        if (holds) continue;
        guess = guess == Guess::LanesThatLeft ? Guess::AmongThoseThatEntered : Guess::Nothing;
        refuted = true;
        break;
      }
    }
  }
  return refuted;
}

std::optional<Value> maskTestedBy(const Function& function, BlockId block) {
  const Terminator& end = function.blocks[block].end;
  if (end.exit != Exit::Branch || function[end.condition].op != Op::Eq) return std::nullopt;
  const Value bits = function.operand(end.condition, 0);
  if (function[bits].op != Op::Ballot || function.constantOf(function.operand(end.condition, 1)) != 0)
    return std::nullopt;
  return function.operand(bits, 0);
}

/// The mask that a branch found to have no lane when it went this way, if any.
MaskAnalysis::Id MaskAnalysis::emptyOnEdge(BlockId from, BlockId to) const {
  const std::optional<Value> mask = maskTestedBy(function_, from);
  return mask && function_.blocks[from].end.targets[0] == to ? of(*mask) : DecisionDiagrams::kFalse;
}

bool MaskAnalysis::hasLaneIn(BlockId block, Value mask) {
  if (of(mask) == DecisionDiagrams::kTrue || function_[mask].op == Op::LaneConst) return true;
  if (function_[mask].op == Op::ToMask) {
    Value bits = function_.operand(mask, 0);
    if (function_[bits].op == Op::Low) bits = function_.operand(bits, 0);
    if (function_[bits].op == Op::Input && static_cast<Input>(function_[bits].imm) == Input::LiveLanes) return true;
  }
  // Compilers branch around what must not run with an empty EXEC.
  for (; block != 0; block = function_.blocks[block].dominator) {
    const std::vector<BlockId>& predecessors = function_.blocks[block].predecessors;
    const BlockId other = function_.blocks[predecessors[0]].end.targets[0];
    if (predecessors.size() != 1 || other == block) continue;
    const Id tested = emptyOnEdge(predecessors[0], other);
    if (tested != DecisionDiagrams::kFalse && diagrams.implies(tested, of(mask))) return true;
  }
  return false;
}

MaskAnalysis::Id MaskAnalysis::acrossEdge(BlockId block, unsigned edge, Id lanes) {
  const Id before = acrossEntry(block, edge, lanes);
  const Id possible = diagrams.without(before, emptyOnEdge(function_.blocks[block].predecessors[edge], block));
  return possible == DecisionDiagrams::kTooLarge ? before : possible;
}

MaskAnalysis::Id MaskAnalysis::acrossEntry(BlockId block, unsigned edge, Id lanes) {
  const BlockFacts& facts = blocks_[block];
  if (lanes == DecisionDiagrams::kFalse) return lanes;
  if (!facts.isLoop) {
    const Id onThisEdge = diagrams.both(lanes, facts.enteredBy[edge]);
    return onThisEdge == DecisionDiagrams::kTooLarge ? lanes : onThisEdge;
  }
  if (facts.exec != Value::None && diagrams.implies(lanes, of(facts.exec)))
    return of(function_.operand(facts.exec, edge));
  return diagrams.forgetAfter(lanes, facts.atomsBefore);
}

}  // namespace gfxrun::ir
