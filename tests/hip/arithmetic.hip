// Integer and floating-point operations, compared bit for bit with the same source compiled for the host.
#include "device.h"

using namespace hiptest;

#define INTEGER(name, T) LANE_CASE(integer, name, T, u32, 0)
#define FLOAT(name, In, Out) LANE_CASE(floats, name, In, Out, 0)

template <typename T>
BOTH T smaller(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
BOTH T larger(T a, T b) {
  return a < b ? b : a;
}

template <typename T>
BOTH u32 comparisons(T a, T b) {
  return (a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | (a >= b) << 4 | (a > b) << 5;
}

template <typename U, typename S = std::make_signed_t<U>>
BOTH u32 ordering(U a, U b, U c) {
  return digest(comparisons(a, b), comparisons(S(a), S(c)), smaller(a, b), larger(smaller(b, c), a),
                smaller(smaller(S(a), S(b)), S(c)), larger(S(a), S(c)), larger(smaller(S(a), S(100)), S(-7)));
}

template <typename U, typename S = std::make_signed_t<U>>
BOTH u32 divisions(U a, U b, U c) {
  const U divisor = b == 0 ? 1 : b;
  const S signedDivisor = c == 0 || S(c) == -1 ? 5 : S(c);
  return digest(U(a / divisor), U(a % divisor), S(S(a) / signedDivisor), S(S(a) % signedDivisor), U(a / 7),
                S(S(b) % 10));
}

template <typename U, typename S = std::make_signed_t<U>>
BOTH u32 shifts(U a, U b, U c) {
  constexpr u32 kMask = sizeof(U) * 8 - 1;
  const u32 n = b & kMask;
  return digest(U(a << n), U(a >> n), S(S(a) >> n), U(a << n | a >> (-n & kMask)), U(a << 7 | c >> (kMask - 6)),
                U((a << 3) + c), U((a + c) << n));
}

INTEGER(add_multiply_u32, u32) {
  return digest(a + b + c, a - b, a * b + c, u64(a) * b + c, i64(i32(a)) * i32(c), u32(u64(b) * c >> 32));
}
INTEGER(add_multiply_u64, u64) { return digest(a + b, a - c, a * b + c, u64(__uint128_t(a) * b >> 64)); }
INTEGER(multiply_24, u32) {
  const i32 x = i32(a << 8) >> 8;
  const i32 y = i32(b << 8) >> 8;
  return digest((a & 0xffffff) * (b & 0xffffff) + c, u64(a & 0xffffff) * (c & 0xffffff), i64(x) * y, u32(x) * y + c);
}
INTEGER(carries, u64) {
  const __uint128_t sum = (__uint128_t(a) << 64 | b) + (__uint128_t(b) << 64 | c) - (__uint128_t(c) << 64 | a);
  i32 wrapped = 0;
  const bool overflow = __builtin_add_overflow(i32(a), i32(b), &wrapped);
  return digest(u64(sum), u64(sum >> 64), overflow, wrapped);
}
INTEGER(saturation, u32) {
  return digest(a + b < a ? ~0U : a + b, a > c ? a - c : 0U, larger(a, b) - smaller(a, b) + c,
                i32(larger(smaller(i64(i32(a)) + i32(b), 0x7fffffffLL), -0x80000000LL)));
}
INTEGER(logic, u32) {
  return digest((a & b) | (~a & c), a ^ b ^ c, ~(a ^ b), a | b | c, (a & b) | c, (a ^ b) + c, (a >> 5) & 0x7ff,
                i32(b << 9) >> 20, (a >> (b & 31)) & ((1U << (c & 31)) - 1));
}
INTEGER(bit_counts, u64) {
  const u32 low = u32(b);
  return digest(__builtin_popcountll(a), __builtin_popcount(low), a == 0 ? 64 : __builtin_clzll(a),
                c == 0 ? 64 : __builtin_ctzll(c), low == 0 ? -1 : __builtin_clz(low), __builtin_ffs(low),
                __builtin_bitreverse64(a), __builtin_bswap32(low), __builtin_bswap64(c));
}
INTEGER(bytes_and_words, u32) {
  return digest(u8(a >> 8) + u8(b >> 16), i8(a >> 24) * i8(c), i16(a >> 16) - i16(b), u16(c >> 16) ^ u8(a),
                (a & 0xff00) | (b >> 24) | (c << 16), u8(a + b) | u8(b + c) << 8 | u8(a - c) << 16);
}
INTEGER(dot_product_i8, u32) {
  u32 sum = c;
  for (u32 shift = 0; shift < 32; shift += 8) sum += i8(a >> shift) * i8(b >> shift);
  return sum;
}
INTEGER(packed_u16, u32) {
  using Pair = u16 __attribute__((ext_vector_type(2)));
  const Pair x = bitCast<Pair>(a), y = bitCast<Pair>(b), z = bitCast<Pair>(c);
  return digest(bitCast<u32>(x * y + z), bitCast<u32>(x - z.yx), bitCast<u32>(x >> (y & 15)),
                bitCast<u32>(__builtin_elementwise_max(Pair(x), Pair(y.xx))));
}
INTEGER(order_u16, u16) { return ordering(a, b, c); }
INTEGER(order_u32, u32) { return ordering(a, b, c); }
INTEGER(order_u64, u64) { return ordering(a, b, c); }
INTEGER(shift_u16, u16) { return shifts(a, b, c); }
INTEGER(shift_u32, u32) { return shifts(a, b, c); }
INTEGER(shift_u64, u64) { return shifts(a, b, c); }
INTEGER(divide_u8, u8) { return divisions(a, b, c); }
INTEGER(divide_u16, u16) { return divisions(a, b, c); }
INTEGER(divide_u32, u32) { return divisions(a, b, c); }
INTEGER(divide_u64, u64) { return divisions(a, b, c); }

// Kernel arguments are the same in every lane, so this runs on the scalar unit.
BOTH u32 scalarMix(u64 a, u64 b, u32 c) {
  return digest(a + b, a - b, a * b, a & ~b, a | ~b, ~(a ^ b), shifts(a, b, u64(c)), shifts(u32(a), u32(b), c),
                ordering(u32(a), u32(b), c), ordering(a, b, u64(c)), __builtin_popcountll(a), __builtin_clz(c | 1),
                __builtin_bitreverse32(c), i8(c), i16(c >> 3), (c >> 4) & 0x3f, i32(c) / 3, i32(c | 1) < 0 ? -c : c);
}
__global__ void scalar_unit(u64 a, u64 b, u32 c, u32* out) { *out = scalarMix(a, b, c); }

TEST_CASE(integer, scalar_unit) {
  constexpr u32 kCount = 800;
  constexpr u32 kStep = 7;
  const std::vector<u8> bytes = makeOperands(kFormatOf<u64>, kCount);
  const auto* x = reinterpret_cast<const u64*>(bytes.data());
  const Buffer<u32> out(kCount / kStep);
  const auto want = tabulate(kCount / kStep, [&](u32 i) {
    const u64 a = x[i * kStep], b = x[kCount + i * kStep], c = x[2 * kCount + i * kStep];
    scalar_unit<<<1, 1>>>(a, b, u32(c), out.get() + i);
    return scalarMix(a, b, u32(c));
  });
  expectSame(out.read(), want);
}

/// The bits of a float, with one pattern for all NaNs.
BOTH u32 bits(float x) { return x != x ? ~0U : bitCast<u32>(x); }
BOTH u64 bits(double x) { return x != x ? ~0ULL : bitCast<u64>(x); }
BOTH u16 bits(f16 x) { return x != x ? 0xffff : bitCast<u16>(x); }

template <typename T>
BOTH u32 classes(T a, T b) {
  return digest(comparisons(a, b), !(a < b), a < b || a > b, __builtin_isunordered(a, b), !!__builtin_isinf(a),
                !!__builtin_isfinite(b), !!__builtin_isnormal(a));
}

// C++ leaves the conversion of a number that does not fit undefined.
template <typename Int, typename T>
BOTH Int convertIfFits(T x) {
  constexpr T kLimit = T(1ULL << (sizeof(Int) * 8 - 1)) * (std::is_signed_v<Int> ? 1 : 2);
  return x < kLimit && x > (std::is_signed_v<Int> ? -kLimit : T(-1)) ? Int(x) : Int(7);
}

template <typename T>
BOTH u32 toIntegers(T a, T b) {
  return digest(convertIfFits<i32>(a), convertIfFits<u32>(b * 1e8F), convertIfFits<i64>(a * 1e15F),
                convertIfFits<u64>(b), convertIfFits<i16>(a), convertIfFits<u8>(b));
}

FLOAT(add_f32, float, float) { return a + b - c; }
FLOAT(multiply_f32, float, float) { return -a * __builtin_fabsf(b); }
FLOAT(fma_f32, float, float) { return __builtin_fmaf(a, b, -c); }
FLOAT(divide_f32, float, float) { return a / b; }
// Older compilers emit a bare v_sqrt_f32, which the manuals define to flush denormals. The libm cases cover those.
LANE_CASE(floats, sqrt_f32, float, float, 1) { return __builtin_sqrtf(__builtin_fabsf(a) < 0x1p-126F ? 0.0F : a); }
FLOAT(constants_f32, float, float) { return __builtin_fmaf(a * 0.5F + 4.0F, 3.25F, b) * 0.15915494F - 1.0F; }
// Adding zero hides the sign of a zero, which fmin and fmax may choose.
FLOAT(min_max_f32, float, float) { return __builtin_fminf(__builtin_fmaxf(a, b), c) + 0.0F; }
FLOAT(clamp_f32, float, float) { return __builtin_fminf(__builtin_fmaxf(a * b, 0.0F), 1.0F) + 0.0F; }
FLOAT(round_f32, float, u32) {
  return digest(bits(__builtin_floorf(a)), bits(__builtin_ceilf(a)), bits(__builtin_truncf(a)),
                bits(__builtin_rintf(a)), bits(__builtin_copysignf(b, c)));
}
FLOAT(compare_f32, float, u32) { return classes(a, b); }
FLOAT(to_integer_f32, float, u32) { return toIntegers(a, b); }
FLOAT(packed_f32, float, u32) {
  using Pair = float __attribute__((ext_vector_type(2)));
  const Pair x = {a, b}, y = {c, a};
  const Pair z = x * y + x.yx;
  return digest(bits(z.x), bits(z.y));
}

FLOAT(add_f64, double, double) { return a + b - c; }
FLOAT(multiply_f64, double, double) { return -a * __builtin_fabs(b); }
FLOAT(fma_f64, double, double) { return __builtin_fma(a, b, -c); }
FLOAT(divide_f64, double, double) { return a / b; }
FLOAT(constants_f64, double, double) { return (a * 0.5 + 4.0) * 3.25 - 0.1; }
FLOAT(min_max_f64, double, double) { return __builtin_fmin(__builtin_fmax(a, b), c) + 0.0; }
FLOAT(round_f64, double, u32) {
  return digest(bits(__builtin_floor(a)), bits(__builtin_ceil(a)), bits(__builtin_trunc(a)), bits(__builtin_rint(a)));
}
FLOAT(compare_f64, double, u32) { return classes(a, b); }
FLOAT(to_integer_f64, double, u32) { return toIntegers(a, b); }

FLOAT(add_f16, f16, f16) { return a + b; }
FLOAT(multiply_f16, f16, f16) { return a * -b; }
LANE_CASE(floats, divide_f16, f16, f16, 1) { return a / b; }
FLOAT(compare_f16, f16, u32) { return digest(comparisons(a, b), a != a, bits(a < c ? b : c)); }
FLOAT(mixed_f16, f16, float) { return __builtin_fmaf(float(a), float(b), float(c)); }
FLOAT(packed_f16, f16, u32) {
  using Pair = f16 __attribute__((ext_vector_type(2)));
  const Pair x = {a, b}, y = {c, a};
  const Pair sum = x + y.yx, product = x * -y;
  return digest(bits(sum.x), bits(sum.y), bits(product.x), bits(product.y));
}

FLOAT(widen, f16, double) { return double(float(a)); }
FLOAT(narrow_f32, float, f16) { return f16(a); }
FLOAT(narrow_f64, double, float) { return float(a); }
FLOAT(from_integer, u64, u32) {
  return digest(bits(float(i32(a))), bits(float(u32(a))), bits(float(i64(b))), bits(float(b)), bits(double(i32(c))),
                bits(double(u32(c))), bits(double(i64(a))), bits(double(a)), bits(float(u8(b >> 8))),
                bits(f16(i16(c))));
}
