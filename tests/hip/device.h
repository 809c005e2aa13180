// Device memory and launches for the HIP tests.
#pragma once

#ifdef HIPTEST_BARE
#include "bare/hip.h"
#else
#include <hip/hip_runtime.h>
#endif

#include <algorithm>

#include "harness.h"

namespace hiptest {

inline void check(hipError_t status, const char* call) {
  if (status != hipSuccess) fail(std::string(call) + " returned " + hipGetErrorName(status));
}
#define CHECK(call) ::hiptest::check((call), #call)

/// An array in device memory.
template <typename T>
class Buffer {
 public:
  explicit Buffer(const std::vector<T>& values) : size_(values.size()) {
    CHECK(hipMalloc(reinterpret_cast<void**>(&data_), bytes()));
    CHECK(hipMemcpy(data_, values.data(), bytes(), hipMemcpyHostToDevice));
  }
  explicit Buffer(size_t size, T value = {}) : Buffer(std::vector<T>(size, value)) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { static_cast<void>(hipFree(data_)); }

  [[nodiscard]] T* get() const { return data_; }
  [[nodiscard]] size_t bytes() const { return size_ * sizeof(T); }

  /// The contents, once all launches have finished.
  [[nodiscard]] std::vector<T> read() const {
    CHECK(hipGetLastError());
    CHECK(hipDeviceSynchronize());
    std::vector<T> values(size_);
    CHECK(hipMemcpy(values.data(), data_, bytes(), hipMemcpyDeviceToHost));
    return values;
  }

 private:
  T* data_ = nullptr;
  size_t size_;
};

#ifdef __HIP__

using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = long long;
using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = unsigned long long;
using f16 = _Float16;

#define BOTH __host__ __device__
#define NOINLINE __attribute__((noinline))

__device__ inline u32 globalId() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <typename To, typename From>
BOTH To bitCast(From value) {
  return __builtin_bit_cast(To, value);
}

/// Not a multiple of any wave size, so the last wave runs with lanes switched off.
constexpr u32 kLanes = 1500;

template <typename In, typename Out>
NOINLINE void compareWithHost(void (*kernel)(const In*, Out*), Out (*function)(In, In, In), unsigned ulps) {
  const Buffer<u8> in(makeOperands(kFormatOf<In>, kLanes));
  const Buffer<u8> out(kLanes * sizeof(Out), 0xa5);
  kernel<<<(kLanes + 127) / 128, 128>>>(reinterpret_cast<const In*>(in.get()), reinterpret_cast<Out*>(out.get()));
  const std::vector<u8> operands = makeOperands(kFormatOf<In>, kLanes);
  const auto* x = reinterpret_cast<const In*>(operands.data());
  Out want[kLanes];
  for (u32 i = 0; i < kLanes; ++i) want[i] = function(x[i], x[kLanes + i], x[2 * kLanes + i]);
  expectSame(kFormatOf<Out>, out.read().data(), want, kLanes, ulps, x, kFormatOf<In>);
}

/// Starts a function `Out name(In a, In b, In c)` that must give the same results on the device and on the host.
#define LANE_CASE(area, name, In, Out, ulps)                                            \
  BOTH static Out name##_lane(In, In, In);                                              \
  __global__ void name##_kernel(const In* in, Out* out) {                               \
    const u32 i = globalId();                                                           \
    if (i < kLanes) out[i] = name##_lane(in[i], in[kLanes + i], in[2 * kLanes + i]);    \
  }                                                                                     \
  TEST_CASE(area, name) { compareWithHost<In, Out>(name##_kernel, name##_lane, ulps); } \
  BOTH static Out name##_lane([[maybe_unused]] In a, [[maybe_unused]] In b, [[maybe_unused]] In c)

/// Folds several results into one, so that a wrong bit in any of them shows.
template <typename... T>
BOTH u32 digest(T... values) {
  u32 sum = 0;
  ((sum = sum * 0x01000193U + static_cast<u32>(values),
    sum = sizeof(T) == 8 ? sum * 0x01000193U + static_cast<u32>(static_cast<u64>(values) >> 32) : sum),
   ...);
  return sum;
}

#endif

}  // namespace hiptest
