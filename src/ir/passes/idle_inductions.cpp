// A pointer that a loop steps along takes four or more of the host's registers. Once its access has a shape, only the
// rare path looks at it. So the loop keeps just the distance travelled, a scalar, and that path adds it to the start.

#include <algorithm>

#include "ir/passes/passes.h"
#include "ir/passes/replacements.h"

namespace gfxrun::ir {
namespace {

/// By value: whether it is needed while every shape holds.
std::vector<bool> findUsuallyNeeded(const Function& function) {
  std::vector<Value> pending;
  for (const Block& block : function.blocks) {
    std::ranges::copy_if(block.body, std::back_inserter(pending),
                         [&](Value value) { return hasEffect(function[value].op); });
    if (block.end.exit == Exit::Branch) pending.push_back(block.end.condition);
  }
  std::vector<bool> needed(function.insts.size());
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (needed[indexOf(value)]) continue;
    needed[indexOf(value)] = true;
    for (unsigned index = 0; index < function[value].operandCount; ++index) {
      if (index != kAddress || function[value].shape == kNoShape) pending.push_back(function.operand(value, index));
    }
  }
  return needed;
}

/// What takes the place of a phi that grows by something uniform in each turn of its loop, or None.
Value asStartPlusDistance(Function& function, Value phi) {
  const Inst inst = function[phi];
  const std::vector<BlockId>& predecessors = function.blocks[inst.block].predecessors;
  if (predecessors.size() != 2) return Value::None;
  const unsigned back = function.dominates(inst.block, predecessors[0]) ? 0 : 1;
  const Value next = function.operand(phi, back);
  if (!function.dominates(inst.block, predecessors[back]) || function[next].op != Op::Add) return Value::None;
  const unsigned side = function.operand(next, 0) == phi ? 0 : 1;
  const Value step = function.operand(next, 1 - side);
  if (function.operand(next, side) != phi || function[step].perLane) return Value::None;

  const Value distance = function.createPhi(inst.block, inst.type, false);
  const auto add = [&](Value x, Value y, BlockId block, bool perLane) {
    return function.create({.op = Op::Add,
                            .type = inst.type,
                            .perLane = perLane,
                            .block = block,
                            .pc = inst.pc,
                            .maybeSetBits = perLane ? inst.maybeSetBits : allOnes(inst.type)},
                           std::array{x, y});
  };
  const Value farther = add(distance, step, predecessors[back], false);
  function.blocks[predecessors[back]].body.push_back(farther);
  const Value zero = function.constant(inst.type, 0);
  function.operands(distance)[back] = farther;
  function.operands(distance)[1 - back] = zero;
  const Value sum = add(function.operand(phi, 1 - back), distance, inst.block, true);
  std::vector<Value>& body = function.blocks[inst.block].body;
  body.insert(body.begin(), sum);
  return sum;
}

}  // namespace

void dropIdleInductions(Function& function) {
  const std::vector<bool> needed = findUsuallyNeeded(function);
  Replacements replacements;
  for (const Block& block : function.blocks) {
    for (const Value phi : std::vector(block.phis)) {
      if (!function[phi].perLane || needed[indexOf(phi)]) continue;
      if (const Value sum = asStartPlusDistance(function, phi); sum != Value::None) replacements.add(phi, sum);
    }
  }
  if (replacements.empty()) return;
  replacements.applyTo(function);
  removeDeadCode(function);
}

}  // namespace gfxrun::ir
