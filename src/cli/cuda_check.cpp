#include "cli/cuda_check.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/error.h"

namespace gfxrun::cli {
namespace {

enum CudaState : int { Ready, NoDriver, NoCard };

CudaState probeCuda() {
  void* driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) return NoDriver;
  const auto initialize = reinterpret_cast<int (*)(unsigned)>(::dlsym(driver, "cuInit"));
  const auto countDevices = reinterpret_cast<int (*)(int*)>(::dlsym(driver, "cuDeviceGetCount"));
  if (initialize == nullptr || countDevices == nullptr) return NoDriver;
  int count = 0;
  return initialize(0) == 0 && countDevices(&count) == 0 && count > 0 ? Ready : NoCard;
}

}  // namespace

void requireCudaCard() {
  // In a child, because the driver starts threads, and they would take the signals that we pass on to the program.
  const pid_t child = ::fork();
  if (child == 0) ::_exit(probeCuda());
  int status = 0;
  if (child < 0 || ::waitpid(child, &status, 0) != child) return;  // The engine checks again when it starts.
  if (WIFEXITED(status) && WEXITSTATUS(status) == NoDriver) {
    fail("--engine cuda needs NVIDIA's driver, but libcuda.so.1 was not found; leave the option out to run on the CPU");
  }
  if (status != 0) fail("--engine cuda needs an NVIDIA card, but the CUDA driver finds none; try nvidia-smi");
}

}  // namespace gfxrun::cli
