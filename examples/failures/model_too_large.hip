// A speech model that does not fit an 8 GB card. Our own reconstruction of a report about Whisper large-v3 on a Radeon
// Pro V520: the sizes are like the report's, and nothing is computed.
//
//   HSA_OVERRIDE_GFX_VERSION=10.3.0 gfxrun check --gpu gfx1011,vram=8G -- ./model_too_large

#include <hip/hip_runtime.h>

#include <cstdio>

constexpr size_t kMiB = 1 << 20;

int main() {
  void* memory = nullptr;
  hipError_t status = hipMalloc(&memory, 253 * kMiB);  // The embeddings.
  for (int layer = 0; layer < 64 && status == hipSuccess; ++layer) status = hipMalloc(&memory, 92 * kMiB);
  // The checkpoint is loaded beside the model, in half precision.
  for (int layer = 0; layer < 64 && status == hipSuccess; ++layer) status = hipMalloc(&memory, 46 * kMiB);
  std::printf("loading the model: %s\n", hipGetErrorName(status));
  return status == hipSuccess ? 0 : 2;
}
