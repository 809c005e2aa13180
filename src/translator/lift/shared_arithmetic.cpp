#include "translator/lift/shared_arithmetic.h"

#include "translator/lift/rounding.h"

namespace gfxrun::translator {
namespace {

Expr countZeros(Op op, Expr a) {
  if (!a.isWide()) return apply(op, a);
  const Expr nearer = op == Op::TrailingZeros ? low(a) : high(a);
  const Expr farther = op == Op::TrailingZeros ? high(a) : low(a);
  return select(eq(nearer, 0), apply(op, farther) + 32, apply(op, nearer));
}

Expr flushHalf(Expr bits) { return select(eq(bits & kHalf.infinity(), 0), bits & kHalf.signBit(), bits); }

}  // namespace

Expr mulHighU(Expr a, Expr b) { return high(zext(a) * zext(b)); }
Expr mulHighS(Expr a, Expr b) { return high(sext(a) * sext(b)); }
Expr firstOneFromBottom(Expr a) { return select(eq(a, 0), -1, countZeros(Op::TrailingZeros, a)); }
Expr firstOneFromTop(Expr a) { return select(eq(a, 0), -1, countZeros(Op::LeadingZeros, a)); }
Expr firstNonSignBit(Expr a) { return firstOneFromTop(a ^ ashr(a, a.width() - 1)); }
Expr lowOnes(Expr like, Expr width) { return (like.like(1) << width) - 1; }

Expr joinHalves(Expr lowHalf, Expr highHalf) { return (lowHalf & 0xffff) | highHalf << 16; }

WithCarry addWithCarry(Expr a, Expr b, Expr carry) {
  return {apply(Op::AddWithCarry, a, b, carry), apply(Op::Carry, a, b) | (carry & eq(a + b, -1))};
}

WithCarry subtractWithBorrow(Expr a, Expr b, Expr borrow) {
  return {apply(Op::SubWithBorrow, a, b, borrow), ltU(a, b) | (borrow & eq(a, b))};
}

Expr fmaToOdd(Expr a, Expr b, Expr c) { return apply(Op::FmaToOdd, a, b, c); }

Expr quieted(Expr a) { return fmax(a, a); }
Expr minimum(Expr a, Expr b) { return select(apply(Op::FUnordered, a, b), fadd(a, b), fmin(a, b)); }
Expr maximum(Expr a, Expr b) { return select(apply(Op::FUnordered, a, b), fadd(a, b), fmax(a, b)); }

Expr subtractReversed(Expr a, Expr b) { return fsub(b, a); }

Frexp frexp(Expr a) { return {apply(Op::FrexpMantissa, a), apply(Op::FrexpExponent, a)}; }

Expr alwaysFlushed(Expr value) {
  return value.function().traits.flushDenormals && !value.constant() ? value : flush(value);
}

Expr flushedInFull(const WaveRegisters& wave, Expr value) {
  return wave.function().traits.flushDenormals ? flush(value) : value;
}

Expr flushHalves(Expr pair, FloatFormat format) {
  constexpr uint32_t kBothHalves = 0x0001'0001;
  return apply(Op::FlushHalves, pair, pair.like(format.infinity() * kBothHalves));
}

Expr elementOf(std::span<const Expr> words, unsigned index, unsigned bits) {
  const unsigned word = index * bits / 32;
  const unsigned shift = index * bits % 32;
  if (shift + bits <= 32) return bitField(words[word], shift, bits);
  return bitField(words[word] >> shift | words[word + 1] << (32 - shift), 0, bits);
}

std::vector<Expr> packElements(std::span<const Expr> elements, unsigned bits) {
  std::vector<Expr> words((elements.size() * bits + 31) / 32, elements[0].like(0));
  for (unsigned index = 0; index < elements.size(); ++index) {
    const unsigned word = index * bits / 32;
    const unsigned shift = index * bits % 32;
    words[word] = words[word] | elements[index] << shift;
    if (shift + bits > 32) words[word + 1] = elements[index] >> (32 - shift);
  }
  return words;
}

Expr floatFromBits(WaveRegisters& wave, Expr bits, unsigned width) {
  const bool keeps = wave.mode.keepsDenormalInputs(width);
  if (width == 16) return apply(Op::F32FromF16, keeps ? bits : flushHalf(bits));
  return keeps ? bits : alwaysFlushed(bits);
}

Expr floatToBits(WaveRegisters& wave, Expr value, unsigned width) {
  const bool keeps = wave.mode.keepsDenormalResults(width);
  if (width != 16) return keeps ? value : alwaysFlushed(value);
  Expr bits = narrowed(value, wave.mode.rounding(width));
  if (wave.mode.clampsHalfOverflow()) bits = bits - toInteger(eq(bits & 0x7fff, kHalf.infinity()) & ~isInfinite(value));
  return keeps ? bits : flushHalf(bits);
}

Expr clampFloat(const WaveRegisters& wave, Expr value) {
  const Expr one = value.real(1);
  const Expr clamped = select(flt(value.real(0), value), select(flt(value, one), value, one), 0);
  return wave.mode.dx10Clamp() ? clamped : select(isNan(value), value, clamped);
}

}  // namespace gfxrun::translator
