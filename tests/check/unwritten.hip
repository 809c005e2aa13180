// Memory that nothing wrote is a finding only where its value is used. Each fixed form still loads some. See cases.h.

#include "cases.h"

constexpr int kGroup = 128;
constexpr int kGroups = 8;
constexpr int kWritten = 100;

/// Only the first `written` elements have a value.
template <typename T = int>
T* partlyFilled(size_t count = kGroup, size_t written = kWritten) {
  T* memory = nullptr;
  must(hipMalloc(&memory, count * sizeof(T)));
  must(hipMemcpy(memory, filled<T>(written, 1), written * sizeof(T), hipMemcpyDeviceToDevice));
  return memory;
}

/// Keeps the compiler from moving a load into the branch that uses it.
template <typename T>
__device__ T loadedHere(T value) {
  asm volatile("" : "+v"(value));
  return value;
}

KERNEL storesUnderMask(const int* in, int* out) {
  const int value = loadedHere(in[item()]);                     // finds uninitialized-read
  if (item() < kWritten + Broken) out[item()] = 3 * value + 1;  // and
}
CASE(idleLanes) { storesUnderMask<Broken><<<1, kGroup>>>(partlyFilled(), filled(kGroup)); }

KERNEL choosesOrZero(int* out) {
  __shared__ int tile[kGroup];
  if (item() < kWritten) tile[item()] = item();
  __syncthreads();
  const int value = loadedHere(tile[item()]);                  // finds uninitialized-read
  out[globalItem()] = item() < kWritten + Broken ? value : 0;  // and
}
CASE(speculatedLoad) { choosesOrZero<Broken><<<kGroups, kGroup>>>(filled(kGroups * kGroup)); }

KERNEL usesOnlyInLastGroup(int* out) {
  __shared__ int tile[kGroup];
  if (item() < kWritten) tile[item()] = item();
  __syncthreads();
  const int value = loadedHere(tile[item()]);  // finds uninitialized-read
  if (item() < kWritten || (Broken && blockIdx.x == kGroups - 1)) out[globalItem()] = value;  // and
}
CASE(useByGroup) { usesOnlyInLastGroup<Broken><<<kGroups, kGroup>>>(filled(kGroups * kGroup)); }

KERNEL reversesTile(const float* in, float* out) {
  __shared__ float tile[kGroup];
  tile[kGroup - 1 - item()] = in[globalItem()];  // finds uninitialized-read
  __syncthreads();
  const float value = loadedHere(tile[item()]);
  if (item() >= kGroup - kWritten - Broken) out[globalItem()] = 2 * value;  // and
}
CASE(throughLds) {
  const float* in = partlyFilled<float>(kGroups * kGroup, (kGroups - 1) * kGroup + kWritten);
  reversesTile<Broken><<<kGroups, kGroup>>>(in, filled(kGroups * kGroup, 0.0F));
}

KERNEL overwritesTile(const int* in, int* out) {
  __shared__ int tile[kGroup];
  tile[item()] = in[item()];  // finds uninitialized-read
  __syncthreads();
  if (item() >= kWritten + Broken) tile[item()] = 0;
  __syncthreads();
  out[item()] = tile[kGroup - 1 - item()];  // and
}
CASE(clearedInLds) { overwritesTile<Broken><<<1, kGroup>>>(partlyFilled(), filled(kGroup)); }

KERNEL keepsOnStack(const int* in, int* out) {
  volatile int kept = in[item()];  // finds uninitialized-read
  const int value = kept;
  if (item() < kWritten + Broken) out[item()] = value;  // and
}
CASE(throughScratch) { keepsOnStack<Broken><<<1, kGroup>>>(partlyFilled(), filled(kGroup)); }

KERNEL branchesOnValue(const int* in, int* out) {
  const int value = loadedHere(in[item()]);  // finds uninitialized-read
  if ((item() < kWritten + Broken) & (value == 7)) out[item()] = 1;
}
CASE(decidesBranch) { branchesOnValue<Broken><<<1, kGroup>>>(partlyFilled(), filled(kGroup)); }

KERNEL indexesWithValue(const int* in, const int* table, int* out) {
  const int index = loadedHere(in[item()]);                                     // finds uninitialized-read
  const int entry = loadedHere(table[item() < kWritten + Broken ? index : 0]);  // and
  if (item() == 0) *out = entry;
}
CASE(decidesAddress) { indexesWithValue<Broken><<<1, kGroup>>>(partlyFilled(), filled(2), filled(1)); }

KERNEL readsFromNeighbour(const int* in, int* out) {
  const int value = in[item()];  // finds uninitialized-read
  const int moved = __shfl_down(value, 1);
  if (item() < kWritten - 1 + Broken) out[item()] = moved;  // and
}
CASE(throughShuffle) { readsFromNeighbour<Broken><<<1, kGroup>>>(partlyFilled(), filled(kGroup)); }

KERNEL sumsInLoop(const int* in, int* out, int rounds) {
  int sum = 0;
  for (int round = 0; round < rounds; ++round)
    sum += loadedHere(in[round * kGroup + item()]);   // finds uninitialized-read
  if (item() < kWritten + Broken) out[item()] = sum;  // and
}
CASE(afterManyReads) {
  constexpr int kRounds = 1000;
  const int* in = partlyFilled(kRounds * kGroup, (kRounds - 1) * kGroup + kWritten);
  sumsInLoop<Broken><<<1, kGroup>>>(in, filled(kGroup), kRounds);
}

KERNEL usesWordOfVector(const int4* in, int* out) {
  const int4 four = in[item()];  // finds uninitialized-read
  const int words[] = {loadedHere(four.x), loadedHere(four.y), loadedHere(four.z), loadedHere(four.w)};
  out[item()] = item() < 63 ? words[0] + words[1] + words[2] + words[3] : words[Broken ? 2 : 1];  // and
}
CASE(wordOfWideLoad) {
  usesWordOfVector<Broken><<<1, 64>>>(reinterpret_cast<int4*>(partlyFilled(256, 254)), filled(64));
}

/// Lane l holds row l % 16 of A and column l % 16 of B, and gets rows 4 * (l / 16) to 4 * (l / 16) + 3 of that column.
KERNEL multipliesEdgeTile(const float* a, const float* b, float* out, int rows, int columns) {
#ifdef __gfx90a__
  using Four = float __attribute__((ext_vector_type(4)));
  const float left = a[item() % 16 * 4 + item() / 16];   // finds uninitialized-read
  const float right = b[item() % 16 * 4 + item() / 16];  // finds uninitialized-read
  const Four sums = __builtin_amdgcn_mfma_f32_16x16x4f32(left, right, Four{}, 0, 0, 0);
  for (int word = 0; word < 4; ++word) {
    if (item() / 16 * 4 + word < rows && item() % 16 < columns) out[4 * item() + word] = sums[word];
  }
#endif
}
LONE_CASE(matrixProduct) {
  const auto withLines = [](int lines) { return partlyFilled<float>(64, 4 * lines); };
  float* out = filled(256, 0.0F);
  multipliesEdgeTile<Broken><<<1, 64>>>(withLines(10), withLines(7), out, 10, 7);
  multipliesEdgeTile<Broken><<<1, 64>>>(withLines(10), withLines(16), out, 10 + Broken, 16);
  multipliesEdgeTile<Broken><<<1, 64>>>(withLines(16), withLines(7), out, 16, 7 + Broken);
}

int main(int count, char** words) { return runCases(count, words); }
