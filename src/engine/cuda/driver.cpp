#include "engine/cuda/driver.h"

#include <dlfcn.h>

#include "support/error.h"

namespace gfxrun::engine::cuda {
namespace {

constexpr int kOldestDriver = 12010;
constexpr int kOldestCard = 8;
constexpr int kComputeCapabilityMajor = 75;
constexpr unsigned kNonBlocking = 1;

struct Card {
  Card() { driver.check(driver.retainContext(&context, 0), "open the NVIDIA card"); }

  Driver driver;
  Handle context = nullptr;
};

const Card& card() {
  static const Card first;
  return first;
}

}  // namespace

Driver::Driver() {
  void* library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) {
    fail("--engine cuda needs NVIDIA's driver, but libcuda.so.1 was not found; leave the option out to run on the CPU");
  }
  const auto find = [library]<typename Call>(Call& call, const char* symbol) {
    call = reinterpret_cast<Call>(::dlsym(library, symbol));
    if (call == nullptr) fail("--engine cuda needs a newer NVIDIA driver: libcuda.so.1 has no {}", symbol);
  };
  constexpr const char* kNoCard = "--engine cuda needs an NVIDIA card, but the CUDA driver finds none; try nvidia-smi";
  find(init, "cuInit");
  if (init(0) != Result::Success) throw Error(kNoCard);
#define GFXRUN_CUDA_FIND(member, symbol, ...) find(member, #symbol);
  GFXRUN_CUDA_CALLS(GFXRUN_CUDA_FIND)
#undef GFXRUN_CUDA_FIND

  int major = 0;
  if (deviceAttribute(&major, kComputeCapabilityMajor, 0) != Result::Success) throw Error(kNoCard);
  if (major < kOldestCard) fail("--engine cuda needs a card of compute capability 8.0 (Ampere) or newer");
  if (int found = 0; version(&found) != Result::Success || found < kOldestDriver) {
    fail("--engine cuda needs a newer NVIDIA driver: 530, for CUDA 12.1, or later");
  }
}

std::string Driver::nameOf(Result result) const {
  const char* name = nullptr;
  return errorName(result, &name) == Result::Success ? name : fmt::format("CUDA error {}", static_cast<int>(result));
}

void Driver::check(Result result, std::string_view action) const {
  if (result != Result::Success) fail("cannot {}: {}", action, nameOf(result));
}

// Should the push fail, so does every call that follows it.
Context::Context() : driver_(card().driver) { driver_.pushContext(card().context); }

Context::~Context() {
  Handle ours = nullptr;
  driver_.popContext(&ours);
}

void* Context::allocatePinned(size_t size) const {
  constexpr unsigned kMapForCard = 2;
  void* memory = nullptr;
  driver_.check(driver_.allocateHost(&memory, size, kMapForCard), "pin host memory");
  return memory;
}

Handle Context::newStream() const {
  Handle stream = nullptr;
  driver_.check(driver_.createStream(&stream, kNonBlocking), "create a CUDA stream");
  return stream;
}

}  // namespace gfxrun::engine::cuda
