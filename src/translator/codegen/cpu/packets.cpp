// Lane-wise work on AVX2, whose sixteen registers hold only a few values of a whole wave. A stretch of such work runs
// for one packet of lanes after another, so that its temporaries stay in registers. AVX2 has no mask registers either:
// a mask is held as a word for each lane, of which the sign counts, and as the bits of a scalar. LLVM deletes whichever
// form nothing uses.

#include <algorithm>

#include "translator/codegen/cpu/emitter.h"
#include "translator/codegen/lane_wise.h"

namespace gfxrun::translator {
namespace {

using ir::Op;
using llvm::Value;

bool combinesMasks(const ir::Inst& inst) {
  return inst.type == ir::Type::B1 &&
         (inst.op == Op::And || inst.op == Op::Or || inst.op == Op::Xor || inst.op == Op::Not || inst.op == Op::Select);
}

/// Works on either form of a mask.
Value* combine(VectorBuilder& b, Op op, const Values& masks) {
  if (op != Op::Select) return emitLaneWise(b, op, masks);
  return b.CreateOr(b.CreateAnd(masks[0], masks[1]), b.CreateAnd(b.CreateNot(masks[0]), masks[2]));
}

/// One packet's long chain would leave the processor waiting for results. The less other work lies beside the chain,
/// the more packets go together.
unsigned packetsSideBySide(const ir::Function& function, std::span<const ir::Value> stretch) {
  constexpr size_t kLongestAlone = 12;
  std::unordered_map<ir::Value, size_t> depths;
  size_t longest = 0;
  for (const ir::Value value : stretch) {
    size_t depth = 0;
    for (const ir::Value operand : function.operands(value)) depth = std::max(depth, depths[operand]);
    depths[value] = depth + 1;
    longest = std::max(longest, depth + 1);
  }
  return longest <= kLongestAlone ? 1 : stretch.size() < 3 * longest ? 4 : 2;
}

}  // namespace

bool Emitter::isHeld(ir::Value value) const {
  return function[value].perLane && !ir::isLeaf(function[value].op) && !rarelyNeeded_[indexOf(value)] &&
         !isInFrame(value);
}

Value* Emitter::packet(ir::Value value, unsigned index) {
  const ir::Inst& inst = function[value];
  if (!inst.perLane) return b.CreateVectorSplat(VectorBuilder::kPacketLanes, get(value));
  if (ir::isLeaf(inst.op)) return b.split(get(value))[index];
  if (isInFrame(value)) {
    if (inst.type == ir::Type::B1) return b.CreateIsNeg(signs(value, index));
    const unsigned width = ir::bitWidth(inst.type);
    return b.loadUnaligned(b.vectorOf(VectorBuilder::kPacketLanes, width),
                           b.offset(slotOf(value), index * VectorBuilder::kPacketLanes * width / 8));
  }
  if (!isHeld(value)) return emitPacket(value, index);
  return inst.type == ir::Type::B1 ? b.CreateIsNeg(signs(value, index)) : held_[indexOf(value)].packets[index];
}

Value* Emitter::signs(ir::Value mask, unsigned index) {
  if (function[mask].perLane && isInFrame(mask)) return b.signsOfBits(bits(mask), index);
  if (!isHeld(mask)) return b.CreateSExt(packet(mask, index), b.vectorOf(VectorBuilder::kPacketLanes, 32));
  const Held& held = held_[indexOf(mask)];
  return held.packets.empty() ? b.signsOfBits(held.scalar, index) : held.packets[index];
}

Value* Emitter::bits(ir::Value mask) {
  if (!function[mask].perLane) return b.CreateSExt(get(mask), b.getIntNTy(b.waveSize));
  if (isInFrame(mask)) return loadFromFrame(mask);
  if (function.isConstantInEachLane(mask)) {
    uint64_t known = 0;
    for (unsigned lane = 0; lane < b.waveSize; ++lane) known |= function.constantInLane(mask, lane) << lane;
    return b.getIntN(b.waveSize, known);
  }
  return b.usesPackets() && isHeld(mask) ? held_[indexOf(mask)].scalar : b.ballot(get(mask));
}

Value* Emitter::signs(ir::Value mask) {
  Values parts(b.packets());
  for (unsigned index = 0; index < parts.size(); ++index) parts[index] = signs(mask, index);
  return b.join(parts);
}

Value* Emitter::joinPackets(ir::Value value) {
  if (function[value].type == ir::Type::B1) return b.CreateIsNeg(signs(value));
  Values parts(b.packets());
  for (unsigned index = 0; index < parts.size(); ++index) parts[index] = packet(value, index);
  return b.join(parts);
}

Value* Emitter::emitPacket(ir::Value value, unsigned index) {
  Values sources;
  for (const ir::Value operand : function.operands(value)) {
    const bool isCondition = function[value].op == Op::Select && sources.empty() && !function[operand].perLane;
    sources.push_back(isCondition ? get(operand) : packet(operand, index));
  }
  Value* native = emitHostInstruction(b, function[value].op, sources);
  return native != nullptr ? native : emitLaneWise(b, function[value].op, sources);
}

Value* Emitter::emitMaskBits(ir::Value mask) {
  const Held& held = held_[indexOf(mask)];
  if (!held.fromBits && !held.packets.empty()) return b.bitsOfSigns(held.packets);
  Values sources;
  for (const ir::Value operand : function.operands(mask)) sources.push_back(bits(operand));
  return combine(b, function[mask].op, sources);
}

/// Makes room for them if so. A mask that is made only of scalar bits needs none.
bool Emitter::takesPackets(ir::Value value) {
  if (!function[value].perLane || !ir::isLaneWise(function[value].op)) return false;
  Held& held = held_[indexOf(value)];
  if (combinesMasks(function[value])) {
    bool fromLanes = false;
    for (const ir::Value operand : function.operands(value)) {
      held.fromBits |= held_[indexOf(operand)].fromBits;
      fromLanes |= !held_[indexOf(operand)].packets.empty();
    }
    if (!fromLanes) return false;
  }
  held.packets.resize(b.packets());
  return true;
}

void Emitter::emitInPackets(std::span<const ir::Value> stretch) {
  const unsigned together = packetsSideBySide(function, stretch);
  for (unsigned first = 0; first < b.packets(); first += together) {
    for (const ir::Value value : stretch) {
      for (unsigned index = first; index < first + together; ++index) {
        Value*& result = held_[indexOf(value)].packets[index];
        if (combinesMasks(function[value])) {
          Values sources;
          for (const ir::Value operand : function.operands(value)) sources.push_back(signs(operand, index));
          result = combine(b, function[value].op, sources);
        } else {
          result = emitPacket(value, index);
          if (function[value].type == ir::Type::B1)
            result = b.CreateSExt(result, b.vectorOf(VectorBuilder::kPacketLanes, 32));
        }
      }
    }
  }
  for (const ir::Value value : stretch) {
    if (function[value].type == ir::Type::B1) held_[indexOf(value)].scalar = emitMaskBits(value);
  }
}

}  // namespace gfxrun::translator
