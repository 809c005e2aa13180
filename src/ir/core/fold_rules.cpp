#include "ir/core/fold_rules.h"

#include <utility>

namespace gfxrun::ir {
namespace {

/// Whether `sum` is the high half of a wide value with the low half `lowHalf`, plus other terms.
Expr joinAddedToHigh(Expr lowHalf, Expr sum, unsigned depth) {
  if (sum.op() == Op::High) return low(sum[0]).is(lowHalf) ? sum[0] : Expr{};
  if (sum.op() != Op::Add || depth == 0) return {};
  for (const unsigned side : {0, 1}) {
    if (const Expr wide = joinAddedToHigh(lowHalf, sum[side], depth - 1))
      return wide + pack(sum.like(0), sum[1 - side]);
  }
  return {};
}

Expr withoutFlush(Expr a) { return a.op() == Op::Flush ? a[0] : a; }

bool isScaled(Expr scaled, Expr value, Expr denominator, Expr numerator) {
  scaled = withoutFlush(scaled);
  return scaled.op() == Op::DivScale && scaled[0].is(value) && scaled[1].is(denominator) && scaled[2].is(numerator);
}

/// Whether `residual` is n - d * q, for the scaled n and d.
bool isResidual(Expr residual, Expr quotient, Expr denominator, Expr numerator) {
  residual = withoutFlush(residual);
  return residual.op() == Op::Fma && withoutFlush(residual[0]).op() == Op::FNeg &&
         isScaled(withoutFlush(residual[0])[0], denominator, denominator, numerator) &&
         withoutFlush(residual[1]).is(withoutFlush(quotient)) &&
         isScaled(residual[2], numerator, denominator, numerator);
}

/// Whether `refined` is r + r * (1 - d * r), after `steps` such steps from the reciprocal of the scaled d.
bool isRefinedReciprocal(Expr refined, Expr denominator, Expr numerator, unsigned steps) {
  refined = withoutFlush(refined);
  if (steps == 0) return refined.op() == Op::Reciprocal && isScaled(refined[0], denominator, denominator, numerator);
  if (refined.op() != Op::Fma) return false;
  const Expr previous = withoutFlush(refined[2]);
  const unsigned errorSide = withoutFlush(refined[0]).is(previous) ? 1 : 0;
  const Expr error = withoutFlush(refined[errorSide]);
  return withoutFlush(refined[1 - errorSide]).is(previous) && error.op() == Op::Fma && error[0].op() == Op::FNeg &&
         isScaled(error[0][0], denominator, denominator, numerator) && withoutFlush(error[1]).is(previous) &&
         error[2].is(error.real(1)) && isRefinedReciprocal(previous, denominator, numerator, steps - 1);
}

/// Whether `quotient` is n * r, corrected by its residual `steps` times.
bool isRefinedQuotient(Expr quotient, Expr reciprocal, Expr denominator, Expr numerator, unsigned steps) {
  quotient = withoutFlush(quotient);
  if (quotient.op() != (steps == 0 ? Op::FMul : Op::Fma) || !withoutFlush(quotient[1]).is(withoutFlush(reciprocal))) {
    return false;
  }
  if (steps == 0) return isScaled(quotient[0], numerator, denominator, numerator);
  return isResidual(quotient[0], quotient[2], denominator, numerator) &&
         isRefinedQuotient(quotient[2], reciprocal, denominator, numerator, steps - 1);
}

}  // namespace

Expr foldPack(Expr lowHalf, Expr highHalf) {
  if (highHalf.isConstant(0)) return zext(lowHalf);
  if (lowHalf.op() == Op::Undef && highHalf.op() == Op::Undef) {
    return lowHalf.with(lowHalf.function().leaf(Op::Undef, Type::B64, 0));
  }
  if (highHalf.op() == Op::AShr && highHalf[0].is(lowHalf) && highHalf[1].isConstant(31)) return sext(lowHalf);
  if (const Expr wide = joinAddedToHigh(lowHalf, highHalf, 2)) return wide;
  if (lowHalf.op() == Op::Low && high(lowHalf[0]).is(highHalf)) return lowHalf[0];
  if (lowHalf.op() == Op::Select && highHalf.op() == Op::Select && lowHalf[0].is(highHalf[0]) &&
      lowHalf.inst().imm == highHalf.inst().imm) {
    const Expr ifTrue = pack(lowHalf[1], highHalf[1]);
    const Expr ifFalse = pack(lowHalf[2], highHalf[2]);
    return lowHalf.inst().imm == kByExec ? selectByExec(lowHalf[0], ifTrue, ifFalse)
                                         : select(lowHalf[0], ifTrue, ifFalse);
  }
  return {};
}

/// Two terms may hold one half each of a value that was whole.
Expr foldWideAdd(Expr a, Expr b) {
  const auto isSplit = [](Expr wide) { return wide.op() == Op::Pack || wide.op() == Op::ZeroExtend; };
  if (!isSplit(a) || !isSplit(b)) return {};
  for (const auto& [first, second] : {std::pair(a, b), std::pair(b, a)}) {
    if (second.op() == Op::Pack && second[1].op() == Op::High && low(second[1][0]).is(first[0])) {
      return second[1][0] + pack(second[0], high(first));
    }
  }
  return {};
}

Expr foldLow(Expr wide) {
  switch (wide.op()) {
    case Op::Pack:
    case Op::ZeroExtend:
    case Op::SignExtend: return wide[0];
    case Op::Undef: return wide.with(wide.function().leaf(Op::Undef, Type::B32, 0));
    case Op::Add:
    case Op::Sub:
    case Op::Mul: return apply(wide.op(), low(wide[0]), low(wide[1]));
    case Op::Shl: return wide[1].constant() && *wide[1].constant() < 32 ? low(wide[0]) << wide[1] : Expr{};
    default: return {};
  }
}

Expr foldHigh(Expr wide) {
  switch (wide.op()) {
    case Op::Pack: return wide[1];
    case Op::ZeroExtend: return wide[0].like(0);
    case Op::SignExtend: return ashr(wide[0], 31);
    case Op::Undef: return wide.with(wide.function().leaf(Op::Undef, Type::B32, 0));
    default: return {};
  }
}

/// The guest adds 64-bit values in two steps: the low halves, which gives a carry, and then a + b + carry. So this is
/// the high half of a wide sum. But the carry does not say which of its two terms belongs under a and which under b.
/// Either pairing gives the right sum; the one that the program meant makes wide values that fold further, such as a
/// pointer and an index. So both are scored.
Expr foldAddWithCarry(Expr a, Expr b, Expr carry) {
  if (carry.constant()) return a + b + *carry.constant();
  if (carry.op() != Op::Carry) return {};
  // A Pack folds away if its halves came from one wide value.
  const auto wasWhole = [](Expr wide) { return wide.op() != Op::Pack; };
  const Expr x = pack(carry[0], a);
  const Expr y = pack(carry[1], b);
  if (wasWhole(x) && wasWhole(y)) return high(x + y);
  const auto score = [&](Expr p, Expr q) {
    // Halves that the same operation made, two phis say, may yet be joined.
    const auto termScore = [&](Expr wide) { return wasWhole(wide) ? 3 : wide[0].op() == wide[1].op() ? 1 : 0; };
    // Keeping a term uniform counts most, since an access then has a scalar base.
    return termScore(p) + termScore(q) + (p.perLane() && q.perLane() ? 0 : 4);
  };
  const Expr otherX = pack(carry[0], b);
  const Expr otherY = pack(carry[1], a);
  return score(otherX, otherY) > score(x, y) ? high(otherX + otherY) : high(x + y);
}

Expr foldSubWithBorrow(Expr a, Expr b, Expr borrow) {
  if (borrow.constant()) return a - b - *borrow.constant();
  return borrow.op() == Op::LtU && !borrow[0].isWide() ? high(pack(borrow[0], a) - pack(borrow[1], b)) : Expr{};
}

Expr foldFlush(Expr a) {
  switch (a.op()) {
    case Op::Flush:
    case Op::F32FromS32:
    case Op::F32FromU32:
    case Op::F32FromF16:
    case Op::RoughSqrt:
    case Op::RoughRsqrt:
    case Op::Exp2:
    case Op::Log2: return a;
    case Op::FAdd:
    case Op::FSub:
    case Op::FMul:
    case Op::Fma: return a.function().traits.flushDenormals ? a : Expr{};
    case Op::FrexpMantissa: return a.function().traits.flushDenormals ? Expr{} : a;
    case Op::FNeg: return fneg(flush(a[0]));
    default: return {};
  }
}

/// The whole Newton-Raphson sequence that the division helpers exist for yields the correctly rounded quotient.
Expr foldDivision(Expr quotient, Expr denominator, Expr numerator) {
  const Expr last = withoutFlush(quotient);
  if (last.op() != Op::DivFmas) return {};
  const Expr flag = last[3];
  const bool wide = quotient.isWide();
  const bool complete = flag.op() == Op::DivScaleFlag && flag[0].is(numerator) && flag[1].is(denominator) &&
                        flag[2].is(numerator) && isResidual(last[0], last[2], denominator, numerator) &&
                        isRefinedReciprocal(last[1], denominator, numerator, wide ? 2 : 1) &&
                        isRefinedQuotient(last[2], last[1], denominator, numerator, wide ? 0 : 1);
  return complete ? fdiv(numerator, denominator) : Expr{};
}

}  // namespace gfxrun::ir
