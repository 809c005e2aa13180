// What lanes, waves and groups do together, against plain loops on the host.
#include "device.h"

using namespace hiptest;

// The compiler's choice, which for wave64 on RDNA is not the device's default.
__global__ void wave_size(u32* out) {
#if __has_builtin(__builtin_amdgcn_wavefrontsize)
  *out = __builtin_amdgcn_wavefrontsize();
#elif defined(__HIP_DEVICE_COMPILE__)
  *out = warpSize;
#endif
}

static u32 deviceWaveSize() {
  const Buffer<u32> out(1);
  wave_size<<<1, 1>>>(out.get());
  const u32 size = out.read()[0];
  EXPECT(size == 32 || size == 64);
  return size;
}

__global__ void grid_3d(u32* out) {
  const u32 group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const u32 lane = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[group * blockDim.x * blockDim.y * blockDim.z + lane] +=
      digest(u32(threadIdx.x), u32(threadIdx.y), u32(threadIdx.z), u32(blockIdx.x), u32(blockIdx.y), u32(blockIdx.z),
             u32(gridDim.z));
}

TEST_CASE(grid, shapes) {
  for (const dim3 block : {dim3(5, 3, 7), dim3(1, 1, 1), dim3(1, 33, 1), dim3(16, 8, 8), dim3(1024, 1, 1)}) {
    const u32 size = block.x * block.y * block.z;
    const Buffer<u32> out(24 * size + 64);
    grid_3d<<<dim3(3, 2, 4), block>>>(out.get());
    expectSame(out.read(), tabulate(24 * size + 64, [&](u32 i) {
                 const u32 lane = i % size, group = i / size;
                 return group >= 24 ? 0
                                    : digest(lane % block.x, lane / block.x % block.y, lane / block.x / block.y,
                                             group % 3, group / 3 % 2, group / 6, 4);
               }));
  }
}

struct Arguments {
  u8 small;
  double wide;
  i16 table[13];
};
__global__ void arguments(i8 a, Arguments b, u16 c, u64 d, float e, u32* out) {
  out[threadIdx.x] = digest(a, b.small, u32(b.wide), b.table[threadIdx.x], c, d, u32(e));
}

TEST_CASE(grid, arguments) {
  const Arguments b{200, 1e6, {1, -2, 3, -4, 5, -6, 7, -8, 9, -10, 11, -12, 13}};
  const Buffer<u32> out(13);
  arguments<<<1, 13>>>(-5, b, 60000, 0x123456789abcULL, 77.0F, out.get());
  expectSame(out.read(),
             tabulate(13, [&](u32 i) { return digest(-5, 200, 1000000, b.table[i], 60000, 0x123456789abcULL, 77); }));
}

template <u32 kBytes, u32 kAlignment>
struct alignas(kAlignment) Block {
  u8 bytes[kBytes];
};

// Reverses blocks through LDS: loads and stores of one width in both memories.
template <typename T>
__global__ void reverse_blocks(const T* in, T* out) {
  __shared__ T tile[100];
  tile[threadIdx.x] = in[globalId()];
  __syncthreads();
  out[globalId()] = tile[99 - threadIdx.x];
}

template <typename T>
static void checkReversal() {
  constexpr u32 kSize = sizeof(T);
  const Buffer<u8> in(tabulate(200 * kSize, [](u32 i) { return u8(scramble(i)); })), out(200 * kSize);
  reverse_blocks<<<2, 100>>>(reinterpret_cast<const T*>(in.get()), reinterpret_cast<T*>(out.get()));
  expectSame(out.read(), tabulate(200 * kSize, [](u32 i) {
               const u32 block = i / kSize;
               return u8(scramble((block / 100 * 100 + 99 - block % 100) * kSize + i % kSize));
             }));
}

TEST_CASE(lds, widths) {
  checkReversal<u8>();
  checkReversal<u16>();
  checkReversal<u64>();
  checkReversal<Block<7, 1>>();
  checkReversal<Block<12, 4>>();
  checkReversal<Block<16, 8>>();
  checkReversal<Block<32, 16>>();
}

__global__ void group_scan(const u32* in, u32* out) {
  extern __shared__ u32 sums[];
  const u32 t = threadIdx.x;
  sums[t] = in[globalId()];
  for (u32 step = 1; step < blockDim.x; step *= 2) {
    __syncthreads();
    const u32 before = t >= step ? sums[t - step] : 0;
    __syncthreads();
    sums[t] += before;
  }
  out[globalId()] = sums[t];
}

TEST_CASE(lds, dynamic_scan) {
  for (const u32 size : {1, 48, 257, 1024}) {
    const Buffer<u32> in(tabulate(3 * size, scramble)), out(3 * size);
    group_scan<<<3, size, size * sizeof(u32)>>>(in.get(), out.get());
    u32 sum = 0;
    expectSame(out.read(), tabulate(3 * size, [&](u32 i) { return sum = (i % size == 0 ? 0 : sum) + scramble(i); }));
  }
}

__global__ void whole_lds(u32* out) {
  __shared__ u32 tile[16384];
  for (u32 i = threadIdx.x; i < 16384; i += blockDim.x) tile[i] = i + blockIdx.x;
  __syncthreads();
  out[globalId()] = tile[16383 - threadIdx.x] + tile[threadIdx.x * 61];
}

TEST_CASE(lds, all_64_kib) {
  const Buffer<u32> out(1024);
  whole_lds<<<4, 256>>>(out.get());
  expectSame(out.read(), tabulate(1024, [](u32 i) { return 16383 + 60 * (i % 256) + 2 * (i / 256); }));
}

// The hardware counts only waves that are still alive at a barrier.
__global__ void barrier_after_exit(u32* out) {
  __shared__ u32 tile[128];
  if (threadIdx.x >= 128) return;
  tile[threadIdx.x] = scramble(threadIdx.x);
  __syncthreads();
  out[threadIdx.x] = tile[127 - threadIdx.x];
}

TEST_CASE(lds, barrier_after_exit) {
  const Buffer<u32> out(128);
  barrier_after_exit<<<1, 256>>>(out.get());
  expectSame(out.read(), tabulate(128, [](u32 i) { return scramble(127 - i); }));
}

// Between barriers, one wave after another waits for its neighbour or leaves, the first wave among them.
constexpr u32 kRelayRounds = 300;
BOTH u32 lastRoundOf(u32 item) { return item < 64 ? 100 : item >= 192 ? 201 : kRelayRounds; }

__global__ void relay(u32* out) {
  __shared__ u32 tile[256];
  __shared__ volatile u32 flag;
  const u32 t = threadIdx.x;
  if (t == 0) flag = 0;
  u32 value = scramble(t);
  for (u32 round = 1; round <= lastRoundOf(t); ++round) {
    tile[t] = value;
    __syncthreads();
    if (round % 7 == 0 && t == 128) flag = round;
    while (round % 7 == 0 && t / 64 == 1 && flag != round) continue;
    value = value * 3 + tile[(t + 67 * round) % 256];
    __syncthreads();
  }
  out[t] = value;
}

TEST_CASE(lds, barriers_among_waves_that_wait_and_leave) {
  const Buffer<u32> out(256);
  relay<<<3, 256>>>(out.get());
  auto want = tabulate(256, scramble), tile = want;
  for (u32 round = 1; round <= kRelayRounds; ++round) {
    for (u32 t = 0; t < 256; ++t) tile[t] = round <= lastRoundOf(t) ? want[t] : tile[t];
    for (u32 t = 0; t < 256; ++t)
      want[t] = round <= lastRoundOf(t) ? want[t] * 3 + tile[(t + 67 * round) % 256] : want[t];
  }
  expectSame(out.read(), want);
}

// Each round, a window of a ring starts somewhere else, so it wraps at every lane in turn.
constexpr u32 kRingWords = 211, kWindowWords = 115;

__global__ void ring_window(u32* out, u32 rounds) {
  __shared__ u32 ring[kRingWords];
  const u32 t = threadIdx.x;
  for (u32 i = t; i < kRingWords; i += 128) ring[i] = scramble(i);
  __syncthreads();
  for (u32 round = 0; round < rounds; ++round) {
    const u32 place = round + t < kRingWords ? round + t : round + t - kRingWords;
    if (t < kWindowWords && (t + round) % 5 != 0) ring[place] = ring[place] * 3 + t;
    __syncthreads();
  }
  for (u32 i = t; i < kRingWords; i += 128) out[i] = ring[i];
}

TEST_CASE(lds, a_window_that_wraps_around_a_ring) {
  const Buffer<u32> out(kRingWords);
  ring_window<<<1, 128>>>(out.get(), kRingWords);
  auto want = tabulate(kRingWords, scramble);
  for (u32 round = 0; round < kRingWords; ++round) {
    for (u32 t = 0; t < kWindowWords; ++t) {
      u32& word = want[(round + t) % kRingWords];
      if ((t + round) % 5 != 0) word = word * 3 + t;
    }
  }
  expectSame(out.read(), want);
}

// No barrier: all lanes of a wave finish each access before any starts the next.
__global__ void lockstep(u32* out) {
  __shared__ volatile u32 tile[128];
  const u32 t = threadIdx.x;
  tile[t] = scramble(t);
  for (const u32 partner : {31, 16, 5, 24}) tile[t] = tile[t] * 3 + tile[t ^ partner];
  out[t] = tile[t];
}

TEST_CASE(lds, lockstep_exchange) {
  const Buffer<u32> out(128);
  lockstep<<<1, 128>>>(out.get());
  auto want = tabulate(128, scramble);
  for (const u32 partner : {31, 16, 5, 24})
    want = tabulate(128, [&](u32 t) { return want[t] * 3 + want[t ^ partner]; });
  expectSame(out.read(), want);
}

__global__ void shuffles(u32* out, u32 wave) {
#if defined(__GFX10__) || defined(__GFX11__)
  wave = 32;  // In wave64, these chips exchange data only within each half.
#endif
  const u32 t = threadIdx.x;
  const u32 v = scramble(t);
  out[t] = digest(__shfl(v, 3, wave), __shfl(v, int(v % wave), wave), __shfl_up(v, 2, wave), __shfl_down(v, 5, 16),
                  __shfl_xor(v, 9));
  out[128] = wave;
}

TEST_CASE(lanes, shuffles) {
  const Buffer<u32> out(129);
  shuffles<<<1, 128>>>(out.get(), deviceWaveSize());
  std::vector<u32> got = out.read();
  const u32 wave = got.back();
  got.pop_back();
  EXPECT(wave == 32 || wave == 64);
  expectSame(got, tabulate(128, [&](u32 t) {
               const u32 first = t / wave * wave;
               return digest(scramble(first + 3), scramble(first + scramble(t) % wave),
                             scramble(t % wave >= 2 ? t - 2 : t), scramble(t % 16 + 5 < 16 ? t + 5 : t),
                             scramble(t ^ 9));
             }));
}

__global__ void votes(u32* out) {
  const u32 t = threadIdx.x;
  if (t % 7 == 0) return;
  const u64 ballot = __ballot(scramble(t) & 1);
  out[t] = digest(ballot, __any(t == 40), __all(t < 70), __builtin_amdgcn_readfirstlane(t),
                  __builtin_amdgcn_mbcnt_hi(u32(ballot >> 32), __builtin_amdgcn_mbcnt_lo(u32(ballot), 0)));
}

TEST_CASE(lanes, votes_among_active_lanes) {
  constexpr u32 kSize = 150;
  const u32 wave = deviceWaveSize();
  const Buffer<u32> out(kSize);
  votes<<<1, kSize>>>(out.get());
  expectSame(out.read(), tabulate(kSize, [&](u32 t) {
               const u32 first = t / wave * wave;
               u64 ballot = 0;
               bool any = false, all = true;
               for (u32 other = first; other < std::min(first + wave, kSize); ++other) {
                 if (other % 7 == 0) continue;
                 ballot |= u64(scramble(other) & 1) << (other - first);
                 any |= other == 40;
                 all &= other < 70;
               }
               const u32 below = __builtin_popcountll(ballot & ((1ULL << (t - first)) - 1));
               return t % 7 == 0 ? 0 : digest(ballot, any, all, first + (first % 7 == 0), below);
             }));
}

__global__ void permutes(u32* out) {
  constexpr int kReverseQuad = 0x1b, kRowShiftRight3 = 0x113, kRowMirror = 0x140, kSwizzleXor5 = 0x141f;
  const u32 t = threadIdx.x;
  const int v = int(scramble(t));
  out[t] = digest(__builtin_amdgcn_update_dpp(0, v, kReverseQuad, 15, 15, false),
                  __builtin_amdgcn_update_dpp(-1, v, kRowShiftRight3, 15, 15, false),
                  v + __builtin_amdgcn_update_dpp(0, v, kRowMirror, 15, 5, false),
                  __builtin_amdgcn_ds_swizzle(v, kSwizzleXor5), __builtin_amdgcn_ds_permute(int((t ^ 6) * 4), v),
                  __builtin_amdgcn_readlane(v, 17));
}

TEST_CASE(lanes, permutes) {
  const u32 wave = deviceWaveSize();
  const Buffer<u32> out(128);
  permutes<<<1, 128>>>(out.get());
  expectSame(out.read(), tabulate(128, [&](u32 t) {
               return digest(scramble(t ^ 3), t % 16 >= 3 ? scramble(t - 3) : ~0U,
                             scramble(t) + (t / 4 % 2 == 0 ? scramble(t ^ 15) : 0), scramble(t ^ 5), scramble(t ^ 6),
                             scramble(t / wave * wave + 17));
             }));
}

// Every operation is applied to slots of its own, in a way whose outcome does not depend on the order of the lanes.
template <typename U>
struct Slots {
  using S = std::make_signed_t<U>;
  U add = 0, subtract = 0, bitAnd = ~U(0), bitOr = 0, bitXor = 0, minimum = ~U(0), maximum = 0;
  S signedMinimum = 0, signedMaximum = 0;
  U exchanged = 0, exchangedSum = 0, product = 1, tickets = 0, ticketSquares = 0;
  std::conditional_t<sizeof(U) == 4, float, double> real = 0;
};

#define ATOMIC(operation, place, value) \
  __hip_atomic_##operation(&(place), (value), __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)

template <typename U>
BOTH U atomicOperand(u32 i) {
  return U(u64(scramble(~i)) << 32 | scramble(i));
}

template <typename U>
__device__ __attribute__((always_inline)) inline void applyAtomics(Slots<U>& s, u32 i) {
  using S = std::make_signed_t<U>;
  const U v = atomicOperand<U>(i);
  const U bit = U(1) << (i * 3 % 29 + sizeof(U) * 8 - 32);
  ATOMIC(fetch_add, s.add, v);
  __atomic_fetch_sub(&s.subtract, v, __ATOMIC_RELAXED);
  ATOMIC(fetch_and, s.bitAnd, ~bit);
  ATOMIC(fetch_or, s.bitOr, bit);
  ATOMIC(fetch_xor, s.bitXor, v);
  ATOMIC(fetch_min, s.minimum, v);
  ATOMIC(fetch_max, s.maximum, v);
  ATOMIC(fetch_min, s.signedMinimum, S(v));
  ATOMIC(fetch_max, s.signedMaximum, S(v));
  ATOMIC(fetch_add, s.exchangedSum, ATOMIC(exchange, s.exchanged, v));
  const U ticket = ATOMIC(fetch_add, s.tickets, U(1));
  ATOMIC(fetch_add, s.ticketSquares, ticket * ticket);
  ATOMIC(fetch_add, s.real, decltype(s.real)(i % 16) / 4);
  U seen = 1;
  while (!__atomic_compare_exchange_n(&s.product, &seen, seen * (v | 1), false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

enum class Memory { kGlobal, kGroup, kFlat };

template <typename U, Memory kMemory>
__global__ void atomics(Slots<U>* out, bool inGroup) {
  if (kMemory == Memory::kGlobal) return applyAtomics(*out, globalId());
  __shared__ u64 storage[sizeof(Slots<u64>) / 8];
  auto& shared = *reinterpret_cast<Slots<U>*>(storage);
  if (threadIdx.x == 0) shared = *out;
  __syncthreads();
  applyAtomics(kMemory == Memory::kGroup || inGroup ? shared : *out, globalId());
  __syncthreads();
  if (threadIdx.x == 0 && inGroup) *out = shared;
}

template <typename U, Memory kMemory>
static void checkAtomics(bool inGroup) {
  using S = std::make_signed_t<U>;
  const u32 groups = inGroup ? 1 : 6;
  const Buffer<Slots<U>> out(1);
  atomics<U, kMemory><<<groups, 150>>>(out.get(), inGroup);
  Slots<U> want;
  for (u32 i = 0; i < groups * 150; ++i) {
    const U v = atomicOperand<U>(i);
    want.add += v;
    want.bitOr |= U(1) << (i * 3 % 29 + sizeof(U) * 8 - 32);
    want.bitXor ^= v;
    want.minimum = std::min(want.minimum, v);
    want.maximum = std::max(want.maximum, v);
    want.signedMinimum = std::min(want.signedMinimum, S(v));
    want.signedMaximum = std::max(want.signedMaximum, S(v));
    want.product *= v | 1;
    want.ticketSquares += U(i) * i;
    want.real += i % 16 / 4.0F;
  }
  const Slots<U> got = out.read()[0];
  EXPECT(got.add == want.add && got.subtract == -want.add);
  EXPECT(got.bitAnd == ~want.bitOr && got.bitOr == want.bitOr && got.bitXor == want.bitXor);
  EXPECT(got.minimum == want.minimum && got.maximum == want.maximum);
  EXPECT(got.signedMinimum == want.signedMinimum && got.signedMaximum == want.signedMaximum);
  EXPECT(got.exchanged + got.exchangedSum == want.add);
  EXPECT(got.tickets == groups * 150 && got.ticketSquares == want.ticketSquares);
  EXPECT(got.product == want.product);
  EXPECT(got.real == want.real);
}

TEST_CASE(atomics, global_32) { checkAtomics<u32, Memory::kGlobal>(false); }
TEST_CASE(atomics, global_64) { checkAtomics<u64, Memory::kGlobal>(false); }
TEST_CASE(atomics, group_32) { checkAtomics<u32, Memory::kGroup>(true); }
TEST_CASE(atomics, group_64) { checkAtomics<u64, Memory::kGroup>(true); }
TEST_CASE(atomics, flat_32) {
  checkAtomics<u32, Memory::kFlat>(false);
  checkAtomics<u32, Memory::kFlat>(true);
}

__global__ void wrapping_counters(u32* out) {
  __shared__ u32 shared[2];
  if (threadIdx.x < 2) shared[threadIdx.x] = 0;
  __syncthreads();
  for (u32* counters : {out, shared}) {
    __builtin_amdgcn_atomic_inc32(&counters[0], 16, __ATOMIC_RELAXED, "agent");
    __builtin_amdgcn_atomic_dec32(&counters[1], 16, __ATOMIC_RELAXED, "agent");
  }
  __syncthreads();
  if (threadIdx.x < 2) out[2 + threadIdx.x] = shared[threadIdx.x];
}

TEST_CASE(atomics, wrapping_counters) {
  const Buffer<u32> out(4);
  wrapping_counters<<<1, 100>>>(out.get());
  expectSame(out.read(), {100 % 17, 17 - 100 % 17, 100 % 17, 17 - 100 % 17});
}

#ifndef HIPTEST_BARE
/// Some groups take far longer than the next, so that threads finish them out of order.
BOTH float partOfSum(const float* terms, u32 group, u32 item) {
  float sum = 0;
  for (u32 i = 0; i < (group % 7 == 0 ? 2000 : 3); ++i) sum += terms[(group * 31 + item + i) % 1024];
  return sum;
}

__global__ void split_sum(const float* terms, float* out) {
  atomicAdd(&out[threadIdx.x], partOfSum(terms, blockIdx.x, threadIdx.x));
}

TEST_CASE(order, split_sums_add_up_in_the_order_of_groups) {
  constexpr u32 kGroups = 400;
  const std::vector<float> terms = tabulate(1024, [](u32 i) { return float(i32(scramble(i))) / float(1 + i * i); });
  const Buffer<float> in(terms);
  const Buffer<float> out(128);
  split_sum<<<kGroups, 128>>>(in.get(), out.get());
  expectSame(out.read(), tabulate(128, [&](u32 item) {
               float sum = 0;
               for (u32 group = 0; group < kGroups; ++group) sum += partOfSum(terms.data(), group, item);
               return sum;
             }));
}
#endif

__device__ void waitFor(u32* place, u32 value) {
  while (__hip_atomic_load(place, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) != value) {
  }
}
__device__ void publish(u32* place, u32 value) {
  __hip_atomic_store(place, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}

// No barrier lies between the group's reads of a ticket and its next write. On a card the reads come long before.
__global__ void draw_tickets(const u32* tickets, u32* out, u32 rounds) {
  __shared__ u32 ticket;
  u32 trail = 0;
  for (u32 round = 0; round < rounds; ++round) {
    if (threadIdx.x == 0) ticket = __hip_atomic_load(tickets + round, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    __syncthreads();
    trail = trail * 3 + ticket;
  }
  out[threadIdx.x] = trail;
}

TEST_CASE(order, a_broadcast_is_read_before_it_is_overwritten) {
  const Buffer<u32> tickets(tabulate(50, scramble)), out(256);
  draw_tickets<<<1, 256>>>(tickets.get(), out.get(), 50);
  u32 trail = 0;
  for (u32 round = 0; round < 50; ++round) trail = trail * 3 + scramble(round);
  expectSame(out.read(), std::vector<u32>(256, trail));
}

// The same with a whole array. Each round leaves out another wave, and a load steers the loop, so waves also yield.
constexpr u32 kRotations = 400;

__global__ void rotate_in_place(u32* out) {
  __shared__ u32 tile[256];
  const u32 t = threadIdx.x;
  tile[t] = scramble(t);
  for (u32 round = 0; round < kRotations; ++round) {
    __syncthreads();
    if (t / 64 == round % 5) continue;
    const u32 next = tile[(t + 200) % 256];
    if (next == 0) break;
    tile[t] = next * 3 | 1;
  }
  out[t] = tile[t];
}

TEST_CASE(order, an_array_is_read_before_it_is_overwritten) {
  const Buffer<u32> out(256);
  rotate_in_place<<<1, 256>>>(out.get());
  auto want = tabulate(256, scramble);
  EXPECT(std::count(want.begin(), want.end(), 0) == 0);
  for (u32 round = 0; round < kRotations; ++round)
    want = tabulate(256, [&](u32 t) { return t / 64 == round % 5 ? want[t] : want[(t + 200) % 256] * 3 | 1; });
  expectSame(out.read(), want);
}

// The waves of a group take turns, last wave first, for three rounds.
__global__ void waves_take_turns(u32* out) {
  __shared__ u32 turn, trail;
  if (threadIdx.x == 0) turn = trail = 0;
  __syncthreads();
  if (threadIdx.x % 64 != 0) return;
  for (u32 mine = 3 - threadIdx.x / 64; mine < 12; mine += 4) {
    waitFor(&turn, mine);
    out[mine] = trail = scramble(trail + threadIdx.x);
    publish(&turn, mine + 1);
  }
}

TEST_CASE(progress, waves_take_turns) {
  const Buffer<u32> out(12);
  waves_take_turns<<<1, 256>>>(out.get());
  u32 trail = 0;
  expectSame(out.read(), tabulate(12, [&](u32 turn) { return trail = scramble(trail + (3 - turn % 4) * 64); }));
}

__global__ void groups_in_chain(u32* done, u32* sums) {
  const u32 group = blockIdx.x;
  if (threadIdx.x != 0) return;
  waitFor(done, group);
  sums[group] = (group == 0 ? 0 : sums[group - 1]) + scramble(group);
  publish(done, group + 1);
}

TEST_CASE(progress, groups_wait_for_earlier_groups) {
  const Buffer<u32> done(1), sums(300);
  groups_in_chain<<<300, 64>>>(done.get(), sums.get());
  u32 sum = 0;
  expectSame(sums.read(), tabulate(300, [&](u32 group) { return sum += scramble(group); }));
}

// Eight small groups are resident together on every card, so they may wait for later ones too.
__global__ void groups_meet(u32* arrived, u32* values, u32* out) {
  if (threadIdx.x != 0) return;
  values[blockIdx.x] = scramble(blockIdx.x);
  __hip_atomic_fetch_add(arrived, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
  waitFor(arrived, gridDim.x);
  out[blockIdx.x] = values[gridDim.x - 1 - blockIdx.x];
}

TEST_CASE(progress, groups_wait_for_later_groups) {
  const Buffer<u32> arrived(1), values(8), out(8);
  groups_meet<<<8, 64>>>(arrived.get(), values.get(), out.get());
  expectSame(out.read(), tabulate(8, [](u32 group) { return scramble(7 - group); }));
}

__global__ void spin_lock(u32* lock, u32* count) {
  if (threadIdx.x % 64 != 0) return;
  while (__hip_atomic_exchange(lock, 1, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) != 0) __builtin_amdgcn_s_sleep(1);
  const u32 before = *count;
  __builtin_amdgcn_s_sleep(1);
  *count = before + 1;
  publish(lock, 0);
}

TEST_CASE(progress, spin_lock) {
  const Buffer<u32> lock(1), count(1);
  spin_lock<<<20, 256>>>(lock.get(), count.get());
  EXPECT(count.read()[0] == 80);
}
