// Address patterns that compiled code turns into whole-register moves, against plain loops on the host.
#include "device.h"

using namespace hiptest;

namespace {

constexpr u32 kItems = 128;
constexpr u32 kElements = 4096;

struct alignas(16) Quad {
  u32 words[4];
};
struct alignas(2) Unaligned {
  unsigned short halves[2];
};
template <typename T, int Count>
struct Record {
  T fields[Count];
};

// Work-item i goes to row i / Width and column i % Width. A RowStep of 0 takes the step from an argument.
template <typename T, int Width, int RowStep, int ColumnStep>
struct Pattern {
  using Element = T;
  __host__ __device__ static int at(u32 item, int step) {
    return 600 + int(item / Width) * (RowStep != 0 ? RowStep : step) + int(item % Width) * ColumnStep;
  }
};

// Copies through LDS, first in every lane and then in those that `keep` names.
template <typename P>
__global__ void copy_pattern(const typename P::Element* in, typename P::Element* out, int step, u32 keep) {
  __shared__ typename P::Element staged[kElements / 2];
  const u32 item = threadIdx.x;
  const int place = P::at(item, step);
  staged[place] = in[place];
  __syncthreads();
  out[place] = staged[P::at(item ^ 1, step)];
  if (keep >> item % 32 & 1) out[kElements / 2 + place] = in[place + 1];
}

template <typename P>
void checkPattern() {
  using T = typename P::Element;
  constexpr int kStep = 37;
  constexpr u32 kKeep = 0x9d3c61a7;
  const auto bytes = tabulate(kElements * sizeof(T), [](u32 i) { return static_cast<unsigned char>(scramble(i)); });
  const Buffer<unsigned char> in(bytes), out(bytes.size());
  copy_pattern<P><<<1, kItems>>>(reinterpret_cast<const T*>(in.get()), reinterpret_cast<T*>(out.get()), kStep, kKeep);
  std::vector<unsigned char> want(bytes.size());
  const auto copy = [&](int to, int from) {
    __builtin_memcpy(&want[to * sizeof(T)], &bytes[from * sizeof(T)], sizeof(T));
  };
  for (u32 item = 0; item < kItems; ++item) {
    const int place = P::at(item, kStep);
    copy(place, P::at(item ^ 1, kStep));
    if (kKeep >> item % 32 & 1) copy(kElements / 2 + place, place + 1);
  }
  expectSame(out.read(), want);
}

template <typename T>
void checkAll() {
  checkPattern<Pattern<T, 128, 1, 1>>();
  checkPattern<Pattern<T, 128, 1, -3>>();
  checkPattern<Pattern<T, 4, 17, 2>>();
  checkPattern<Pattern<T, 16, 0, 1>>();
  checkPattern<Pattern<T, 8, 1, 16>>();
}

// Compiled code guesses that these indexes run straight on. They do in some waves, and not in others.
__host__ __device__ int irregularIndex(int way, int item, int size) {
  if (way == 0) return item < 40 ? 0 : item - 40 < size ? item - 40 : size - 1;
  return way == 1 ? (item + 20) % size : item & (size - 3);
}

template <typename T>
__global__ void copy_irregular(const T* in, T* out, int size) {
  const int item = threadIdx.x;
  for (int way = 0; way < 3; ++way) out[way * 256 + item] = in[irregularIndex(way, item, size)];
  if (item % 7 != 0 && item < size) out[3 * 256 + irregularIndex(1, item, size)] = in[item];
}

template <typename T>
void checkIrregular() {
  constexpr int kSize = 194;
  const auto bytes = tabulate(4 * 256 * sizeof(T), [](u32 i) { return static_cast<unsigned char>(scramble(i)); });
  const Buffer<unsigned char> in(bytes), out(bytes.size());
  copy_irregular<<<1, 256>>>(reinterpret_cast<const T*>(in.get()), reinterpret_cast<T*>(out.get()), kSize);
  std::vector<unsigned char> want(bytes.size());
  const auto copy = [&](int to, int from) {
    __builtin_memcpy(&want[to * sizeof(T)], &bytes[from * sizeof(T)], sizeof(T));
  };
  for (int item = 0; item < 256; ++item) {
    for (int way = 0; way < 3; ++way) copy(way * 256 + item, irregularIndex(way, item, kSize));
    if (item % 7 != 0 && item < kSize) copy(3 * 256 + irregularIndex(1, item, kSize), item);
  }
  expectSame(out.read(), want);
}

}  // namespace

TEST_CASE(patterns, guessed_shapes) {
  checkIrregular<unsigned char>();
  checkIrregular<u32>();
  checkIrregular<Record<u32, 3>>();
  checkIrregular<Quad>();
}
TEST_CASE(patterns, bytes) { checkAll<unsigned char>(); }
TEST_CASE(patterns, halves) { checkAll<unsigned short>(); }
TEST_CASE(patterns, words) { checkAll<u32>(); }
TEST_CASE(patterns, unaligned_words) { checkAll<Unaligned>(); }
TEST_CASE(patterns, unaligned_records) {
  checkPattern<Pattern<Record<unsigned char, 11>, 128, 1, 1>>();
  checkPattern<Pattern<Record<unsigned char, 17>, 128, 1, 1>>();
  checkPattern<Pattern<Record<unsigned short, 9>, 128, 1, 1>>();
  checkPattern<Pattern<Record<u32, 5>, 128, 1, 1>>();
}
TEST_CASE(patterns, quads) { checkAll<Quad>(); }

// One work-item of each group, or none, stores to a place that all of them name.
template <typename T>
__global__ void store_from_one_item(const T* in, T* out, const u32* chosen) {
  __shared__ T staged;
  const T own = in[threadIdx.x];
  const u32 writer = chosen[blockIdx.x];
  if (threadIdx.x == writer) staged = own;
  __syncthreads();
  if (threadIdx.x == (writer ^ 77)) out[blockIdx.x] = staged;
}

template <typename T>
void checkOneWriter() {
  const std::vector<u32> writers{0, 31, 1000, 32, 63, 64, 127, 45};
  const auto bytes = tabulate(kItems * sizeof(T), [](u32 i) { return static_cast<unsigned char>(scramble(i)); });
  std::vector<unsigned char> want(writers.size() * sizeof(T));
  const Buffer<unsigned char> in(bytes), out(want);
  const Buffer<u32> chosen(writers);
  store_from_one_item<<<writers.size(), kItems>>>(reinterpret_cast<const T*>(in.get()), reinterpret_cast<T*>(out.get()),
                                                  chosen.get());
  for (size_t group = 0; group < writers.size(); ++group) {
    if (writers[group] < kItems) std::copy_n(&bytes[writers[group] * sizeof(T)], sizeof(T), &want[group * sizeof(T)]);
  }
  expectSame(out.read(), want);
}

TEST_CASE(patterns, one_writer) {
  checkOneWriter<unsigned char>();
  checkOneWriter<unsigned short>();
  checkOneWriter<u32>();
  checkOneWriter<u64>();
  checkOneWriter<Record<u32, 3>>();
  checkOneWriter<Quad>();
}

// The index wraps in the middle of a wave. Only the lanes after the wrap are active, and the pointer allows for it.
template <typename Index>
__global__ void wrap_index(const unsigned char* in, unsigned char* out, u32 first, u32 skipped) {
  const auto index = static_cast<Index>(first + threadIdx.x);
  if (threadIdx.x >= skipped) out[threadIdx.x] = in[index];
}

TEST_CASE(patterns, index_wraps_within_a_wave) {
  constexpr u32 kSkipped = 9;
  const auto bytes = tabulate(4 * kItems, [](u32 i) { return static_cast<unsigned char>(i + 1); });
  const auto want = tabulate(
      kItems, [&](u32 i) { return i < kSkipped ? static_cast<unsigned char>(0) : bytes[kItems + i - kSkipped]; });
  const Buffer<unsigned char> in(bytes), afterZero(kItems), afterSign(kItems);
  wrap_index<u32><<<1, kItems>>>(in.get() + kItems, afterZero.get(), 0U - kSkipped, kSkipped);
  wrap_index<int><<<1, kItems>>>(in.get() + kItems + (1ULL << 31), afterSign.get(), (1U << 31) - kSkipped, kSkipped);
  expectSame(afterZero.read(), want);
  expectSame(afterSign.read(), want);
}

// Groups exchange values of 8 or 16 bytes by plain loads and stores, as rocPRIM's scans do. A card never tears an
// aligned one. Work-item i uses slot i * Step / 16, or any slot if Step is negative.
template <int Words, int Step, bool Masked>
__global__ void exchange_wide_values(u32* slots, u32* torn, u32 rounds) {
  using Wide = u32 __attribute__((ext_vector_type(Words)));
  const u32 item = threadIdx.x;
  Wide* slot = reinterpret_cast<Wide*>(slots) + (Step < 0 ? scramble(item) % kItems : item * Step / 16);
  for (u32 round = 0; round < rounds; ++round) {
    const Wide seen = *static_cast<volatile Wide*>(slot);
    for (int word = 1; word < Words; ++word) {
      if (seen[word] != seen[0]) *torn = 1;
    }
    if (!Masked || (item + round) % 3 != 0) *slot = (round * kItems + item) * gridDim.x + blockIdx.x;
  }
}

template <int Words, int Step>
void checkNeverTorn() {
  const Buffer<u32> slots(4 * 2 * kItems), torn(1);
  exchange_wide_values<Words, Step, false><<<8, kItems>>>(slots.get(), torn.get(), 1000);
  exchange_wide_values<Words, Step, true><<<8, kItems>>>(slots.get(), torn.get(), 1000);
  if (torn.read()[0] != 0) fail("torn: " + std::to_string(Words) + " words at step " + std::to_string(Step));
}

template <int Words>
void checkNeverTornInAnyPattern() {
  checkNeverTorn<Words, 0>();
  checkNeverTorn<Words, 1>();
  checkNeverTorn<Words, 16>();
  checkNeverTorn<Words, 32>();
  checkNeverTorn<Words, -1>();
}

template <int Words>
__global__ void copy_polled(const u32* in, u32* out, u32 count) {
  using Wide = u32 __attribute__((ext_vector_type(Words)));
  if (threadIdx.x >= count) return;
  const Wide seen = reinterpret_cast<const volatile Wide*>(in)[threadIdx.x];
  reinterpret_cast<Wide*>(out)[threadIdx.x] = seen + seen[0];
}

template <int Words>
void checkPolledCopy() {
  constexpr u32 kCopied = kItems - 5;
  const Buffer<u32> in(tabulate(Words * kItems, scramble)), out(Words * kItems);
  copy_polled<Words><<<1, kItems>>>(in.get(), out.get(), kCopied);
  expectSame(out.read(), tabulate(Words * kItems, [](u32 i) {
               return i / Words < kCopied ? scramble(i) + scramble(i / Words * Words) : 0;
             }));
}

TEST_CASE(patterns, polled_rows) {
  checkPolledCopy<2>();
  checkPolledCopy<4>();
}

TEST_CASE(tearing, pairs_of_words) { checkNeverTornInAnyPattern<2>(); }
TEST_CASE(tearing, quads_of_words) { checkNeverTornInAnyPattern<4>(); }

u64 functionOfAnotherCodeObject();

__global__ void call_back(u32 (*function)(u32), u32* out) { out[threadIdx.x] = function(threadIdx.x); }

TEST_CASE(callbacks, a_function_of_another_code_object) {
  const Buffer<u32> out(100);
  call_back<<<1, 100>>>(reinterpret_cast<u32 (*)(u32)>(functionOfAnotherCodeObject()), out.get());
  expectSame(out.read(), tabulate(100, [](u32 i) { return i * i + 1000; }));
}
