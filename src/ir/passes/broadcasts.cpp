// One work-item often hands its group a value through LDS and a barrier, and later overwrites it with no barrier since
// the others' reads. That is a race, but shipped code has it, since a card's waves leave a barrier together and have
// long read the value by then. Waves that run one after another would see the new value every time.

#include <algorithm>
#include <ranges>

#include "ir/passes/passes.h"

namespace gfxrun::ir {
namespace {

bool isBarrier(const Inst& inst) {
  return inst.op == Op::Service && static_cast<Service>(inst.imm) == Service::Barrier;
}

bool namesOneLdsPlace(const Function& function, Value value, Op op) {
  return function[value].op == op && function.access(value).space == Space::Lds &&
         !function[function.operand(value, kAddress)].perLane;
}

/// Whether `load` certainly reads bytes that `store` writes, and does so in other work-items.
bool readsForOthers(const Function& function, Value load, Value store) {
  if (!namesOneLdsPlace(function, load, Op::Load) || function.operand(load, kMask) == function.operand(store, kMask))
    return false;
  const Value from = function.operand(load, kAddress);
  const Value to = function.operand(store, kAddress);
  if (from != to && !(function.constantOf(from) && function.constantOf(to))) return false;
  const auto startOf = [&](Value access, Value address) {
    return static_cast<int64_t>(function.constantOf(address).value_or(0)) + function.access(access).offset;
  };
  const int64_t distance = startOf(store, to) - startOf(load, from);
  return distance < function.access(load).bytes && -distance < function.access(store).bytes;
}

/// Whether a way with no barrier leads from such a load to `store`.
bool followsReaders(const Function& function, Value store) {
  std::vector<bool> seen(function.blocks.size());
  std::vector<BlockId> pending;
  const auto searchBack = [&](BlockId id, size_t count) {
    for (const Value value : std::span(function.blocks[id].body).first(count) | std::views::reverse) {
      if (isBarrier(function[value])) return false;
      if (readsForOthers(function, value, store)) return true;
    }
    for (const BlockId before : function.blocks[id].predecessors) {
      if (!seen[before]) pending.push_back(before);
      seen[before] = true;
    }
    return false;
  };
  const std::vector<Value>& body = function.blocks[function[store].block].body;
  bool found = searchBack(function[store].block, std::ranges::find(body, store) - body.begin());
  while (!found && !pending.empty()) {
    const BlockId id = pending.back();
    pending.pop_back();
    found = searchBack(id, function.blocks[id].body.size());
  }
  return found;
}

}  // namespace

void letReadersGoFirst(Function& function) {
  bool hasBarrier = false;
  std::vector<Value> stores;
  for (const Block& block : function.blocks) {
    for (const Value value : block.body) {
      hasBarrier |= isBarrier(function[value]);
      if (namesOneLdsPlace(function, value, Op::Store)) stores.push_back(value);
    }
  }
  for (const Value store : stores) {
    if (hasBarrier && followsReaders(function, store)) insertService(function, store, Service::Sleep);
  }
}

}  // namespace gfxrun::ir
