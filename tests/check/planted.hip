// Kernels with a planted fault each, and their corrected twins: `planted AREA broken` or `planted AREA fixed`.
// A comment `finds KIND` marks the line that must be reported, and `and` the other line that the report must name.

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define KERNEL           \
  template <bool Broken> \
  __global__ void

constexpr int kCount = 100;
constexpr int kGroup = 128;

__device__ int item() { return static_cast<int>(threadIdx.x); }

// Out of bounds, and freed memory.

KERNEL writePastEnd(float* out, int count) {
  if (item() < count + Broken) out[item()] = 1;  // finds out-of-bounds
}
KERNEL readPastEnd(const float* in, float* out, int count) {
  if (item() < count - !Broken) out[item()] = in[item() + 1];  // finds out-of-bounds
}
KERNEL readBeforeStart(const float* in, float* out, int count) {
  if (item() >= !Broken && item() < count) out[item()] = in[item() - 1];  // finds out-of-bounds
}
KERNEL oneByteOver(char* out, int count) {
  if (item() < count + Broken) out[item()] = 'x';  // finds out-of-bounds
}
KERNEL vectorTail(const float4* in, float* out, int floats) {
  if (4 * item() + (Broken ? 0 : 3) >= floats) return;
  const float4 four = in[item()];  // finds out-of-bounds
  out[item()] = four.x + four.y + four.z + four.w;
}
KERNEL scalarPastEnd(const float* __restrict__ in, float* __restrict__ out, int count) {
  out[0] = in[count - !Broken];  // finds out-of-bounds
}
KERNEL atomicPastEnd(int* bins, int count) {
  atomicAdd(&bins[item() % (count + Broken)], 1);  // finds out-of-bounds
}
KERNEL throughNull(float* missing, float* out) {
  (Broken ? missing : out)[item() % 4] = 1;  // finds out-of-bounds
}
KERNEL throughHostPointer(float* host, float* device) {
  (Broken ? host : device)[item() % 4] = 1;  // finds out-of-bounds
}
KERNEL pinnedPastEnd(int* pinned, int count) {
  pinned[count - !Broken] = 1;  // finds out-of-bounds
}
KERNEL unsignedUnderflow(const float* in, float* out, unsigned back) {
  if (item() < kCount) out[item()] = in[Broken ? threadIdx.x - back : threadIdx.x];  // finds out-of-bounds
}
KERNEL signedOverflow(char* huge, int row, int width) {
  huge[Broken ? static_cast<int>(1U * row * width) : 1L * row * width] = 1;  // finds out-of-bounds
}
__device__ __attribute__((noinline)) void poke(float* out, int index) {
  out[index] = 2;  // finds out-of-bounds in calledHelper
}
KERNEL calledHelper(float* out, int count) {
  poke(out, count - !Broken);  // and
}
__device__ inline void put(float* out, int index) {
  out[index] = 2;  // finds out-of-bounds in inlinedHelper
}
KERNEL inlinedHelper(float* out, int count) {
  put(out, count - !Broken);  // and
}
KERNEL ldsWritePastEnd(float* out, int shift) {
  __shared__ float tile[kGroup];
  tile[item() + (Broken ? shift : 0)] = item();  // finds out-of-bounds
  __syncthreads();
  out[item()] = tile[item() | 1];
}
KERNEL ldsReadBeforeStart(float* out, int shift) {
  __shared__ float tile[kGroup];
  tile[item()] = item();
  __syncthreads();
  out[item()] = tile[(item() - shift) & (Broken ? -1 : kGroup - 1)];  // finds out-of-bounds
}
KERNEL dynamicLdsTooSmall(char* out) {
  extern __shared__ char letters[];
  letters[item()] = 'a';  // finds out-of-bounds
  __syncthreads();
  out[item()] = letters[item() / 2];
}
KERNEL scratchPastEnd(int* out, int index) {
  volatile int local[40];
  for (int i = 0; i < 40; ++i) local[i] = i;
  local[Broken ? index + 60 : index] = 7;  // finds out-of-bounds
  out[item()] = local[item() % 40];
}
KERNEL readFreed(const float* freed, const float* live, float* out) {
  out[item()] = (Broken ? freed : live)[item() % kCount];  // finds use-after-free
}
KERNEL writeFreed(float* freed, float* live) {
  (Broken ? freed : live)[item() % kCount] = 3;  // finds use-after-free
}
KERNEL writeFreedPinned(int* freed, int* live) {
  atomicAdd(Broken ? freed : live, 1);  // finds use-after-free
}

// Races.

KERNEL readAfterWrite(int* out) {
  __shared__ int tile[kGroup];
  tile[item()] = item() + 1;  // and
  if (!Broken) __syncthreads();
  out[item()] = tile[kGroup - 1 - item()];  // finds lds-race
}
KERNEL writeAfterRead(int* out) {
  __shared__ volatile int tile[kGroup];
  tile[item()] = item();
  __syncthreads();
  const int next = tile[(item() + 1) % kGroup];  // and
  if (!Broken) __syncthreads();
  tile[item()] = next;  // finds lds-race
  __syncthreads();
  out[item()] = tile[item() / 2];
}
KERNEL everyoneWrites(int* out) {
  __shared__ int winner;
  if (Broken || item() == 0) winner = item();  // finds lds-race
  __syncthreads();
  out[item()] = winner;
}
KERNEL clearedLate(int* out) {
  __shared__ int total;
  if (item() == 0) total = 0;  // and
  if (!Broken) __syncthreads();
  atomicAdd(&total, item());  // finds lds-race
  __syncthreads();
  out[item()] = total;
}
KERNEL neighbouringBytes(char* out) {
  __shared__ char bytes[kGroup];
  // Fixed, the waves share words but not bytes.
  bytes[Broken ? item() % 64 : item() % 64 * 2 + item() / 64] = item();  // finds lds-race
  __syncthreads();
  out[item()] = bytes[item() % 64];
}
KERNEL reductionWithoutBarrier(int* out, int first) {
  __shared__ volatile int sums[kGroup];
  sums[item()] = item();
  __syncthreads();
  for (int step = first; step > 0; step /= 2) {
    if (item() < step) sums[item()] = sums[item()] + sums[item() + step];
    if (!Broken) __syncthreads();
  }
  out[item()] = sums[0];  // finds lds-race
}
__device__ __attribute__((noinline)) void keep(int* anywhere, int value) {
  *anywhere = value;  // finds lds-race in genericPointer
}
KERNEL genericPointer(int* out) {
  __shared__ int slots[kGroup];
  keep(&slots[Broken ? item() % 2 : item()], item());
  __syncthreads();
  keep(&out[item()], slots[0]);
}

// These have no broken twin: they look like faults, and are none.

__global__ void sameValueFromAll(int* out, int value) {
  __shared__ volatile int flag;
  flag = value;
  out[item()] = flag;
}
__global__ void lastByteAsScalar(const char* __restrict__ in, int* __restrict__ out) {
  out[0] = static_cast<const char*>(__builtin_assume_aligned(in, 4))[36];
}
__global__ void discardsNan(const float* in, float* out) {
  const float ratio = in[item()] / in[item()];
  out[item()] = ratio == ratio ? ratio : 0;
}
__global__ void passesNanOn(const float* nans, float* out) { out[item()] = 2 * nans[item()] + 1; }

// NaNs. `in` holds 0, 1, 2 and so on.

KERNEL zeroOverZero(const float* in, float* out) {
  const float x = in[item()] + !Broken;
  const float ratio = x / (x * x);  // finds nan
  out[item()] = ratio + 1;
}
KERNEL rootOfNegative(const float* in, float* out) {
  out[item()] = sqrtf(in[item()] - Broken);  // finds nan
}
KERNEL softmaxOverflow(const float* in, float* out) {
  const float power = __expf(in[item()] - (Broken ? 0 : kGroup));  // and
  const float sum = power + 1;
  out[item()] = power / sum;  // finds nan
}
KERNEL logOfNegativeDouble(const float* in, double* out) {
  out[item()] = log(static_cast<double>(in[item()]) + (Broken ? -5 : 5));  // finds nan
}
KERNEL halfOverflow(const float* in, _Float16* out, _Float16 scale) {
  const _Float16 large = static_cast<_Float16>(in[item()]) * (Broken ? scale : 1);  // and
  out[item()] = large * static_cast<_Float16>(in[0]);                               // finds nan
}
KERNEL nanThroughLds(const float* in, float* out) {
  __shared__ float tile[kGroup];
  tile[item()] = 1 / in[item() + !Broken] * in[item()];  // finds nan
  __syncthreads();
  if (item() == kGroup - 1) out[0] = tile[0] + tile[1];
}
KERNEL nanThroughShuffle(const float* in, float* out) {
  float sum = sqrtf(fabsf(in[item()] - 7) - Broken);  // finds nan
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down(sum, step);
  if (item() == 0) out[0] = sum;
}
__global__ void overflowEarlier(const float* in, float* out, float scale) {
  out[item()] = in[item()] * scale;  // and in infinityFromEarlierKernel
}
KERNEL infinityFromEarlierKernel(const float* in, float* out) {
  out[item()] = in[kGroup - 1] - in[item()];  // finds nan
}

// Memory that nothing wrote.

KERNEL readsFresh(const float* in, float* out) {
  out[item()] = in[item()];  // finds uninitialized-read
}
KERNEL countsInFresh(int* total) {
  atomicAdd(total + item() % 2, 1);  // finds uninitialized-read
}
KERNEL readsFreshLds(int* out) {
  __shared__ int tile[kGroup];
  if (item() < kGroup - Broken) tile[item()] = item();
  __syncthreads();
  out[item()] = tile[kGroup - 1 - item()];  // finds uninitialized-read
}

// Hangs.

KERNEL waitsForFlag(volatile int* flag) {
  if (!Broken) *flag = 1;
  if (item() < 64) {
    while (*flag == 0) continue;  // finds hang
  }
  __syncthreads();  // and
  flag[1 + item()] = 2;
}
KERNEL stepsOverItsEnd(int* out, unsigned end) {
  unsigned sum = 1;
  for (unsigned i = 0; Broken ? i != end : i < end; i += 2) sum = sum * sum + i;  // finds hang
  out[item()] = sum;
}

namespace {

void must(hipError_t status) {
  if (status == hipSuccess) return;
  std::fprintf(stderr, "%s\n", hipGetErrorName(status));
  std::exit(3);
}

template <typename T>
T* fresh(size_t count) {
  T* memory = nullptr;
  must(hipMalloc(&memory, count * sizeof(T)));
  return memory;
}

template <typename T>
T* holding(const std::vector<T>& values) {
  T* memory = fresh<T>(values.size());
  must(hipMemcpy(memory, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice));
  return memory;
}

int* pinned(size_t count) {
  int* memory = nullptr;
  must(hipHostMalloc(&memory, count * sizeof(int)));
  return memory;
}

#define RUN(kernel, ...) kernel<Broken><<<1, kGroup>>>(__VA_ARGS__)

template <bool Broken>
void bounds() {
  float* in = fresh<float>(kCount);
  float* out = fresh<float>(kCount);
  float* wide = fresh<float>(kGroup);
  std::vector<float> host(4, 5);
  RUN(writePastEnd, out, kCount);  // the launch of writePastEnd
  RUN(readPastEnd, in, out, kCount);
  RUN(readBeforeStart, in, out, kCount);
  RUN(oneByteOver, fresh<char>(37), 37);
  RUN(vectorTail, reinterpret_cast<float4*>(fresh<float>(10)), out, 10);
  RUN(scalarPastEnd, in, out, kCount);
  RUN(atomicPastEnd, fresh<int>(kCount), kCount);
  RUN(throughNull, nullptr, out);
  RUN(throughHostPointer, host.data(), out);
  RUN(pinnedPastEnd, pinned(1024), 1024);
  RUN(unsignedUnderflow, in, out, 1);
  RUN(signedOverflow, fresh<char>(3UL << 30), 40000, 65536);
  RUN(calledHelper, out, kCount);
  RUN(inlinedHelper, out, kCount);
  RUN(ldsWritePastEnd, wide, 1);
  RUN(ldsReadBeforeStart, wide, 1);
  dynamicLdsTooSmall<Broken><<<1, kGroup, kGroup - Broken>>>(fresh<char>(kGroup));
  RUN(scratchPastEnd, fresh<int>(kGroup), 3);
  lastByteAsScalar<<<1, 1>>>(fresh<char>(37), fresh<int>(1));

  float* freed = fresh<float>(kCount);  // the allocation of freed
  int* freedPinned = pinned(1);
  must(hipFree(freed));  // the release of freed
  must(hipHostFree(freedPinned));
  RUN(readFreed, freed, in, wide);
  RUN(writeFreed, freed, out);
  RUN(writeFreedPinned, freedPinned, fresh<int>(1));
  must(hipDeviceSynchronize());
  std::printf("the host's memory holds %g\n", host[0]);
}

template <bool Broken>
void races() {
  int* out = fresh<int>(kGroup);
  RUN(readAfterWrite, out);
  RUN(writeAfterRead, out);
  RUN(everyoneWrites, out);
  RUN(clearedLate, out);
  RUN(neighbouringBytes, fresh<char>(kGroup));
  RUN(reductionWithoutBarrier, out, kGroup / 2);
  RUN(genericPointer, out);
  sameValueFromAll<<<3, kGroup>>>(out, 9);
}

template <bool Broken>
void nans() {
  std::vector<float> values(kGroup + 1);
  for (size_t index = 0; index < values.size(); ++index) values[index] = index;
  const float* in = holding(values);
  float* out = fresh<float>(kGroup);
  float* between = fresh<float>(kGroup);
  discardsNan<<<1, kGroup>>>(in, out);
  passesNanOn<<<1, kGroup>>>(holding(std::vector<float>(kGroup, NAN)), out);
  RUN(zeroOverZero, in, out);
  RUN(rootOfNegative, in, out);
  RUN(softmaxOverflow, in, out);
  RUN(logOfNegativeDouble, in, fresh<double>(kGroup));
  RUN(halfOverflow, in, fresh<_Float16>(kGroup), 1000);
  RUN(nanThroughLds, in, out);
  RUN(nanThroughShuffle, in, out);
  overflowEarlier<<<1, kGroup>>>(in, between, Broken ? 1e37F : 1);
  RUN(infinityFromEarlierKernel, between, out);
}

template <bool Broken>
void unwritten() {
  float* in = fresh<float>(kGroup);
  int* total = fresh<int>(2);
  must(hipMemset(in, 0, (kGroup - Broken) * sizeof(float)));
  RUN(readsFresh, in, fresh<float>(kGroup));
  RUN(countsInFresh, Broken ? total : holding<int>({0, 0}));
  RUN(readsFreshLds, fresh<int>(kGroup));
}

template <bool Broken>
void run(const std::string& area) {
  if (area == "bounds" || area == "crash") bounds<Broken>();
  if (area == "crash") std::abort();
  if (area == "races") races<Broken>();
  if (area == "nans") nans<Broken>();
  if (area == "unwritten") unwritten<Broken>();
  if (area == "flag") RUN(waitsForFlag, holding(std::vector<int>(kGroup + 1)));
  if (area == "loop") RUN(stepsOverItsEnd, fresh<int>(kGroup), 101);
  must(hipGetLastError());
  must(hipDeviceSynchronize());
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) return 2;
  std::string(words[2]) == "broken" ? run<true>(words[1]) : run<false>(words[1]);
}
