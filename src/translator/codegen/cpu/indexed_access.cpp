// Accesses to an element of an array whose address is uniform, as most of those without a shape are.

#include <bit>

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
      indexed.maybeSetBits = function_[operands[0]].maybeSetBits;
      if (op == Op::SignExtend || indexed.maybeSetBits <= INT32_MAX) return indexed;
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

/// In LDS the base is a word.
std::optional<Access::Indexed> Access::asIndexedLds() {
  ir::Value index = operand(ir::kAddress);
  Value* base = b_.getInt32(0);
  if (const auto terms = function_.operands(index);
      e_.isWhole() && function_[index].op == Op::Add && function_[terms[0]].perLane != function_[terms[1]].perLane) {
    const unsigned side = function_[terms[0]].perLane ? 0 : 1;
    base = e_.get(terms[1 - side]);
    index = terms[side];
  }
  return Indexed{base, e_.lanes(index), 0, static_cast<uint32_t>(function_[index].maybeSetBits)};
}

/// A table that a few bits of the index span, as in a CRC or a quantised model, is loaded whole and read by shuffles.
std::optional<Access::Indexed> Access::asSmallTable() {
  const uint64_t mostBytes = b_.hasAvx512() ? 1024 : 128;
  if (!isLoad() || access_.bytes > 4 || !e_.deservesInlining(inst_) || e_.likelyShapeOf(value_)) return std::nullopt;
  const std::optional<Indexed> table = access_.space == ir::Space::Lds ? asIndexedLds() : asIndexed();
  const uint64_t offsets = table ? uint64_t{table->maybeSetBits} << table->shift : mostBytes;
  return offsets < mostBytes && offsets % access_.bytes == 0 ? table : std::nullopt;
}

Values Access::fromSmallTable(const Indexed& table) {
  const auto bytes = static_cast<int64_t>(
      std::bit_ceil(std::max<uint64_t>((uint64_t{table.maybeSetBits} << table.shift) + 1, b_.registerBytes)));
  Value* safe = b_.getTrue();
  Value* start = locateAt(table.base, ~uint64_t{0}, {0, bytes}, safe);
  const auto shuffled = [&] {
    Values registers;
    for (int64_t byte = 0; byte < bytes; byte += b_.registerBytes)
      registers.push_back(b_.loadUnaligned(b_.vectorOf(b_.registerBytes / 4, 32), b_.offset(start, byte)));
    Value* offsets = b_.CreateShl(table.index, table.shift);
    Value* words = lookUp(b_, registers, b_.CreateLShr(offsets, 2));
    if (access_.bytes == 4) return Values{words};
    Value* part = b_.CreateLShr(words, b_.CreateShl(b_.CreateAnd(offsets, 3), 3));
    return Values{b_.CreateAnd(part, (1U << 8 * access_.bytes) - 1)};
  };
  return e_.either(safe, shuffled, [this] { return withoutShape(); });
}

}  // namespace gfxrun::translator
