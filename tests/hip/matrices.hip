// Matrix products whose factors come from LDS, as in a tuned GEMM. The CUDA engine loads those in an order of its own.
// Built without HIP's headers; see bare/hip.h.

#include "device.h"

using namespace hiptest;

namespace {

constexpr u32 kSize = 16;
constexpr u32 kDepth = 64;
constexpr u32 kPitch = kDepth + 8;
constexpr u32 kMostLanes = 64;

template <typename T, int Count>
using Vector = T __attribute__((ext_vector_type(Count)));

/// Which elements of a line one lane gives to a step of 16, and which rows of the result it gets.
#if defined(__gfx942__)
constexpr int kFactors = 4, kSums = 4;
#define PRODUCT(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#define ROW(quarter, index) (4 * (quarter) + (index))
#elif defined(__gfx1201__)
constexpr int kFactors = 8, kSums = 8;
#define PRODUCT __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#define ROW(quarter, index) (8 * (quarter) + (index))
#elif defined(__gfx1100__)
constexpr int kFactors = 16, kSums = 8;
#define PRODUCT __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#define ROW(quarter, index) (2 * (index) + (quarter))
#else
constexpr int kFactors = 16, kSums = 8;
#define PRODUCT(a, b, c) (static_cast<void>(a), static_cast<void>(b), c)
#define ROW(quarter, index) ((quarter) + (index))
#endif
using Factors = Vector<f16, kFactors>;

BOTH int entry(u32 matrix, u32 line, u32 k) {
  return static_cast<int>((line * 31 + k * k + matrix * 7 * line * k) % 13) - 6;
}

}  // namespace

/// Each step fetches the next one's A. The first A is made in registers, so that a loop joins both kinds.
__global__ void multiply_from_lds(float* out, u32 depth) {
  __shared__ __attribute__((aligned(32))) f16 lines[2][kSize + 1][kPitch];
  for (u32 i = threadIdx.x; i < 2 * kSize * kDepth; i += kMostLanes)
    lines[i / kDepth / kSize][i / kDepth % kSize][i % kDepth] =
        entry(i / kDepth / kSize, i / kDepth % kSize, i % kDepth);
  __syncthreads();
  const u32 line = threadIdx.x % kSize;
  const u32 quarter = threadIdx.x / kSize % (kSize / kSums);
  const u32 first = quarter * kFactors % kSize;
  const auto fetch = [&](u32 matrix, u32 k) {
    Factors factors;
    __builtin_memcpy(&factors, __builtin_assume_aligned(&lines[matrix][line][k + first], 8), sizeof factors);
    return factors;
  };
  Factors a;
  for (int k = 0; k < kFactors; ++k) a[k] = entry(0, line, first + k);
  Vector<float, kSums> sums = 0;
#pragma nounroll
  for (u32 k = 0; k < depth; k += kSize) {
    sums = PRODUCT(a, fetch(1, k), sums);
    __syncthreads();
    a = fetch(0, (k + kSize) % kDepth);
    __syncthreads();
  }
  for (int index = 0; index < kSums; ++index) out[ROW(quarter, index) * kSize + line] = sums[index];
}

TEST_CASE(matrices, factors_from_lds) {
  const Buffer<float> out(kSize * kSize);
  multiply_from_lds<<<1, kMostLanes>>>(out.get(), kDepth);
  std::vector<float> want(kSize * kSize);
  for (u32 i = 0; i < want.size(); ++i) {
    for (u32 k = 0; k < kDepth; ++k) want[i] += entry(0, i / kSize, k) * entry(1, i % kSize, k);
  }
  expectSame(out.read(), want);
}
