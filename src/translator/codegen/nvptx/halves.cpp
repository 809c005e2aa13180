#include "translator/codegen/nvptx/halves.h"

#include <llvm/ADT/APFloat.h>

#include <algorithm>
#include <bit>

#include "translator/codegen/nvptx/inline_ptx.h"

namespace gfxrun::translator::nvptx {
namespace {

using ir::Op;
using llvm::Value;

/// Null for an operation that has no f16 form.
const char* instructionFor(Op op) {
  switch (op) {
    case Op::FAdd: return "add.rn.f16x2 $0, $1, $2;";
    case Op::FSub: return "sub.rn.f16x2 $0, $1, $2;";
    case Op::FMul: return "mul.rn.f16x2 $0, $1, $2;";
    case Op::FmaToOdd: return "fma.rn.f16x2 $0, $1, $2, $3;";
    default: return nullptr;
  }
}

}  // namespace

Halves::Halves(const ir::Function& function, llvm::IRBuilder<>& builder) : f_(function), b_(builder) {
  for (const ir::Block& block : f_.blocks) {
    ir::Value single = ir::Value::None;
    for (const ir::Value value : block.body) {
      std::optional<Operation> operation = operationOf(value);
      if (!operation) continue;
      // A pair is computed where its lower half stands.
      const auto isReady = [&](const Source& source) {
        return source.word == ir::Value::None || ir::isLeaf(f_[source.word].op) || source.word < single;
      };
      if (single != ir::Value::None && f_[single].pc == f_[value].pc && f_[single].perLane == f_[value].perLane &&
          operations_.at(single).op == operation->op && std::ranges::all_of(operation->sources, isReady)) {
        operations_.at(single).upper = value;
        operation->lower = single;
      }
      single = operation->lower == ir::Value::None ? value : ir::Value::None;
      operations_.emplace(value, std::move(*operation));
    }
  }
}

std::optional<Halves::Source> Halves::sourceOf(ir::Value widened) const {
  if (const auto bits = f_.constantOf(widened)) {
    llvm::APFloat number(std::bit_cast<float>(static_cast<uint32_t>(*bits)));
    bool inexact = false;
    number.convert(llvm::APFloat::IEEEhalf(), llvm::APFloat::rmNearestTiesToEven, &inexact);
    if (inexact) return std::nullopt;
    return Source{.constant = static_cast<uint16_t>(number.bitcastToAPInt().getZExtValue())};
  }
  Source source;
  source.negated = f_[widened].op == Op::FNeg;
  if (source.negated) widened = f_.operand(widened, 0);
  source.absolute = f_[widened].op == Op::FAbs;
  if (source.absolute) widened = f_.operand(widened, 0);
  if (f_[widened].op != Op::F32FromF16) return std::nullopt;

  source.word = f_.operand(widened, 0);
  const auto peel = [&](Op op, uint64_t constant) {
    if (f_[source.word].op != op || f_.constantOf(f_.operand(source.word, 1)) != constant) return false;
    source.word = f_.operand(source.word, 0);
    return true;
  };
  peel(Op::And, UINT16_MAX);
  source.high = peel(Op::LShr, 16);
  return source;
}

std::optional<Halves::Operation> Halves::operationOf(ir::Value value) const {
  if (f_[value].op != Op::F16FromF32 || instructionFor(f_[f_.operand(value, 0)].op) == nullptr) return std::nullopt;
  Operation operation{f_[f_.operand(value, 0)].op, {}};
  for (const ir::Value operand : f_.operands(f_.operand(value, 0))) {
    const std::optional<Source> source = sourceOf(operand);
    if (!source) return std::nullopt;
    operation.sources.push_back(*source);
  }
  return operation;
}

Value* Halves::join(Source lower, Source upper, unsigned slot, lanes::ValueOf valueOf) {
  // An earlier result is taken from the word that it was computed in.
  const auto wordOf = [&](Source& source) -> Value* {
    if (source.word == ir::Value::None) return b_.getInt32(source.constant);
    const auto earlier = operations_.find(source.word);
    if (earlier == operations_.end() || source.high) return valueOf(source.word);
    source.high = earlier->second.lower != ir::Value::None;
    return results_.at({source.high ? earlier->second.lower : source.word, f_[source.word].perLane ? slot : 0});
  };
  Value* first = wordOf(lower);
  Value* second = wordOf(upper);
  auto* pair = llvm::FixedVectorType::get(b_.getInt16Ty(), 2);
  Value* both = b_.CreateShuffleVector(b_.CreateBitCast(first, pair), b_.CreateBitCast(second, pair),
                                       {lower.high ? 1 : 0, upper.high ? 3 : 2});
  const auto signs = [](bool low, bool high) { return (low ? 0x8000U : 0) | (high ? 0x80000000U : 0); };
  both = b_.CreateAnd(b_.CreateBitCast(both, b_.getInt32Ty()), ~signs(lower.absolute, upper.absolute));
  return b_.CreateXor(both, signs(lower.negated, upper.negated));
}

Value* Halves::emit(ir::Value value, unsigned slot, lanes::ValueOf valueOf) {
  const auto found = operations_.find(value);
  if (found == operations_.end()) return nullptr;
  const Operation& operation = found->second;
  if (operation.lower != ir::Value::None) return b_.CreateLShr(results_.at({operation.lower, slot}), 16);
  const Operation& upper = operation.upper != ir::Value::None ? operations_.at(operation.upper) : operation;
  lanes::Words operands;
  for (size_t n = 0; n < operation.sources.size(); ++n) {
    operands.push_back(join(operation.sources[n], upper.sources[n], slot, valueOf));
  }
  Value* both = results_[{value, slot}] = inlinePtx(b_, Purity::Pure, instructionFor(operation.op), 1, operands)[0];
  return b_.CreateAnd(both, UINT16_MAX);
}

}  // namespace gfxrun::translator::nvptx
