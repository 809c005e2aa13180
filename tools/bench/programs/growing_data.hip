// Usage: growing_data TIMES PASSES
// A stencil and a gather over TIMES times 16 MiB of input. Prints their time, and how far the peak memory has risen.
#include <hip/hip_runtime.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "timing.h"

namespace {

constexpr uint32_t kGroup = 256;
/// The gather's reach, which stays the same so that more data does not also mean more misses in the cache.
constexpr uint32_t kWindow = 1 << 16;

__global__ void count_up(uint32_t* out) { out[blockIdx.x * kGroup + threadIdx.x] = blockIdx.x * kGroup + threadIdx.x; }

__global__ void add_neighbours(const uint32_t* in, uint32_t* out, uint32_t count) {
  const uint32_t i = blockIdx.x * kGroup + threadIdx.x;
  if (i != 0 && i + 1 != count) out[i] = in[i - 1] + in[i + 1];
}

constexpr uint32_t partnerOf(uint32_t index) { return index / kWindow * kWindow + randomBits(index) % kWindow; }

__global__ void add_partner(const uint32_t* in, uint32_t* out, uint32_t count) {
  const uint32_t i = blockIdx.x * kGroup + threadIdx.x;
  if (i != 0 && i + 1 != count) out[i] += in[partnerOf(i)];
}

size_t residentBytes() {
  size_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

size_t peakBytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * size_t{1024};
}

void work(const char* name, uint32_t count, int passes) {
  uint32_t *in = nullptr, *out = nullptr;
  CHECK(hipMalloc(&in, count * sizeof *in));
  CHECK(hipMalloc(&out, count * sizeof *out));
  count_up<<<count / kGroup, kGroup>>>(in);
  CHECK(hipDeviceSynchronize());
  for (int pass = 0; pass < passes; ++pass) {
    timed(name, [&] {
      add_neighbours<<<count / kGroup, kGroup>>>(in, out, count);
      add_partner<<<count / kGroup, kGroup>>>(in, out, count);
      CHECK(hipDeviceSynchronize());
    });
  }
  uint32_t got = 0;
  CHECK(hipMemcpy(&got, out + count - 2, sizeof got, hipMemcpyDeviceToHost));
  require(got == 2 * (count - 2) + partnerOf(count - 2), "a sum is wrong");
  CHECK(hipFree(in));
  CHECK(hipFree(out));
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 3, "wrong number of arguments");
  work("start", kWindow, 1);
  const size_t before = residentBytes();
  work("data", std::stoi(argv[1]) << 22, std::stoi(argv[2]));
  std::printf("rise %zu\n", peakBytes() - before);
}
