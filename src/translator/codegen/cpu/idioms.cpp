// Lane-wise work for which the host has a shorter way than LLVM finds. Each gives the same bits as the plain one.

#include <llvm/IR/IntrinsicsX86.h>

#include "translator/codegen/cpu/emitter.h"

namespace gfxrun::translator {

using ir::Op;
using llvm::Value;

Value* Emitter::emitIdiom(ir::Value value) {
  switch (function[value].op) {
    case Op::High: return emitHighProduct(value);
    case Op::Select: return emitChoiceOfFloats(value);
    case Op::RoughRsqrt: return emitInverseRoot(value);
    default: return b.isa == abi::HostIsa::Avx512Vnni ? emitDotChain(value) : nullptr;
  }
}

/// A dot product of bytes, or a sum that adds one.
Value* Emitter::emitDotChain(ir::Value value) {
  const auto isDot = [this](ir::Value candidate) {
    return function[candidate].op == Op::Dot4S || function[candidate].op == Op::Dot4US;
  };
  Value* zero = llvm::Constant::getNullValue(b.vectorOf(b.waveSize, 32));
  DotSum sum{zero, zero};
  ir::Value dot = value;
  if (function[value].op == Op::Add) {
    const unsigned side = isDot(function.operand(value, 1)) ? 1 : 0;
    dot = function.operand(value, side);
    const ir::Value addend = function.operand(value, 1 - side);
    if (isDot(dot)) sum = dotSums_.contains(addend) ? dotSums_.at(addend) : DotSum{lanes(addend), zero};
  }
  if (!isDot(dot) || rarelyNeeded_[indexOf(value)]) return nullptr;
  const bool bothSigned = function[dot].op == Op::Dot4S;
  const unsigned biased = bothSigned && !function[function.operand(dot, 1)].perLane ? 1 : 0;
  sum = dotSums_[value] =
      addDotProduct(b, sum, bothSigned, lanes(function.operand(dot, biased)), lanes(function.operand(dot, 1 - biased)));
  return b.CreateSub(sum.biased, sum.bias);
}

/// The high half of a product of words, as in every division by a variable. LLVM has good code for that only if it sees
/// both factors being widened.
Value* Emitter::emitHighProduct(ir::Value value) {
  const ir::Value product = function.operand(value, 0);
  if (!isWhole() || function[product].op != Op::Mul) return nullptr;
  Values factors;
  for (const ir::Value factor : function.operands(product)) {
    if (function[factor].op == Op::ZeroExtend) {
      factors.push_back(lanes(function.operand(factor, 0)));
    } else if (!function[factor].perLane && function[factor].maybeSetBits <= UINT32_MAX) {
      factors.push_back(b.splat(b.CreateTrunc(get(factor), b.getInt32Ty())));
    } else {
      return nullptr;
    }
  }
  // The even lanes are multiplied where they lie, and the odd ones after a shift.
  llvm::Type* pairs = b.vectorOf(b.waveSize / 2, 64);
  const auto even = [&](unsigned side) { return b.CreateAnd(b.CreateBitCast(factors[side], pairs), UINT32_MAX); };
  const auto odd = [&](unsigned side) { return b.CreateLShr(b.CreateBitCast(factors[side], pairs), 32); };
  std::vector<int> highHalves(b.waveSize);
  for (unsigned lane = 0; lane < b.waveSize; ++lane)
    highHalves[lane] = static_cast<int>((lane | 1) + lane % 2 * b.waveSize);
  return b.CreateShuffleVector(b.CreateBitCast(b.CreateMul(even(0), even(1)), factors[0]->getType()),
                               b.CreateBitCast(b.CreateMul(odd(0), odd(1)), factors[0]->getType()), highHalves);
}

/// Float arithmetic takes a mask for nothing, but only if the choice is made between floats.
Value* Emitter::emitChoiceOfFloats(ir::Value value) {
  const auto operands = function.operands(value);
  const Op chosen = function[operands[1]].op;
  if (!function[operands[0]].perLane || (chosen != Op::Fma && chosen != Op::FMul)) return nullptr;
  llvm::Type* type = typeOf(function[value]);
  llvm::Type* floats = type->getWithNewType(function[value].type == ir::Type::B64 ? b.getDoubleTy() : b.getFloatTy());
  const auto real = [&](ir::Value operand) { return b.CreateBitCast(lanes(operand), floats); };
  return b.CreateBitCast(b.CreateSelect(lanes(operands[0]), real(operands[1]), real(operands[2])), type);
}

/// 1 / sqrt(x) would wait for the divider twice. Markstein's iteration finds the same correctly rounded root on the
/// multipliers, as long as none of its steps can underflow or overflow. tests/hip/libm.hip tries every mantissa.
Value* Emitter::emitInverseRoot(ir::Value value) {
  constexpr uint32_t kLeast = std::bit_cast<uint32_t>(0x1p-60F);
  constexpr uint32_t kMost = std::bit_cast<uint32_t>(0x1p126F);
  Value* bitsOfX = lanes(function.operand(value, 0));
  llvm::Type* words = bitsOfX->getType();
  llvm::Type* floats = words->getWithNewType(b.getFloatTy());
  Value* x = b.CreateBitCast(bitsOfX, floats);
  const auto iterate = [&] {
    Values estimates = b.split(x);
    for (Value*& part : estimates)
      part = b.CreateIntrinsic(llvm::Intrinsic::x86_avx512_rsqrt14_ps_512, {part, part, b.getInt16(UINT16_MAX)});
    Value* estimate = b.join(estimates);
    Value* half = llvm::ConstantFP::get(floats, 0.5);
    Value* root = b.CreateFMul(x, estimate);
    Value* halfInverse = b.CreateFMul(half, estimate);
    Value* error = b.CreateFMA(b.CreateFNeg(root), halfInverse, half);
    root = b.CreateFMA(root, error, root);
    halfInverse = b.CreateFMA(halfInverse, error, halfInverse);
    return Values{b.CreateFMA(b.CreateFMA(b.CreateFNeg(root), root, x), halfInverse, root)};
  };
  Value* outside = b.CreateICmpUGT(b.CreateSub(bitsOfX, llvm::ConstantInt::get(words, kLeast)),
                                   llvm::ConstantInt::get(words, kMost - kLeast));
  Value* root = either(b.CreateIsNull(b.ballot(outside)), iterate,
                       [&] { return Values{b.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x)}; })[0];
  return b.CreateBitCast(b.CreateFDiv(llvm::ConstantFP::get(floats, 1), root), words);
}

}  // namespace gfxrun::translator
