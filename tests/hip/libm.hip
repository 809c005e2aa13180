// The device's math library against the host's. Each tolerance is the bound that the OpenCL specification sets for the
// function, which AMD's library keeps, plus one for the host's own error.
#include <cmath>

#include "device.h"

using namespace hiptest;

#define LIBM(name, ulps, ...)                                                      \
  LANE_CASE(libm, name##_f32, float, float, ulps) { return name##f(__VA_ARGS__); } \
  LANE_CASE(libm, name##_f64, double, double, ulps) { return name(__VA_ARGS__); }

LIBM(sin, 5, a)
LIBM(cos, 5, a)
LIBM(exp, 4, a)
LIBM(log, 4, a)
LIBM(pow, 17, a, b)
LIBM(atan2, 7, a, b)
LIBM(tanh, 6, a)
LIBM(fmod, 0, a, b)
LANE_CASE(libm, erf_f32, float, float, 17) { return erff(a); }
LANE_CASE(libm, cbrt_f32, float, float, 3) { return cbrtf(a); }
LANE_CASE(libm, hypot_f32, float, float, 5) { return hypotf(a, b); }
LANE_CASE(libm, asin_f64, double, double, 5) { return asin(a); }
LANE_CASE(libm, sqrt_f64, double, double, 1) { return sqrt(a); }
LANE_CASE(libm, scale_f32, float, float, 0) {
  int exponent = 0;
  const float mantissa = frexpf(a, &exponent);
  return ldexpf(mantissa, exponent + int(bitCast<u32>(b) % 64) - 32);
}
LANE_CASE(libm, scale_f64, double, double, 0) {
  int exponent = 0;
  const double mantissa = frexp(a, &exponent);
  return ldexp(mantissa, exponent + int(bitCast<u64>(b) % 128) - 64);
}

// The hardware's approximations, on arguments where their relative error is small.
#ifdef __HIP_DEVICE_COMPILE__
#define FAST(device, host) device
#else
#define FAST(device, host) host
#endif

BOTH float between1And2(float x) { return bitCast<float>((bitCast<u32>(x) & 0x7fffff) | 0x3f800000); }

LANE_CASE(libm, fast_exp, float, float, 8) { return FAST(__expf, expf)(between1And2(a)); }
LANE_CASE(libm, fast_log, float, float, 8) { return FAST(__log2f, log2f)(between1And2(a) * 4); }
LANE_CASE(libm, fast_sin, float, float, 64) { return FAST(__sinf, sinf)(between1And2(a)); }
LANE_CASE(libm, fast_rsqrt, float, float, 3) { return FAST(rsqrtf, 1 / sqrtf)(between1And2(a)); }

__global__ void inverse_roots(float* out, u32 first) {
  out[globalId()] = __builtin_amdgcn_rsqf(bitCast<float>(first + globalId()));
}

// The CPU engines round the root, and then its reciprocal. The first range holds every mantissa with an even and an odd
// exponent; the others straddle the ends of compiled code's short way.
TEST_CASE(roots, every_mantissa) {
  for (const auto& [first, count] : {std::pair(bitCast<u32>(1.0F), 1U << 24),
                                     {bitCast<u32>(0x1p-60F) - 1000, 1U << 16},
                                     {bitCast<u32>(0x1p126F) - 60000, 1U << 16}}) {
    const Buffer<float> out(count);
    inverse_roots<<<count / 256, 256>>>(out.get(), first);
    expectSame(out.read(), tabulate(count, [start = first](u32 i) { return 1 / sqrtf(bitCast<float>(start + i)); }));
  }
}
