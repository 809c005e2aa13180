// Code for RDNA 2, forced on an RDNA 1 chip. Our own reconstruction of a report in which Whisper died with
// HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION on a Radeon Pro V520. Which instruction failed there is not known; this
// kernel takes tasks from a counter with one that only RDNA 2 has.
//
//   HSA_OVERRIDE_GFX_VERSION=10.3.0 gfxrun check --gpu gfx1011 -- ./wrong_override

#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void takeTask(unsigned* remaining, unsigned* taken) {
  unsigned task = 0;
  asm volatile("global_atomic_csub %0, %1, %2, off glc\ns_waitcnt vmcnt(0)" : "=v"(task) : "v"(remaining), "v"(1));
  taken[threadIdx.x] = task;
}

int main() {
  unsigned* counters = nullptr;
  if (hipHostMalloc(&counters, 33 * sizeof(unsigned)) != hipSuccess) return 2;
  counters[0] = 20;
  takeTask<<<1, 32>>>(counters, counters + 1);
  if (hipDeviceSynchronize() != hipSuccess) return 2;
  std::printf("%u tasks remain\n", counters[0]);
}
