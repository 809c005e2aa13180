// Accesses to an element of an array whose address is uniform, as most of those without a shape are.

#include "translator/codegen/cpu/access.h"

namespace gfxrun::translator {

using ir::Op;
using llvm::Value;

std::optional<Access::Indexed> Access::asIndexed() {
  constexpr unsigned kLargestShift = 8;
  if (!e_.isWhole() || (access_.space != ir::Space::Global && access_.space != ir::Space::Flat)) return std::nullopt;
  Indexed indexed{b_.getInt64(0), nullptr, 0};
  const auto addToBase = [&](Value* amount) {
    indexed.base = b_.CreateAdd(indexed.base, b_.CreateShl(amount, indexed.shift));
  };
  for (ir::Value rest = operand(ir::kAddress); function_[rest].perLane;) {
    const Op op = function_[rest].op;
    const auto operands = function_.operands(rest);
    if (op == Op::ZeroExtend || op == Op::SignExtend) {
      indexed.index = e_.lanes(operands[0]);
      if (op == Op::SignExtend || function_[operands[0]].maybeSetBits <= INT32_MAX) return indexed;
      // An unsigned index becomes a signed one that counts from the middle.
      indexed.index = b_.CreateXor(indexed.index, uint32_t{1} << 31);
      addToBase(b_.getInt64(uint64_t{1} << 31));
      return indexed;
    }
    if (op == Op::Add && function_[operands[0]].perLane != function_[operands[1]].perLane) {
      const unsigned side = function_[operands[0]].perLane ? 0 : 1;
      addToBase(e_.get(operands[1 - side]));
      rest = operands[side];
    } else if (const auto count = op == Op::Shl ? function_.constantOf(operands[1]) : std::nullopt;
               count && indexed.shift + *count <= kLargestShift) {
      indexed.shift += *count;
      rest = operands[0];
    } else {
      break;
    }
  }
  return std::nullopt;
}

/// `index` is a scalar or a vector.
Value* Access::addressAt(const Indexed& indexed, Value* index) {
  Value* wide = b_.CreateSExt(index, index->getType()->getWithNewBitWidth(64));
  return b_.CreateAdd(spreadLike(index, indexed.base), b_.CreateShl(wide, indexed.shift));
}

Values Access::byIndex(Indexed indexed) {
  Value* base = plus(indexed.base, access_.offset);
  // The indices just outside the range. Cut down to a word they let no more pass, and nothing overflows on the way
  // unless the base is negative.
  const auto [first, last] = rangeFor(4 * access_.words());
  const auto bound = [&](Value* address, int64_t beyond) {
    Value* index = plus(b_.CreateAShr(b_.CreateSub(address, base), indexed.shift), beyond);
    index = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, index, b_.getInt64(INT32_MIN));
    index = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, index, b_.getInt64(INT32_MAX));
    return b_.splat(b_.CreateTrunc(index, b_.getInt32Ty()));
  };
  Value* inside = b_.CreateAnd(b_.CreateICmpSGT(indexed.index, bound(plus(first, -1), 0)),
                               b_.CreateICmpSLT(indexed.index, bound(last, 1)));
  return guarded(both(b_.CreateIsNotNeg(base), inEveryLaneOf(maskBits(), inside)), [&] {
    llvm::Type* element = llvm::ArrayType::get(b_.getInt8Ty(), uint64_t{1} << indexed.shift);
    return gatherOrScatter(b_.CreateGEP(element, b_.CreateIntToPtr(base, b_.getPtrTy()), indexed.index), mask(), 4);
  });
}

}  // namespace gfxrun::translator
