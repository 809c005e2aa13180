#include "translator/codegen/cpu/lookahead.h"

#include <algorithm>

#include "translator/codegen/cpu/emitter.h"
#include "translator/codegen/lane_wise.h"

namespace gfxrun::translator {
namespace {

using ir::Op;
using llvm::Value;

/// Far enough for memory to answer meanwhile. A long kernel gets none, since its own work would evict the lines.
unsigned groupsAhead(const ir::Function& function, const ir::Variant& variant) {
  constexpr size_t kInstructionsAhead = 2048;
  constexpr size_t kLongestGroup = 16384;
  constexpr size_t kUsualGroupSize = 256;
  const size_t items = size_t{variant.groupSize[0]} * variant.groupSize[1] * variant.groupSize[2];
  const size_t lanes = std::max<size_t>(items != 0 ? items : kUsualGroupSize, function.waveSize());
  const size_t work = function.insts.size() * lanes / 32;
  return work > kLongestGroup ? 0 : std::clamp<size_t>(kInstructionsAhead / (work + 1), 2, 8);
}

/// A turn of such a loop lasts long enough for memory to answer. The processor foresees shorter loops by itself.
std::vector<bool> findLongLoops(const ir::Function& function) {
  constexpr size_t kLongBlock = 256;
  const std::vector<ir::BlockId> cycles = ir::findCycles(function);
  std::set<ir::BlockId> longOnes;
  for (ir::BlockId id = 0; id < cycles.size(); ++id) {
    const std::vector<ir::Value>& body = function.blocks[id].body;
    if (body.size() >= kLongBlock ||
        std::ranges::any_of(body, [&](ir::Value value) { return isBarrier(function[value]); }))
      longOnes.insert(cycles[id]);
  }
  std::vector<bool> isInside(cycles.size());
  for (ir::BlockId id = 0; id < cycles.size(); ++id)
    isInside[id] = cycles[id] != ir::kNoCycle && longOnes.contains(cycles[id]);
  return isInside;
}

}  // namespace

Lookahead::Lookahead(Emitter& emitter, llvm::Instruction* entry)
    : e_(emitter),
      entry_(entry),
      groupsAhead_(groupsAhead(emitter.function, emitter.request.variant)),
      inLongLoop_(findLongLoops(emitter.function)) {}

Value* Lookahead::invariant(ir::Value value) {
  const ir::Inst& inst = e_.function[value];
  if (inst.op == Op::Const || inst.op == Op::Kernarg) return e_.get(value);
  if (inst.op == Op::Input) {
    const auto input = static_cast<ir::Input>(inst.imm);
    return input >= ir::Input::GroupSizeX && input <= ir::Input::GroupSizeZ ? e_.get(value) : nullptr;
  }
  if (inst.perLane || !ir::isEvaluable(inst.op)) return nullptr;
  if (const auto known = invariants_.find(value); known != invariants_.end()) return known->second;
  Values operands;
  for (const ir::Value operand : e_.function.operands(value)) operands.push_back(invariant(operand));
  return invariants_[value] =
             std::ranges::count(operands, nullptr) == 0 ? emitLaneWise(e_.b, inst.op, operands) : nullptr;
}

Value* Lookahead::sum(Value* x, Value* y) { return x == nullptr ? y : y == nullptr ? x : e_.b.CreateAdd(x, y); }

Value* Lookahead::deriveStep(ir::Value value) {
  VectorBuilder& b = e_.b;
  const ir::Inst& inst = e_.function[value];
  const auto operands = e_.function.operands(value);
  const auto scaled = [&](llvm::Instruction::BinaryOps how, ir::Value moving, ir::Value fixed) -> Value* {
    Value* step = stepOf(moving);
    Value* amount = step != nullptr ? invariant(fixed) : nullptr;
    if (amount == nullptr) return nullptr;
    amount = b.CreateSExt(amount, b.getInt64Ty());
    return b.CreateBinOp(how, step, how == llvm::Instruction::Mul ? amount : b.CreateAnd(amount, 63));
  };
  switch (inst.op) {
    case Op::Input: return static_cast<ir::Input>(inst.imm) == ir::Input::GroupIdX ? b.getInt64(groupsAhead_) : nullptr;
    case Op::Add:
    case Op::Or: return sum(stepOf(operands[0]), stepOf(operands[1]));
    case Op::Sub: return stepOf(operands[1]) == nullptr ? stepOf(operands[0]) : nullptr;
    case Op::Mul:
      return sum(scaled(llvm::Instruction::Mul, operands[0], operands[1]),
                 scaled(llvm::Instruction::Mul, operands[1], operands[0]));
    case Op::Shl: return scaled(llvm::Instruction::Shl, operands[0], operands[1]);
    case Op::LShr:
    case Op::AShr: return scaled(llvm::Instruction::AShr, operands[0], operands[1]);
    case Op::Low:
    case Op::Pack:
    case Op::ZeroExtend:
    case Op::SignExtend: return stepOf(operands[0]);
    // A mask that keeps the middle bits only aligns its operand, or cuts it to size.
    case Op::And:
      return (e_.function.constantOf(operands[1]).value_or(0) >> 20 & 1) != 0 ? stepOf(operands[0]) : nullptr;
    case Op::MinS:
    case Op::MinU:
    case Op::MaxS:
    case Op::Select:
    case Op::Phi:
      for (const ir::Value choice : operands) {
        if (Value* step = stepOf(choice)) return step;
      }
      return nullptr;
    default: return nullptr;
  }
}

Value* Lookahead::stepOf(ir::Value value) {
  // The entry that is made first ends the way round a loop.
  if (const auto [known, isNew] = steps_.try_emplace(value, nullptr); !isNew) return known->second;
  Value* step = e_.function[value].type == ir::Type::B1 ? nullptr : deriveStep(value);
  return steps_[value] = step;
}

Value* Lookahead::stepInLoop(ir::Value access, Value* pointer) {
  const ir::Inst& inst = e_.function[access];
  if (!inLongLoop_[inst.block] || inst.op != Op::Load) return nullptr;
  llvm::IRBuilder<> atEntry(entry_);
  Value* last = atEntry.CreateAlloca(atEntry.getInt64Ty());
  atEntry.CreateStore(atEntry.getInt64(0), last);
  VectorBuilder& b = e_.b;
  Value* before = b.CreateLoad(b.getInt64Ty(), last);
  Value* now = b.CreatePtrToInt(pointer, b.getInt64Ty());
  b.CreateStore(now, last);
  return b.CreateSelect(b.CreateIsNull(before), before, b.CreateSub(now, before));
}

Value* Lookahead::stepFor(ir::Value access, ir::Value address, Value* pointer) {
  if (Value* step = stepInLoop(access, pointer)) return step;
  if (groupsAhead_ == 0) return nullptr;
  const llvm::IRBuilderBase::InsertPointGuard guard(e_.b);
  e_.b.SetInsertPoint(entry_);
  return sum(stepOf(e_.function.operand(access, ir::kBase)), stepOf(address));
}

bool Lookahead::isNewLine(ir::Value access, ir::Value address, int64_t distance) {
  const int64_t line = (e_.function.access(access).offset + distance) >> 6;
  return prefetchedLines_.emplace(e_.function[access].block, e_.function.operand(access, ir::kBase), address, line)
      .second;
}

}  // namespace gfxrun::translator
