// Runs a kernel on every GPU that it sees, as programs that split their work do.

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

__global__ void square(int* values) { values[threadIdx.x] = threadIdx.x * threadIdx.x; }

static void check(hipError_t status) {
  if (status == hipSuccess) return;
  std::fprintf(stderr, "HIP error: %s\n", hipGetErrorString(status));
  std::exit(1);
}

int main() {
  int count = 0;
  check(hipGetDeviceCount(&count));
  for (int device = 0; device < count; ++device) {
    int values[10] = {};
    int* onDevice = nullptr;
    check(hipSetDevice(device));
    check(hipMalloc(&onDevice, sizeof values));
    square<<<1, 10>>>(onDevice);
    check(hipGetLastError());
    check(hipMemcpy(values, onDevice, sizeof values, hipMemcpyDeviceToHost));
    std::printf("device %d: 9 squared is %d\n", device, values[9]);
    std::fflush(stdout);
  }
}
