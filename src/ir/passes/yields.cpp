#include <algorithm>

#include "ir/passes/passes.h"

namespace gfxrun::ir {
namespace {

/// The values that some branch on a cycle depends on, through instructions on cycles.
std::vector<bool> steeringValues(const Function& function, const std::vector<bool>& inCycle) {
  std::vector<bool> steers(function.insts.size());
  std::vector<Value> pending;
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    if (inCycle[id] && function.blocks[id].end.exit == Exit::Branch)
      pending.push_back(function.blocks[id].end.condition);
  }
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (steers[indexOf(value)] || !inCycle[function[value].block]) continue;
    steers[indexOf(value)] = true;
    pending.insert(pending.end(), function.operands(value).begin(), function.operands(value).end());
  }
  return steers;
}

}  // namespace

void placeYields(Function& function) {
  const std::vector<bool> inCycle = blocksInCycles(function);
  const std::vector<bool> steers = steeringValues(function, inCycle);
  std::vector<bool> used(function.insts.size());
  function.forEachUse([&](Value& value) { used[indexOf(value)] = true; });
  // What a wave loads may reach its branch through scratch, as in unoptimised code.
  bool throughScratch = false;
  for (uint32_t index = 0; index < steers.size(); ++index) {
    const auto value = static_cast<Value>(index);
    throughScratch |= steers[index] && function[value].op == Op::Load &&
                      (function.access(value).space == Space::Scratch || function.access(value).space == Space::Flat);
  }
  // Nothing marks a load from LDS as volatile, so any that steers the loop may be a wait.
  const auto mayWait = [&](Value value) {
    const Op op = function[value].op;
    if ((op != Op::Load && op != Op::Atomic) || !used[indexOf(value)]) return false;
    const MemoryAccess access = function.access(value);
    const bool seesOthers =
        op == Op::Atomic || access.coherent || access.space == Space::Lds || access.space == Space::Flat;
    return access.space != Space::Scratch && access.space != Space::Watch &&
           (steers[indexOf(value)] || (throughScratch && seesOthers));
  };
  const Value zero = function.constant(Type::B64, 0);
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    if (!inCycle[id]) continue;
    std::vector<Value>& body = function.blocks[id].body;
    const auto waiting = std::ranges::find_if(body, mayWait);
    if (waiting == body.end()) continue;
    body.insert(waiting, function.create({.op = Op::Service,
                                          .type = Type::B64,
                                          .block = id,
                                          .pc = function[*waiting].pc,
                                          .imm = static_cast<uint64_t>(Service::Yield)},
                                         {&zero, 1}));
  }
}

}  // namespace gfxrun::ir
