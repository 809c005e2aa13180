// Usage: card_gemm PASSES
// Times a product of 4096 x 4096 matrices of halves, the first transposed, with sums in single precision. nvcc builds
// it for cuBLAS, and any other compiler for rocBLAS.
#include <vector>

#include "timing.h"

#ifdef __NVCC__
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#define GPU(name) cuda##name
#else
#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>
#define GPU(name) hip##name
#endif

namespace {

constexpr int kSize = 4096;
constexpr size_t kElements = size_t{kSize} * kSize;
constexpr float kOne = 1;
constexpr float kZero = 0;

using Halves = std::vector<_Float16>;

class Blas {
 public:
#ifdef __NVCC__
  Blas() { CHECK(cublasCreate(&handle_)); }
  void multiply(const void* a, const void* b, void* c) const {
    CHECK(cublasGemmEx(handle_, CUBLAS_OP_T, CUBLAS_OP_N, kSize, kSize, kSize, &kOne, a, CUDA_R_16F, kSize, b,
                       CUDA_R_16F, kSize, &kZero, c, CUDA_R_16F, kSize, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }

 private:
  cublasHandle_t handle_{};
#else
  Blas() { CHECK(rocblas_create_handle(&handle_)); }
  void multiply(const void* a, const void* b, void* c) const {
    constexpr rocblas_datatype kHalf = rocblas_datatype_f16_r;
    CHECK(rocblas_gemm_ex(handle_, rocblas_operation_transpose, rocblas_operation_none, kSize, kSize, kSize, &kOne, a,
                          kHalf, kSize, b, kHalf, kSize, &kZero, c, kHalf, kSize, c, kHalf, kSize,
                          rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0));
  }

 private:
  rocblas_handle handle_{};
#endif
};

/// With entries of -1, 0 and 1 every sum is exact.
Halves matrix(uint32_t seed) {
  Halves values(kElements);
  for (_Float16& value : values) value = static_cast<_Float16>(static_cast<int>(randomBits(seed++) % 3) - 1);
  return values;
}

void* upload(const Halves& values) {
  void* pointer = nullptr;
  CHECK(GPU(Malloc)(&pointer, kElements * sizeof values[0]));
  CHECK(GPU(Memcpy)(pointer, values.data(), kElements * sizeof values[0], GPU(MemcpyHostToDevice)));
  return pointer;
}

void checkSample(const Halves& a, const Halves& b, const Halves& c) {
  for (size_t place = 0; place < kElements; place += 1021) {
    float sum = 0;
    for (size_t k = 0; k < kSize; ++k)
      sum += static_cast<float>(a[place % kSize * kSize + k]) * static_cast<float>(b[place / kSize * kSize + k]);
    require(static_cast<float>(c[place]) == sum, "the product differs from the host's");
  }
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 2, "wrong number of arguments");
  const Halves a = matrix(0);
  const Halves b = matrix(kElements);
  Halves c(kElements);
  const void* first = upload(a);
  const void* second = upload(b);
  void* product = upload(c);
  const Blas blas;
  for (int pass = std::stoi(argv[1]); pass > 0; --pass) {
    timed("gemm", [&] {
      blas.multiply(first, second, product);
      CHECK(GPU(DeviceSynchronize)());
    });
  }
  CHECK(GPU(Memcpy)(c.data(), product, kElements * sizeof c[0], GPU(MemcpyDeviceToHost)));
  checkSample(a, b, c);
}
