#include "translator/codegen/lanes/analysis.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace gfxrun::translator::lanes {
namespace {

using namespace ir;

constexpr unsigned kMostZeros = 31;

unsigned trailingZeros(uint64_t bits) { return std::min<unsigned>(std::countr_zero(bits), kMostZeros); }

/// Calls `update` on every instruction, again and again, until it reports no change.
template <typename Update>
void untilSettled(const Function& function, Update update) {
  for (bool changed = true; changed;) {
    changed = false;
    for (const Block& block : function.blocks) {
      for (const ir::Value value : block.phis) changed |= update(value);
      for (const ir::Value value : block.body) changed |= update(value);
    }
  }
}

/// The operands whose bits an instruction passes on as they are.
std::span<const ir::Value> passedOn(const Function& function, ir::Value value) {
  const auto operands = function.operands(value);
  switch (function[value].op) {
    case Op::Phi: return operands;
    case Op::Select: return operands.subspan(1);
    case Op::ReadLane:
    case Op::ReadFirstLane:
    case Op::Permute: return operands.first(1);
    default: return {};
  }
}

/// Accesses that no lane is known to have waited for, as bits.
enum Pending : uint8_t { kLdsRead = 1, kGlobalRead = 2, kLdsWrite = 4, kGlobalWrite = 8, kUnreleased = 16 };

Ordering advance(const Function& function, ir::Value value, unsigned& pending) {
  const Inst& inst = function[value];
  if (inst.op == Op::Service) {
    const auto service = static_cast<Service>(inst.imm);
    if (service == Service::Barrier) pending &= kUnreleased;
    if (service == Service::Fence) pending &= ~kUnreleased;
  }
  if (!accessesMemory(inst.op) || function.access(value).space == Space::Scratch) return {};
  const MemoryAccess access = function.access(value);
  const unsigned reads = access.space == Space::Lds    ? kLdsRead
                         : access.space == Space::Flat ? kLdsRead | kGlobalRead
                                                       : kGlobalRead;
  const unsigned writes = reads << 2;
  const bool isLoad = inst.op == Op::Load;
  const bool publishes = !isLoad && access.space != Space::Lds && (inst.op == Op::Atomic || access.isCoherent());
  const Ordering ordering{.lanes = (pending & (isLoad ? writes : reads | writes)) != 0,
                          .release = publishes && (pending & kUnreleased) != 0};
  if (ordering.lanes) pending &= kUnreleased;
  if (ordering.release) pending &= ~kUnreleased;
  pending |= isLoad ? reads : writes;
  if (inst.op == Op::Store && access.space != Space::Lds) pending |= kUnreleased;
  return ordering;
}

}  // namespace

std::vector<uint32_t> pointerArguments(const Function& function) {
  std::vector<ir::Value> pending;
  for (const Block& block : function.blocks) {
    for (const ir::Value value : block.body) {
      if (!accessesMemory(function[value].op)) continue;
      const ir::Value address =
          function.operand(value, function.access(value).space == Space::Buffer ? kBase : kAddress);
      if (function[address].type == Type::B64) pending.push_back(address);
    }
  }
  std::vector<uint32_t> offsets;
  std::vector<bool> seen(function.insts.size());
  while (!pending.empty()) {
    const ir::Value value = pending.back();
    pending.pop_back();
    if (seen[indexOf(value)]) continue;
    seen[indexOf(value)] = true;
    const Inst& inst = function[value];
    if (inst.op == Op::Kernarg && inst.imm % 8 == 0) offsets.push_back(inst.imm);
    auto sources = passedOn(function, value);
    if (inst.op == Op::Add) sources = function.operands(value);
    if (inst.op == Op::Pack || inst.op == Op::Low || inst.op == Op::Sub) sources = function.operands(value).first(1);
    if (inst.op == Op::And && function.constantOf(function.operand(value, 1))) sources = function.operands(value);
    pending.insert(pending.end(), sources.begin(), sources.end());
  }
  return offsets;
}

bool interruptsHost(const Function& function) {
  return std::ranges::any_of(function.insts, [](const Inst& inst) {
    return inst.op == Op::Service && static_cast<Service>(inst.imm) == Service::Interrupt;
  });
}

Alignments::Alignments(const Function& function, std::span<const uint32_t> pointerOffsets, uint32_t pointerAlignment)
    : function_(function), zeros_(function.insts.size(), kMostZeros) {
  for (size_t index = 0; index < zeros_.size(); ++index) {
    const Inst& inst = function.insts[index];
    if (!isLeaf(inst.op) || inst.op == Op::Undef) continue;
    const bool isPointer = inst.op == Op::Kernarg && std::ranges::count(pointerOffsets, inst.imm) != 0;
    const bool isCodeBase = inst.op == Op::Input && static_cast<Input>(inst.imm) == Input::CodeBase;
    zeros_[index] = trailingZeros(isPointer || isCodeBase ? pointerAlignment : inst.maybeSetBits);
  }
  untilSettled(function, [&](ir::Value value) {
    uint8_t& zeros = zeros_[indexOf(value)];
    const unsigned now =
        std::min<unsigned>(zeros, std::max(derive(value), trailingZeros(function[value].maybeSetBits)));
    return std::exchange(zeros, now) != now;
  });

  zerosInRange_ = zeros_;
  for (uint32_t index = 0; index < zeros_.size(); ++index) {
    const Op op = function.insts[index].op;
    if (op == Op::Phi || op == Op::Select || function.constantOf(static_cast<ir::Value>(index)) == UINT32_MAX) {
      zerosInRange_[index] = kMostZeros;
    }
  }
  untilSettled(function, [&](ir::Value value) {
    const unsigned now = deriveInRange(value);
    return std::exchange(zerosInRange_[indexOf(value)], now) != now;
  });
}

unsigned Alignments::deriveInRange(ir::Value value) const {
  uint8_t zeros = zerosInRange_[indexOf(value)];
  if (function_[value].op != Op::Phi && function_[value].op != Op::Select) return zeros;
  for (const ir::Value source : passedOn(function_, value)) zeros = std::min(zeros, zerosInRange_[indexOf(source)]);
  return zeros;
}

unsigned Alignments::derive(ir::Value value) const {
  const auto at = [&](unsigned operand) -> unsigned { return zeros_[indexOf(function_.operand(value, operand))]; };
  const auto count = [&] { return function_.constantOf(function_.operand(value, 1)); };
  switch (function_[value].op) {
    case Op::Add:
    case Op::Sub:
    case Op::Or:
    case Op::Xor:
    case Op::MinS:
    case Op::MinU:
    case Op::MaxS:
    case Op::MaxU: return std::min(at(0), at(1));
    case Op::And: return std::max(at(0), at(1));
    case Op::Mul: return at(0) + at(1);
    case Op::Shl: return at(0) + count().value_or(0);
    case Op::LShr:
    case Op::AShr: return at(0) - std::min<unsigned>(at(0), count().value_or(kMostZeros));
    case Op::Pack:
    case Op::Low:
    case Op::ZeroExtend:
    case Op::SignExtend: return at(0);
    default: break;
  }
  const auto sources = passedOn(function_, value);
  unsigned zeros = sources.empty() ? 0 : kMostZeros;
  for (const ir::Value source : sources) zeros = std::min<unsigned>(zeros, zeros_[indexOf(source)]);
  return zeros;
}

unsigned Alignments::of(ir::Value access) const {
  const MemoryAccess what = function_.access(access);
  const auto& ofAddress = what.space == Space::Buffer && what.offset >= 0 ? zerosInRange_ : zeros_;
  return 1U << std::min<unsigned>({ofAddress[indexOf(function_.operand(access, kAddress))],
                                   zeros_[indexOf(function_.operand(access, kBase))], trailingZeros(what.offset)});
}

std::vector<Ordering> findOrderings(const Function& function) {
  std::vector<Ordering> orderings(function.insts.size());
  std::vector<unsigned> atStart(function.blocks.size());
  for (bool changed = true; changed;) {
    changed = false;
    for (BlockId id = 0; id < function.blocks.size(); ++id) {
      unsigned pending = atStart[id];
      for (const ir::Value value : function.blocks[id].body)
        orderings[indexOf(value)] = advance(function, value, pending);
      for (const BlockId next : function.blocks[id].end.successors()) {
        changed |= (pending & ~atStart[next]) != 0;
        atStart[next] |= pending;
      }
    }
  }
  return orderings;
}

std::vector<bool> findMasksToKeepAsBits(const Function& function, unsigned slots, const std::vector<bool>& isApart) {
  constexpr unsigned kMostPredicatePhis = 4;
  const auto isApartAt = [&](BlockId id) { return isApart[id]; };
  const auto isMask = [&](ir::Value value) {
    const Inst& inst = function[value];
    return inst.type == Type::B1 && inst.perLane && !isApartAt(inst.block) &&
           (inst.op != Op::Phi || std::ranges::none_of(function.blocks[inst.block].predecessors, isApartAt));
  };
  std::vector<bool> inBits(function.insts.size());
  for (const Block& block : function.blocks) {
    if (std::ranges::count_if(block.phis, isMask) * slots <= kMostPredicatePhis) continue;
    for (const ir::Value phi : block.phis) inBits[indexOf(phi)] = isMask(phi);
  }
  untilSettled(function, [&](ir::Value value) {
    const Op op = function[value].op;
    const bool isLogic = op == Op::Phi || op == Op::And || op == Op::Or || op == Op::Xor || op == Op::Not;
    if (!isLogic || !isMask(value) || inBits[indexOf(value)]) return false;
    inBits[indexOf(value)] =
        std::ranges::any_of(function.operands(value), [&](ir::Value v) { return inBits[indexOf(v)]; });
    return static_cast<bool>(inBits[indexOf(value)]);
  });
  return inBits;
}

std::vector<bool> findAddressesPastLds(const Function& function) {
  constexpr uint32_t kLargestLds = 160 << 10;
  std::vector<bool> past(function.insts.size());
  for (size_t index = 0; index < past.size(); ++index) {
    past[index] = function.insts[index].op == Op::Const && function.insts[index].imm >= kLargestLds;
  }
  untilSettled(function, [&](ir::Value value) {
    const bool adds = function[value].op == Op::Add;
    const auto leadsPast = [&](ir::Value source) {
      const bool stepsBack = adds && function.constantOf(source).value_or(0) > UINT32_MAX - kLargestLds;
      return past[indexOf(source)] && !stepsBack;
    };
    if (past[indexOf(value)]) return false;
    past[indexOf(value)] = std::ranges::any_of(adds ? function.operands(value) : passedOn(function, value), leadsPast);
    return static_cast<bool>(past[indexOf(value)]);
  });
  return past;
}

std::vector<bool> findUsesAsBits(const Function& function) {
  std::vector<bool> asBits(function.insts.size());
  for (uint32_t index = 0; index < asBits.size(); ++index) {
    const Op op = function.insts[index].op;
    if ((op >= Op::FAdd && op <= Op::FRound && op != Op::FMin && op != Op::FMax) ||
        (op >= Op::FEq && op <= Op::FUnordered))
      continue;
    for (const ir::Value operand : function.operands(static_cast<ir::Value>(index))) asBits[indexOf(operand)] = true;
  }
  return asBits;
}

std::vector<bool> findSignallingNans(const Function& function) {
  constexpr uint32_t kQuietBit = 1 << 22;
  constexpr uint32_t kInfinity = 0x7f800000;
  std::vector<bool> signalling(function.insts.size());
  for (size_t index = 0; index < signalling.size(); ++index) {
    const Inst& inst = function.insts[index];
    const bool isPlain = inst.op == Op::Const && ((inst.imm & INT32_MAX) <= kInfinity || (inst.imm & kQuietBit) != 0);
    signalling[index] = isLeaf(inst.op) && inst.op != Op::Undef && !isPlain;
  }
  untilSettled(function, [&](ir::Value value) {
    const Op op = function[value].op;
    const bool computes = (op >= Op::FAdd && op <= Op::FRound) || op == Op::F32FromS32 || op == Op::F32FromU32 ||
                          op == Op::F32FromF16 || op == Op::F32FromF64 || (op >= Op::Exp2 && op <= Op::RoughRsqrt);
    const auto sources = op >= Op::FNeg && op <= Op::Flush ? function.operands(value) : passedOn(function, value);
    const bool may =
        sources.empty() ? !computes : std::ranges::any_of(sources, [&](ir::Value v) { return signalling[indexOf(v)]; });
    if (!may || signalling[indexOf(value)]) return false;
    signalling[indexOf(value)] = true;
    return true;
  });
  return signalling;
}

}  // namespace gfxrun::translator::lanes
