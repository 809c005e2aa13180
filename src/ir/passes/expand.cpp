// The composite operations, spelt in simple ones. Every engine that lacks one natively gets the same bits from here.

#include <cmath>
#include <initializer_list>
#include <utility>

#include "ir/passes/passes.h"

namespace gfxrun::ir {
namespace {

/// The highest power's coefficient comes first. All are least-squares fits at Chebyshev nodes.
Expr polynomial(Expr x, std::initializer_list<double> coefficients) {
  Expr sum;
  for (const double coefficient : coefficients) sum = sum ? fma(sum, x, x.real(coefficient)) : x.real(coefficient);
  return sum;
}

Expr notANumber(Expr like) { return like.like(formatOf(like).canonicalNan()); }
Expr infinity(Expr like) { return like.like(formatOf(like).infinity()); }
Expr quieted(Expr a) { return a | formatOf(a).quietBit(); }

/// Results below the smallest normal number are zero.
Expr exp2(Expr x) {
  // Adding this leaves the nearest integer in the low bits.
  const Expr rounder = x.real(0x1.8p23);
  const Expr capped = select(flt(x.real(128), x), x.real(128), x);
  const Expr shifted = fadd(capped, rounder);
  const Expr fraction = fsub(capped, fsub(shifted, rounder));
  const Expr power =
      polynomial(fraction, {0.000154614478, 0.00133908668, 0.00961805694, 0.0555035695, 0.240226507, 0.693147182, 1});
  return select(fle(x.real(-126), x), power + (shifted << 23), select(isNan(x), quieted(x), 0));
}

/// Denormal operands count as zero.
Expr log2(Expr x) {
  constexpr uint32_t kSqrtHalf = 0x3f3504f3;
  const Expr exponent = ashr(x - kSqrtHalf, 23);
  const Expr f = fsub(x - (exponent << 23), x.real(1));
  // The last coefficient is what 1 / ln 2 loses as a float.
  const Expr tail = polynomial(f, {-0.113492027, 0.184978738, -0.189016625, 0.204704002, -0.239885554, 0.288567424,
                                   -0.360684901, 0.480898172, -0.721347511, 1.92596299e-8});
  const Expr result = fadd(fma(f, x.real(1.44269502), fmul(f, tail)), apply(Op::F32FromS32, exponent));
  const Expr special =
      select(eq(x & kSingle.infinity(), 0), x.real(-INFINITY), select(eq(x, kSingle.infinity()), x, notANumber(x)));
  return select(ltU(x - kSingle.smallestNormal(), kSingle.infinity() - kSingle.smallestNormal()), result, special);
}

/// For at most a quarter turn.
Expr sinOfSmallTurn(Expr x) {
  const Expr sine = fmul(x, polynomial(fmul(x, x), {39.7607231, -76.5812836, 81.602478, -41.3416824, 6.28318548}));
  // The peak must be exact, and nothing may pass it.
  return select(fle(x.real(0.24997), fabs(x)), x.real(1) | (x & kSingle.signBit()), sine);
}

Expr withinHalfATurn(Expr x) { return fsub(x, apply(Op::FRound, x)); }

Expr sinTurns(Expr x) {
  const Expr turn = select(feq(x, x.real(0)), x, withinHalfATurn(x));
  const Expr mirrored = fsub(x.real(0.5) | (turn & kSingle.signBit()), turn);
  return sinOfSmallTurn(select(flt(x.real(0.25), fabs(turn)), mirrored, turn));
}

/// A bound on the size of a signed integer.
uint64_t magnitudeOf(Expr n, unsigned depth = 0) {
  constexpr uint64_t kUnbounded = uint64_t{1} << 31;
  constexpr unsigned kDeepest = 5;
  if (n.op() == Op::Const) return std::abs(int64_t{static_cast<int32_t>(n.inst().imm)});
  uint64_t bound = std::min(n.inst().maybeSetBits, kUnbounded);
  const auto of = [&](unsigned operand) { return magnitudeOf(n[operand], depth + 1); };
  if (depth < kDeepest && n.op() == Op::Select) bound = std::min(bound, std::max(of(1), of(2)));
  if (depth < kDeepest && (n.op() == Op::Add || n.op() == Op::Sub)) bound = std::min(bound, of(0) + of(1));
  return bound;
}

Expr ldexp(Expr x, Expr exponent) {
  const FloatFormat format = formatOf(x);
  const auto limited = [&](Expr n) { return clampS(n, 1 - format.bias(), format.bias()); };
  const auto times = [&](Expr y, Expr n) {
    const Expr biased = n + format.bias();
    return n.isConstant(0) ? y : fmul(y, (x.isWide() ? zext(biased) : biased) << format.fractionBits);
  };
  // The largest step comes last, so that only it can round.
  const uint64_t steps = (magnitudeOf(exponent) + format.bias() - 2) / (format.bias() - 1);
  const Expr last = steps <= 1 ? exponent : limited(exponent);
  const Expr middle = steps <= 1 ? exponent.like(0) : steps == 2 ? exponent - last : limited(exponent - last);
  const Expr first = steps <= 2 ? exponent.like(0) : limited(exponent - last - middle);
  const Expr scaled = times(times(times(x, first), middle), last);
  return scaled.is(x) ? fmul(x, x.real(1)) : scaled;
}

/// The mantissa, and the exponent.
std::pair<Expr, Expr> frexp(Expr a) {
  const FloatFormat format = formatOf(a);
  constexpr int kNormalisingShift = 64;
  const Expr denormal = eq(exponentField(a), 0);
  const Expr normal = select(denormal, fmul(a, a.real(0x1p64)), a);
  const Expr ordinary = flt(a.real(0), fabs(a)) & flt(fabs(a), a.like(format.infinity()));
  const Expr exponent =
      exponentField(normal) - select(denormal, format.bias() - 1 + kNormalisingShift, format.bias() - 1);
  return {select(ordinary, (normal & ~format.infinity()) | a.real(0.5), a), select(ordinary, exponent, 0)};
}

Expr fmaToOdd(Expr a, Expr b, Expr c) {
  // The product is exact. Knuth's two-sum gives what the addition lost, and the sum is then rounded to odd.
  const Expr product = fmul(a, b);
  const Expr sum = fadd(product, c);
  const Expr partOfC = fsub(sum, product);
  const Expr lost = fadd(fsub(product, fsub(sum, partOfC)), fsub(c, partOfC));
  return select(flt(a.real(0), fabs(lost)), (sum + ashr(lost ^ sum, a.width() - 1)) | 1, sum);
}

/// How a division's operands are scaled so that none of its steps overflows or loses bits to a denormal.
struct DivisionScaling {
  Expr scaled;
  Expr rescaleQuotient;
};

DivisionScaling scaleForDivision(Expr value, Expr denominator, Expr numerator) {
  const bool wide = value.isWide();
  const Expr up = fmul(value, value.real(wide ? 0x1p128 : 0x1p64));
  const Expr down = fmul(value, value.real(wide ? 0x1p-128 : 0x1p-64));
  const Expr isDenominator = feq(value, denominator);
  const Expr zero = feq(numerator, value.real(0)) | feq(denominator, value.real(0));
  // The manuals call a quotient tiny if it is a denormal. Cards go by the exponents, and set the flag for a zero too.
  const Expr exponent = exponentField(numerator) - exponentField(denominator);
  const Expr hugeQuotient = geS(exponent, wide ? 768 : 96);
  const Expr tinyQuotient = leS(exponent, wide ? -768 : -96);
  const Expr tinyDenominator = eq(exponentField(denominator), 0);
  const Expr tinyReciprocal = geU(exponentField(denominator), 2 * formatOf(value).bias() - 1);
  const Expr tinyNumerator = leS(exponentField(numerator), wide ? 53 : 23);

  Expr scaled = select(tinyNumerator, up, value);
  scaled = select(tinyQuotient, select(feq(value, numerator), up, value), scaled);
  scaled = select(tinyReciprocal, select(tinyQuotient & ~isDenominator, value, down), scaled);
  scaled = select(tinyDenominator, up, scaled);
  scaled = select(hugeQuotient, select(isDenominator, up, value), scaled);
  // A signalling NaN must not pass through: it would win a later minimum or maximum.
  return {select(zero | isNan(value), notANumber(value), scaled), zero | hugeQuotient | tinyQuotient};
}

Expr divFmas(Expr a, Expr b, Expr c, Expr rescale) {
  const Expr upward = gtU(exponentField(c), formatOf(c).bias());
  const Expr plain = fma(a, b, c);
  if (c.isWide()) {
    // Scaling down to a denormal rounds a second time. If that meets a tie, what the first rounding lost decides it.
    const Expr nearest = fmul(plain, c.real(0x1p-128));
    const Expr excess = fsub(plain, fmul(nearest, c.real(0x1p128)));
    const Expr lost = fma(a, b, fsub(c, plain));
    const Expr pastTie = feq(fabs(excess), c.real(0x1p-947)) & flt(c.real(0), fabs(lost)) & geS(lost ^ excess, 0);
    const Expr lowered = select(pastTie, fadd(nearest, (excess & kDouble.signBit()) | 1), nearest);
    return select(rescale, select(upward, fmul(plain, c.real(0x1p128)), lowered), plain);
  }
  const auto widen = [](Expr x) { return apply(Op::F64FromF32, x); };
  const Expr exact = fma(widen(a), widen(b), widen(c));
  return select(rescale, apply(Op::F32FromF64, fmul(exact, select(upward, exact.real(0x1p64), exact.real(0x1p-64)))),
                plain);
}

Expr divFixup(Expr quotient, Expr denominator, Expr numerator) {
  const Expr zero = quotient.real(0);
  const Expr overZero = feq(denominator, zero);
  const Expr ofZero = feq(numerator, zero);
  const Expr underflows = ltS(exponentField(numerator) - exponentField(denominator), quotient.isWide() ? -1075 : -150);
  Expr magnitude = select(isNan(quotient), infinity(quotient), fabs(quotient));
  magnitude = select(isInfinite(denominator) | ofZero | underflows, zero, magnitude);
  magnitude = select(overZero | isInfinite(numerator), infinity(quotient), magnitude);
  Expr result = magnitude | ((denominator ^ numerator) & formatOf(quotient).signBit());
  result = select((overZero & ofZero) | (isInfinite(denominator) & isInfinite(numerator)), fneg(notANumber(quotient)),
                  result);
  return select(isNan(numerator), quieted(numerator), select(isNan(denominator), quieted(denominator), result));
}

Expr flushHalves(Expr pair, Expr exponents) {
  constexpr uint32_t kSigns = 0x8000'8000;
  // Adding the largest exponent carries into the sign's place unless the exponent is zero.
  const Expr normal = ((pair & exponents) + exponents) & kSigns;
  return pair & ((normal - (normal >> 15)) | kSigns);
}

Expr expand(Expr e) {
  switch (e.op()) {
    case Op::Exp2: return exp2(e[0]);
    case Op::Log2: return log2(e[0]);
    case Op::SinTurns: return sinTurns(e[0]);
    case Op::CosTurns: return sinOfSmallTurn(fsub(e.real(0.25), fabs(withinHalfATurn(e[0]))));
    case Op::Reciprocal: return fdiv(e.real(1), e[0]);
    case Op::RoughSqrt: return apply(Op::FSqrt, e[0]);
    case Op::RoughRsqrt: return fdiv(e.real(1), apply(Op::FSqrt, e[0]));
    case Op::Ldexp: return ldexp(e[0], e[1]);
    case Op::FmaToOdd: return fmaToOdd(e[0], e[1], e[2]);
    case Op::DivScale: return scaleForDivision(e[0], e[1], e[2]).scaled;
    case Op::DivScaleFlag: return scaleForDivision(e[0], e[1], e[2]).rescaleQuotient;
    case Op::DivFmas: return divFmas(e[0], e[1], e[2], e[3]);
    case Op::DivFixup: return divFixup(e[0], e[1], e[2]);
    case Op::AddWithCarry: return e[0] + e[1] + toInteger(e[2]);
    case Op::SubWithBorrow: return e[0] - e[1] - toInteger(e[2]);
    case Op::FlushHalves: return flushHalves(e[0], e[1]);
    case Op::FrexpMantissa: return frexp(e[0]).first;
    case Op::FrexpExponent: return frexp(e[0]).second;
    default: return {};
  }
}

}  // namespace

void expandComposites(Function& function, const std::function<bool(Expr)>& isNative) {
  rebuild(function, [&](Expr e) { return isNative && isNative(e) ? Expr{} : expand(e); });
  removeDeadCode(function);
  inferUniformity(function);
}

}  // namespace gfxrun::ir
