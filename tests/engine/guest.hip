// guest MODE: runs a kernel, checks its result against the host's, and checks that the process is otherwise untouched.
#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

#define REQUIRE(condition) ((condition) ? void() : (std::printf("failed: %s\n", #condition), std::exit(1)))

__host__ __device__ unsigned churn(unsigned x, unsigned rounds) {
  for (unsigned round = 0; round < rounds; ++round) x = (x ^ x >> 7) * 2654435761U + round;
  return x;
}

extern "C" __global__ void work(unsigned* out, unsigned rounds) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = churn(i, rounds);
}

extern "C" __global__ void after_close(unsigned* out) { out[0] = 7; }

static volatile std::sig_atomic_t signalsSeen = 0;

int main(int, char** argv) {
  const std::string mode = argv[1];
  const auto note = [](int) { signalsSeen = 1; };
  std::signal(SIGCHLD, note);
  std::signal(SIGSEGV, note);
  unsigned* out = nullptr;
  REQUIRE(hipHostMalloc(&out, 4096 * sizeof *out) == hipSuccess);

  const unsigned rounds = mode == "hot" ? 20000 : 3;
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(mode == "hot" ? 3 : 0);
  do {
    work<<<64, 64>>>(out, rounds);
    REQUIRE(hipDeviceSynchronize() == hipSuccess);
    for (const unsigned i : {0, 63, 1000, 4095}) REQUIRE(out[i] == churn(i, rounds));
  } while (std::chrono::steady_clock::now() < end);

  if (mode == "closes") {
    for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
    after_close<<<1, 1>>>(out);
    REQUIRE(hipDeviceSynchronize() == hipSuccess && out[0] == 7);
  }
  REQUIRE(wait(nullptr) == -1 && errno == ECHILD);
  REQUIRE(signalsSeen == 0 && std::signal(SIGSEGV, SIG_DFL) == note);
  REQUIRE(std::fegetround() == FE_TONEAREST);
  std::puts("right");
}
