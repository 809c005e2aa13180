// The order in which a block's instructions are emitted.
//
// A GPU has far more registers than the host. A tuned matrix product keeps 64 or more sums in each lane, and takes one
// step for all of them before the next step. In that order the host would load and store each sum at each step. So
// lane-wise work is put off until something needs it, and then emitted for a few results at a time, which stay in
// registers for all their steps. Every result has the same operands as before, so no bit changes.

#include <algorithm>

#include "translator/codegen/cpu/access.h"
#include "translator/codegen/cpu/pending_work.h"

namespace gfxrun::translator {
namespace {

using ir::Op;

bool overlap(ShapedAccess::Extent a, ShapedAccess::Extent b) { return a.first < b.end && b.first < a.end; }

}  // namespace

/// Operands that only a rare path needs are computed there, from their own operands.
void Emitter::addHeldOperands(ir::Value value, std::vector<ir::Value>& list) const {
  for (const ir::Value operand : function.operands(value)) {
    if (rarelyNeeded_[indexOf(operand)]) {
      addHeldOperands(operand, list);
    } else {
      list.push_back(operand);
    }
  }
}

/// Whether the first of these instructions is a load from LDS whose words may wait, like lane-wise work. All its
/// Extracts must follow it directly, so that each is pending before LDS can change.
bool Emitter::loadsWordByWord(std::span<const ir::Value> rest) {
  const ir::Value load = rest[0];
  if (b.usesPackets() || function[load].op != Op::Load) return false;
  const auto isWord = [&](ir::Value value) {
    return function[value].op == Op::Extract && function.operand(value, 0) == load;
  };
  const auto words = rest.subspan(1);
  return std::ranges::find_if_not(words, isWord) - words.begin() == useCounts_[indexOf(load)] &&
         Access(*this, load).canLoadWordByWord();
}

bool Emitter::canWait(ir::Value value) {
  const ir::Inst& inst = function[value];
  if (b.usesPackets()) return takesPackets(value);
  return inst.op == Op::Extract ? wordByWord_.contains(function.operand(value, 0))
                                : inst.perLane && ir::isLaneWise(inst.op);
}

void Emitter::emitNow(ir::Value value) {
  Held& held = held_[indexOf(value)];
  const ir::Inst& inst = function[value];
  if (b.usesPackets() && inst.perLane && inst.type == ir::Type::B1) {
    held.scalar = inst.op == Op::ToMask ? get(function.operand(value, 0)) : emitMaskBits(value);
    held.fromBits = true;
    return;
  }
  llvm::Value* result = emit(value);
  if (b.usesPackets() && inst.perLane && result != nullptr) {
    held.packets = b.split(result);
  } else {
    held.scalar = result;
  }
}

void Emitter::emitBody(std::span<const ir::Value> body) {
  constexpr size_t kMostPending = 1024;
  // These two count host registers. AVX2 works through a tile one packet after another.
  constexpr size_t kMostLiveResults = 32;
  constexpr size_t kTileRegisters = 16;
  const size_t registers = 4 * b.waveSize / b.registerBytes;
  const size_t tile = b.usesPackets() ? 8 : kTileRegisters / registers;

  matrices_->forgetFactors();
  PendingWork pending(function);
  std::vector<bool> reached(body.size());
  std::unordered_set<ir::Value> hoisted;
  ShapedAccess::Extent awaitedLds;  // Where the pending words of LDS lie.
  const auto isCrowded = [&] { return pending.endCount() * registers > kMostLiveResults; };
  const auto emitWork = [&](const PendingWork::Stretch& stretch) {
    if (b.usesPackets()) emitInPackets(stretch);
    for (const ir::Value value : stretch) {
      if (!b.usesPackets()) emitNow(value);
      keepInFrame(value);
      if (hoisted.contains(value)) b.pin(get(value));
    }
  };
  const auto emitAll = [&] {
    // A few results fit in registers in any order, and the program's own is good.
    const size_t ends = isCrowded() || b.usesPackets() ? tile : pending.endCount();
    while (pending.size() != 0) emitWork(pending.takeTile(ends));
    awaitedLds = {};
  };
  const auto putOff = [&](size_t position) {
    const ir::Value value = body[position];
    reached[position] = canWait(value);
    if (reached[position]) pending.add(value);
    return reached[position];
  };
  // Steps that come after a barrier often need nothing from behind it, and can join those before.
  const auto putOffLaterSteps = [&](size_t first) {
    std::unordered_set<ir::Value> later;
    for (size_t position = first; position < body.size(); ++position) {
      if (reached[position]) continue;
      const ir::Value value = body[position];
      const auto operands = function.operands(value);
      const bool joins = function[value].op == Op::Fma && pending.has(operands[2]) &&
                         std::ranges::none_of(operands, [&](ir::Value used) { return later.contains(used); });
      (joins && !rarelyNeeded_[indexOf(value)] && putOff(position) ? hoisted : later).insert(value);
    }
  };

  for (size_t position = 0; position < body.size(); ++position) {
    const ir::Value value = body[position];
    const Op op = function[value].op;
    if (reached[position] || rarelyNeeded_[indexOf(value)] || putOff(position)) continue;
    if (loadsWordByWord(body.subspan(position))) {
      wordByWord_.insert(value);
      const ShapedAccess::Extent read = Access(*this, value).placeInLds();
      awaitedLds = {std::min(awaitedLds.first, read.first), std::max(awaitedLds.end, read.end)};
      continue;
    }
    const bool needsLanes = !ir::isLaneWise(op) && op != Op::Extract && op != Op::ToMask;
    const bool endsWaiting = op == Op::Service || ((op == Op::Store || op == Op::Atomic) &&
                                                   overlap(awaitedLds, Access(*this, value).placeInLds()));
    if (needsLanes && (endsWaiting || !isCrowded() || pending.size() > kMostPending)) {
      if ((isCrowded() || op == Op::Service) && !b.usesPackets()) putOffLaterSteps(position);
      emitAll();
    } else if (needsLanes) {
      std::vector<ir::Value> needed;
      addHeldOperands(value, needed);
      emitWork(pending.take(needed));
    }
    emitNow(value);
    keepInFrame(value);
  }
  emitAll();
}

}  // namespace gfxrun::translator
