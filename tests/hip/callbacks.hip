// A code object of its own, whose function the kernels of patterns.hip call through a pointer.
#include "device.h"

using namespace hiptest;

namespace {

__device__ u32 addend = 1000;

__device__ NOINLINE u32 square(u32 x) { return x * x; }
__device__ u32 squareAndAdd(u32 x) { return square(x) + addend; }

__global__ void take_address(u64* out) { *out = reinterpret_cast<u64>(&squareAndAdd); }

}  // namespace

u64 functionOfAnotherCodeObject() {
  const Buffer<u64> out(1);
  take_address<<<1, 1>>>(out.get());
  return out.read()[0];
}
