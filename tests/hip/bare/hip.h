// The few HIP names that the kernel tests use, for targets that Debian 12's HIP does not know. Plain clang compiles
// against this header with no device library, and launcher.cpp runs the kernels straight through HSA.
#pragma once

#include <cstddef>
#include <cstdint>

struct dim3 {
  uint32_t x, y, z;
  constexpr dim3(uint32_t width = 1, uint32_t height = 1, uint32_t depth = 1) : x(width), y(height), z(depth) {}
};

enum hipError_t { hipSuccess };
enum hipMemcpyKind { hipMemcpyHostToDevice, hipMemcpyDeviceToHost };

// Failures throw, and launches finish before they return.
inline hipError_t hipGetLastError() { return hipSuccess; }
inline hipError_t hipDeviceSynchronize() { return hipSuccess; }
inline const char* hipGetErrorName(hipError_t /*status*/) { return "hipSuccess"; }

extern "C" {
hipError_t hipMalloc(void** pointer, size_t bytes);
hipError_t hipFree(void* pointer);
hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind);
hipError_t hipConfigureCall(dim3 grid, dim3 block, size_t ldsBytes = 0, void* stream = nullptr);
hipError_t hipSetupArgument(const void* argument, size_t bytes, size_t offset);
hipError_t hipLaunchByPtr(const void* kernel);
}

#ifdef __HIP__

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))

// Clang's wrappers of the standard headers refer to these and to the attributes above.
extern "C" __device__ void* malloc(size_t);
extern "C" __device__ void free(void*);
extern "C" __device__ __attribute__((weak, noreturn)) void __cxa_pure_virtual() { __builtin_trap(); }

// Both come from the dispatch packet, so the launcher need not fill hidden arguments.
__device__ inline dim3 groupSize() {
  const auto* packet = (const uint16_t*)__builtin_amdgcn_dispatch_ptr();
  return {packet[2], packet[3], packet[4]};
}
__device__ inline dim3 groupCount() {
  const auto* packet = (const uint32_t*)__builtin_amdgcn_dispatch_ptr();
  return {packet[3] / groupSize().x, packet[4] / groupSize().y, packet[5] / groupSize().z};
}

#define threadIdx \
  dim3(__builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(), __builtin_amdgcn_workitem_id_z())
#define blockIdx \
  dim3(__builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(), __builtin_amdgcn_workgroup_id_z())
#define blockDim groupSize()
#define gridDim groupCount()

__device__ inline void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ inline uint32_t laneId() { return __builtin_amdgcn_mbcnt_hi(~0U, __builtin_amdgcn_mbcnt_lo(~0U, 0)); }
__device__ inline uint32_t readLane(uint32_t value, uint32_t lane) {
  return __builtin_amdgcn_ds_bpermute(lane * 4, value);
}
__device__ inline uint32_t __shfl(uint32_t value, uint32_t lane, uint32_t width) {
  return readLane(value, laneId() / width * width + lane);
}
__device__ inline uint32_t __shfl_xor(uint32_t value, uint32_t mask) { return readLane(value, laneId() ^ mask); }
__device__ inline uint32_t __shfl_up(uint32_t value, uint32_t distance, uint32_t width) {
  return readLane(value, laneId() % width >= distance ? laneId() - distance : laneId());
}
__device__ inline uint32_t __shfl_down(uint32_t value, uint32_t distance, uint32_t width) {
  return readLane(value, laneId() % width + distance < width ? laneId() + distance : laneId());
}
__device__ inline uint64_t __ballot(bool vote) { return __builtin_amdgcn_ballot_w64(vote); }
__device__ inline int __any(bool vote) { return __ballot(vote) != 0; }
__device__ inline int __all(bool vote) { return __ballot(!vote) == 0; }

#endif
