// A 3D convolution that ended in "Memory access fault by GPU node-1" on a Radeon VII. Its reporter narrowed it to an
// sgemm of these sizes, whose matrix A takes 4.53 GB. The kernel is our own reconstruction of the old library's 32-bit
// offsets, and computes only the first rows of C.
//
//   gfxrun check --gpu gfx906 -- ./large_gemm

#include <hip/hip_runtime.h>

#include <cstdio>

constexpr int kM = 1310720;
constexpr int kN = 16;
constexpr int kK = 864;

__global__ void sgemm(const char* a, const float* b, float* c, unsigned strideBytes) {
  const unsigned row = threadIdx.x;
  const unsigned column = blockIdx.x;
  float sum = 0;
  for (unsigned k = 0; k < kK; ++k) {
    const int offset = static_cast<int>(k * strideBytes + row * sizeof(float));
    const float element = *reinterpret_cast<const float*>(a + offset);
    sum += element * b[column * kK + k];
  }
  c[column * kM + row] += sum;
}

int main() {
  char* a = nullptr;
  float* b = nullptr;
  float* c = nullptr;
  if (hipMalloc(&a, sizeof(float) * kM * kK) != hipSuccess) return 2;
  if (hipMalloc(&b, sizeof(float) * kK * kN) != hipSuccess) return 2;
  if (hipMalloc(&c, sizeof(float) * kM * kN) != hipSuccess) return 2;
  sgemm<<<kN, 64>>>(a, b, c, sizeof(float) * kM);
  std::printf("sgemm: %s\n", hipGetErrorName(hipDeviceSynchronize()));
}
