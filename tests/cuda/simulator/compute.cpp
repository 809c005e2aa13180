#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

#include "cuda/simulator/ptx.h"

namespace simulator {
namespace {

using enum Opcode;
using M = Modifier;

constexpr Type kSingle{'f', 32};

uint64_t lowBits(uint64_t bits, uint64_t count) { return count >= 64 ? bits : bits & ((uint64_t{1} << count) - 1); }

uint64_t flushed(const Instruction& i, Type type, uint64_t bits) {
  if (i.has(M::ftz_) && type.bits == 16 && i.opcode == mul_) return (bits & 0x7c00) == 0 ? bits & 0x8000 : bits;
  return i.has(M::ftz_) && type.bits == 32 && (bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits;
}

template <typename T>
bool compare(const Instruction& i, T a, T b, bool unordered) {
  const auto any = [&](auto... relations) { return (i.has(relations) || ...); };
  if (unordered) return any(M::equ_, M::neu_, M::ltu_, M::leu_, M::gtu_, M::geu_, M::nan_);
  if (a == b) return any(M::eq_, M::equ_, M::le_, M::leu_, M::ge_, M::geu_, M::num_);
  return any(M::ne_, M::neu_, M::num_) ||
         (a < b ? any(M::lt_, M::ltu_, M::le_, M::leu_) : any(M::gt_, M::gtu_, M::ge_, M::geu_));
}

uint64_t convert(const Instruction& i, uint64_t bits) {
  const Type to = i.types[0];
  const Type from = i.types[1];
  if (from.kind != 'f') {
    bits = extend(from, bits);
    if (to.kind != 'f') return extend(to, bits);
    return fromReal(to, from.kind == 's' ? static_cast<double>(static_cast<int64_t>(bits)) : static_cast<double>(bits));
  }
  double x = toReal(from, flushed(i, from, bits));
  if (i.has(M::rni_)) x = std::nearbyint(x);
  if (i.has(M::rmi_)) x = std::floor(x);
  if (i.has(M::rpi_)) x = std::ceil(x);
  if (i.has(M::rzi_)) x = std::trunc(x);
  if (to.kind == 'f') return flushed(i, to, fromReal(to, x));
  if (std::isnan(x)) return from.bits == 64 ? uint64_t{1} << (to.bits - 1) : 0;
  const double end = std::ldexp(1.0, static_cast<int>(to.bits) - (to.kind == 's' ? 1 : 0));
  return static_cast<int64_t>(std::clamp(x, to.kind == 's' ? -end : 0, end - 1));
}

double pick(bool wantsLess, double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) ? b : a;
  return (a == b ? std::signbit(a) : a < b) == wantsLess ? a : b;
}

float fusedSingle(const Instruction& i, double a, double b, double c) {
#pragma STDC FENV_ACCESS ON
  std::fesetround(i.has(M::rm_) ? FE_DOWNWARD : i.has(M::rp_) ? FE_UPWARD : FE_TONEAREST);
  const float sum = std::fmaf(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
  std::fesetround(FE_TONEAREST);
  return sum;
}

// Rounding a double again is exact for all of these but an fma of singles.
uint64_t onReals(const Instruction& i, Type type, std::array<uint64_t, 4> sources) {
  const auto real = [&](unsigned index) { return toReal(type, flushed(i, type, sources[index])); };
  const auto give = [&](double x) { return flushed(i, type, fromReal(type, x)); };
  const double a = real(0);
  const double b = real(1);
  switch (i.opcode) {
    case add_: return give(a + b);
    case sub_: return give(a - b);
    case mul_: return give(a * b);
    case div_: return give(a / b);
    case fma_: return give(type.bits == 32 ? fusedSingle(i, a, b, real(2)) : std::fma(a, b, real(2)));
    case abs_: return give(std::abs(a));
    case neg_: return give(-a);
    case min_:
    case max_: return give(pick(i.opcode == min_, a, b));
    case rcp_: return give(1 / a);
    case sqrt_: return give(std::sqrt(a));
    case rsqrt_: return give(1 / std::sqrt(a));
    case copysign_: return lowBits(sources[1], type.bits - 1) | (sources[0] & uint64_t{1} << (type.bits - 1));
    case setp_: return compare(i, a, b, std::isunordered(a, b)) ? 1 : 0;
    default: throw Fault{715};
  }
}

uint64_t permute(const Instruction& i, uint64_t both, uint64_t selectors) {
  if (i.has(M::f4e_)) return both >> 8 * (selectors & 3);
  uint64_t result = 0;
  for (unsigned byte = 0; byte < 4; ++byte, selectors >>= 4) {
    const uint64_t picked = both >> 8 * (selectors & 7) & 0xff;
    result |= ((selectors & 8) != 0 ? (picked >> 7) * 0xff : picked) << 8 * byte;
  }
  return result;
}

uint64_t onIntegers(const Instruction& i, Type type, std::array<uint64_t, 4> sources) {
  const auto wide = [&](uint64_t x) {
    return type.kind == 's' ? __int128{static_cast<int64_t>(extend(type, x))} : __int128{extend(type, x)};
  };
  const __int128 a = wide(sources[0]);
  const __int128 b = wide(sources[1]);
  const uint64_t c = sources[2];
  const uint64_t joined = lowBits(sources[0], 32) | sources[1] << 32;
  const uint64_t count = std::min<uint64_t>(lowBits(sources[1], 32), type.bits);
  const uint64_t product = static_cast<unsigned __int128>(a) * b >> (i.has(M::hi_) ? type.bits : 0);
  switch (i.opcode) {
    case add_: return a + b;
    case sub_: return a - b;
    case mul_: return product;
    case mad_: return product + c;
    case div_: return b != 0 ? a / b : -1;
    case rem_: return b != 0 ? a % b : -1;
    case abs_: return a < 0 ? -a : a;
    case neg_: return -a;
    case min_: return std::min(a, b);
    case max_: return std::max(a, b);
    case and_: return a & b;
    case or_: return a | b;
    case xor_: return a ^ b;
    case not_: return ~a;
    case shl_: return a << count;
    case shr_: return a >> count;
    case shf_: {
      const uint64_t by = i.has(M::clamp_) ? std::min<uint64_t>(lowBits(c, 32), 32) : c & 31;
      return i.has(M::l_) ? joined << by >> 32 : joined >> by;
    }
    case bfe_: return extend({type.kind, static_cast<unsigned>(c)}, a >> count);
    case bfi_: return (b & ~(lowBits(~0ULL, sources[3]) << c)) | lowBits(a, sources[3]) << c;
    case brev_: return __builtin_bitreverse64(a) >> (64 - type.bits);
    case clz_: return type.bits - std::bit_width(static_cast<uint64_t>(a));
    case popc_: return std::popcount(static_cast<uint64_t>(a));
    case prmt_: return permute(i, joined, c);
    case dp4a_: {
      uint64_t sum = c;
      for (unsigned bit = 0; bit < 32; bit += 8)
        sum += extend({type.kind, 8}, a >> bit) * extend({i.types[1].kind, 8}, b >> bit);
      return sum;
    }
    case setp_: return compare(i, a, b, false) ? 1 : 0;
    default: throw Fault{715};
  }
}

}  // namespace

uint64_t extend(Type type, uint64_t bits) {
  const uint64_t sign = type.kind == 's' ? uint64_t{1} << (type.bits - 1) : 0;
  return (lowBits(bits, type.bits) ^ sign) - sign;
}

double toReal(Type type, uint64_t bits) {
  if (type.kind == 'h') return toReal(kSingle, bits << 16);
  if (type.bits == 16) return std::bit_cast<_Float16>(static_cast<uint16_t>(bits));
  return type.bits == 32 ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::bit_cast<double>(bits);
}

uint64_t fromReal(Type type, double value) {
  if (type.bits == 64) return std::bit_cast<uint64_t>(value);
  if (std::isnan(value)) return lowBits(~0ULL, type.bits - 1);
  if (type.kind == 'h') {
    const uint64_t single = fromReal(kSingle, value);
    return (single + 0x7fff + (single >> 16 & 1)) >> 16;
  }
  if (type.bits == 16) return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  return std::bit_cast<uint32_t>(static_cast<float>(value));
}

uint64_t compute(const Instruction& i, std::array<uint64_t, 4> sources) {
  const Type type = i.types[0];
  if (i.opcode == cvt_) return convert(i, sources[0]);
  if (i.opcode == selp_) return sources[(sources[2] & 1) != 0 ? 0 : 1];
  if (!type.isPair) return type.kind == 'f' ? onReals(i, type, sources) : onIntegers(i, type, sources);
  const Type half{type.kind, 16};
  return onReals(i, half, sources) | onReals(i, half, {sources[0] >> 16, sources[1] >> 16, sources[2] >> 16}) << 16;
}

uint64_t combine(const Instruction& atomic, uint64_t old, uint64_t first, uint64_t second) {
  first = lowBits(first, atomic.types[0].bits);
  if (atomic.has(M::exch_)) return first;
  if (atomic.has(M::cas_)) return old == first ? second : old;
  if (atomic.has(M::inc_)) return old >= first ? 0 : old + 1;
  if (atomic.has(M::dec_)) return old == 0 || old > first ? first : old - 1;
  Instruction plain{.types = atomic.types, .operands = {}};
  if (!atomic.has(M::shared_)) plain.modifiers = uint64_t{1} << static_cast<unsigned>(M::ftz_);
  for (const auto& [modifier, opcode] :
       {std::pair{M::add_, add_}, {M::min_, min_}, {M::max_, max_}, {M::and_, and_}, {M::or_, or_}, {M::xor_, xor_}}) {
    if (atomic.has(modifier)) plain.opcode = opcode;
  }
  return compute(plain, {old, first});
}

}  // namespace simulator
