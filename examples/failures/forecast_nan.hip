// A forecast that is full of NaNs. Our own reconstruction of a report about GraphCast on an MI210, whose cause was
// never found. It shows the two suspects. One is an attention layer whose scores overflow half precision two kernels
// before anyone sees a NaN. The other is an override that was copied from a recipe for an MI50.
//
//   gfxrun check --nan --gpu mi210 -- ./forecast_nan
//   HSA_OVERRIDE_GFX_VERSION=9.0.6 gfxrun check --gpu mi210 -- ./forecast_nan

#include <hip/hip_runtime.h>

#include <cstdio>

constexpr int kNodes = 64;

__global__ void score(const float* pressure, _Float16* scores) {
  const float value = pressure[threadIdx.x];
  scores[threadIdx.x] = static_cast<_Float16>(value * value / 16);
}

__global__ void softmax(const _Float16* scores, float* weights) {
  float largest = 0;
  for (int node = 0; node < kNodes; ++node) largest = fmaxf(largest, scores[node]);
  const float shifted = static_cast<float>(scores[threadIdx.x]) - largest;
  weights[threadIdx.x] = expf(shifted);
}

__global__ void advance(const float* weights, float* pressure) {
  float sum = 0;
  for (int node = 0; node < kNodes; ++node) sum += weights[node];
  pressure[threadIdx.x] *= weights[threadIdx.x] / sum;
}

int main() {
  float* pressure = nullptr;
  float* weights = nullptr;
  _Float16* scores = nullptr;
  if (hipHostMalloc(&pressure, kNodes * sizeof(float)) != hipSuccess ||
      hipMalloc(&weights, kNodes * sizeof(float)) != hipSuccess ||
      hipMalloc(&scores, kNodes * sizeof(_Float16)) != hipSuccess)
    return 2;
  for (int node = 0; node < kNodes; ++node) pressure[node] = 970.0F + node;  // In hPa, and not normalised.
  score<<<1, kNodes>>>(pressure, scores);
  softmax<<<1, kNodes>>>(scores, weights);
  advance<<<1, kNodes>>>(weights, pressure);
  if (hipDeviceSynchronize() != hipSuccess) return 2;
  std::printf("tomorrow's pressure: %g\n", pressure[0]);
}
