#include <algorithm>
#include <utility>

#include "ir/passes/passes.h"

namespace gfxrun::ir {
namespace {

/// The values that a loop's branches depend on, through instructions of the same outermost loop.
std::vector<bool> steeringValues(const Function& function, const std::vector<BlockId>& cycles) {
  std::vector<bool> steers(function.insts.size());
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    if (cycles[id] == kNoCycle || function.blocks[id].end.exit != Exit::Branch) continue;
    for (std::vector pending{function.blocks[id].end.condition}; !pending.empty();) {
      const Value value = pending.back();
      pending.pop_back();
      if (steers[indexOf(value)] || cycles[function[value].block] != cycles[id]) continue;
      steers[indexOf(value)] = true;
      pending.insert(pending.end(), function.operands(value).begin(), function.operands(value).end());
    }
  }
  return steers;
}

}  // namespace

void insertService(Function& function, Value before, Service service) {
  const Value zero = function.constant(Type::B64, 0);
  const Inst place = function[before];
  const Value call = function.create({.op = Op::Service,
                                      .type = Type::B64,
                                      .block = place.block,
                                      .pc = place.pc,
                                      .imm = static_cast<uint64_t>(service)},
                                     {&zero, 1});
  std::vector<Value>& body = function.blocks[place.block].body;
  body.insert(std::ranges::find(body, before), call);
}

std::vector<Value> findWaits(const Function& function) {
  const std::vector<BlockId> cycles = findCycles(function);
  const std::vector<bool> steers = steeringValues(function, cycles);
  std::vector<bool> used(function.insts.size());
  for (const Block& block : function.blocks) {
    for (const Value value : block.body) {
      if (function[value].op == Op::Extract) used[indexOf(function.operand(value, 0))] = true;
    }
  }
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
        op == Op::Atomic || access.isCoherent() || access.space == Space::Lds || access.space == Space::Flat;
    return access.space < Space::Scratch && (steers[indexOf(value)] || (throughScratch && seesOthers));
  };
  std::vector<Value> waits;
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    if (cycles[id] != kNoCycle) std::ranges::copy_if(function.blocks[id].body, std::back_inserter(waits), mayWait);
  }
  return waits;
}

void placeYields(Function& function) {
  std::vector<Value> waits = findWaits(function);
  // A card's waves sit out a delay side by side. One after another, they would take that long for each wave.
  const std::vector<bool> steers = steeringValues(function, findCycles(function));
  for (uint32_t index = 0; index < steers.size(); ++index) {
    const auto value = static_cast<Value>(index);
    if (steers[index] && function[value].op == Op::Service &&
        static_cast<Service>(function[value].imm) == Service::Clock)
      waits.push_back(value);
  }
  std::optional<BlockId> served;
  for (const Value wait : waits) {
    if (std::exchange(served, function[wait].block) != function[wait].block)
      insertService(function, wait, Service::Yield);
  }
}

}  // namespace gfxrun::ir
