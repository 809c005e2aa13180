#include <utility>

#include "ir/passes/passes.h"
#include "ir/passes/replacements.h"

namespace gfxrun::ir {
namespace {

/// The one value that a phi can have, or None.
Value onlyValueOf(Function& function, Replacements& replacements, Value phi) {
  Value only = Value::None;
  Value undefined = Value::None;
  for (Value& operand : function.operands(phi)) {
    operand = replacements.resolve(operand);
    if (operand == phi || operand == only) continue;
    if (function[operand].op == Op::Undef) {
      undefined = operand;
    } else if (std::exchange(only, operand) != Value::None) {
      return Value::None;
    }
  }
  if (only == Value::None || undefined == Value::None || isLeaf(function[only].op))
    return only == Value::None ? undefined : only;
  const BlockId block = function[phi].block;
  return function[only].block != block && function.dominates(function[only].block, block) ? only : Value::None;
}

bool removeTrivialPhis(Function& function, Replacements& replacements, Block& block) {
  return std::erase_if(block.phis, [&](Value phi) {
           const Value only = onlyValueOf(function, replacements, phi);
           if (only != Value::None) replacements.add(phi, only);
           return only != Value::None;
         }) != 0;
}

bool removeTrivialPhis(Function& function) {
  Replacements replacements;
  for (bool changed = true; changed;) {
    changed = false;
    for (Block& block : function.blocks) changed |= removeTrivialPhis(function, replacements, block);
  }
  replacements.applyTo(function);
  return !replacements.empty();
}

bool foldBranches(Function& function) {
  bool changed = false;
  for (Block& block : function.blocks) {
    Terminator& end = block.end;
    if (end.exit != Exit::Branch) continue;
    if (function[end.condition].op == Op::Not) {
      end.condition = function.operand(end.condition, 0);
      std::swap(end.targets[0], end.targets[1]);
    }
    if (const auto holds = function.constantOf(end.condition)) {
      end = {.exit = Exit::Jump, .pc = end.pc, .targets = {end.targets[*holds != 0 ? 0 : 1]}};
      changed = true;
    }
  }
  return changed;
}

/// Needs trivial phis gone.
bool mergeBlocks(Function& function) {
  bool changed = false;
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    Block& block = function.blocks[id];
    while (block.end.exit == Exit::Jump && function.blocks[block.end.targets[0]].predecessors.size() == 1) {
      const BlockId absorbed = block.end.targets[0];
      const Block next = std::exchange(function.blocks[absorbed], {});
      block.body.insert(block.body.end(), next.body.begin(), next.body.end());
      block.end = next.end;
      for (const BlockId successor : block.end.successors()) {
        Block& after = function.blocks[successor];
        after.predecessors[after.predecessorIndex(absorbed)] = id;
      }
      changed = true;
    }
  }
  return changed;
}

}  // namespace

void rebuild(Function& function, const std::function<Expr(Expr)>& rewrite) {
  Builder builder(function);
  Replacements replacements;
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    removeTrivialPhis(function, replacements, function.blocks[id]);
    builder.setBlock(id);
    for (const Value value : std::exchange(function.blocks[id].body, {})) {
      for (Value& operand : function.operands(value)) operand = replacements.resolve(operand);
      builder.setPc(function[value].pc);
      const Expr rewritten = rewrite ? rewrite({builder, value}) : Expr{};
      const Value result = rewritten ? rewritten.value() : builder.reemit(value);
      if (result != value) replacements.add(value, result);
    }
  }
  replacements.applyTo(function);
}

void simplify(Function& function) {
  constexpr unsigned kMostRounds = 6;
  removeDeadCode(function);
  removeTrivialPhis(function);
  for (unsigned round = 0; round < kMostRounds; ++round) {
    rebuild(function);
    const bool lostEdges = foldBranches(function);
    if (lostEdges) orderBlocks(function);
    const bool lostPhis = removeTrivialPhis(function);
    if (mergeBlocks(function)) orderBlocks(function);
    removeDeadCode(function);
    if (!lostEdges && !lostPhis) break;
  }
  inferUniformity(function);
}

void removeDeadCode(Function& function) {
  std::vector<uint8_t> live(function.insts.size());
  std::vector<Value> pending;
  const auto keep = [&](Value value) {
    if (std::exchange(live[indexOf(value)], 1) == 0) pending.push_back(value);
  };
  for (const Block& block : function.blocks) {
    for (const Value value : block.body) {
      // A load that nothing uses stays only if it could fault.
      const Op op = function[value].op;
      const bool harmless = op == Op::Load && (function.access(value).space >= Space::Lds ||
                                               function.readsLaunchData(value, Input::KernargPointer) ||
                                               function.readsLaunchData(value, Input::PacketPointer));
      if (hasEffect(op) && !harmless) keep(value);
    }
    if (block.end.exit == Exit::Branch) keep(block.end.condition);
  }
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    for (const Value operand : function.operands(value)) keep(operand);
  }
  for (Block& block : function.blocks) {
    std::erase_if(block.phis, [&](Value value) { return live[indexOf(value)] == 0; });
    std::erase_if(block.body, [&](Value value) { return live[indexOf(value)] == 0; });
  }
}

void inferUniformity(Function& function) {
  for (const Block& block : function.blocks) {
    for (const Value value : block.phis) function[value].perLane = false;
    for (const Value value : block.body) function[value].perLane = false;
  }
  const auto update = [&](Value value) {
    Inst& inst = function[value];
    return !inst.perLane && (inst.perLane = function.yieldsLanes(inst.op, inst.imm, function.operands(value)));
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (const Block& block : function.blocks) {
      for (const Value value : block.phis) changed |= update(value);
      for (const Value value : block.body) changed |= update(value);
    }
  }
}

}  // namespace gfxrun::ir
