// Bugs inside one launch, and correct synchronisation that looks like them. See cases.h.

#include <gfxrun/annotate.h>

#include "cases.h"

// It needs hip_runtime.h first.
#include <hip/hip_cooperative_groups.h>

constexpr int kGroup = 128;
constexpr int kGroups = 8;

// Races in global memory.

KERNEL addsToOneSum(int* sum) {
  if (item() != 0) return;
  if constexpr (Broken) {
    *sum += 1;  // finds global-race
  } else {
    atomicAdd(sum, 1);
  }
}
CASE(lostUpdate) { addsToOneSum<Broken><<<kGroups, kGroup>>>(filled(1)); }

KERNEL smoothsInPlace(const int* in, int* out) {
  const int left = in[max(globalItem() - 1, 0)];  // finds global-race
  out[globalItem()] = left + globalItem() + 1;    // and
}
CASE(inPlace) {
  int* data = filled(kGroups * kGroup);
  smoothsInPlace<Broken><<<kGroups, kGroup>>>(data, Broken ? data : filled(kGroups * kGroup));
}

KERNEL reversesThroughGlobal(int* work, int* out) {
  work[item()] = item() + 1;  // finds global-race
  if (!Broken) __syncthreads();
  out[item()] = work[kGroup - 1 - item()];  // and
}
CASE(withinGroup) { reversesThroughGlobal<Broken><<<1, kGroup>>>(filled(kGroup), filled(kGroup)); }

/// Groups that repeat the first are not shown their barriers one by one.
KERNEL reversesInEachGroup(int* work, int* spare, int* out) {
  int* own = work + blockIdx.x * kGroup;
  own[item()] = item() + 1;
  __syncthreads();
  const int first = own[kGroup - 1 - item()];                                                  // finds global-race
  (Broken && blockIdx.x == kGroups - 1 ? own : spare + blockIdx.x * kGroup)[item()] = -first;  // and
  __syncthreads();
  out[globalItem()] = own[item() ^ 64];
}
CASE(withinLastGroup) {
  constexpr int kCount = kGroups * kGroup;
  reversesInEachGroup<Broken><<<kGroups, kGroup>>>(filled(kCount), filled(kCount), filled(kCount));
}

/// The reads are being summed up by the time that one of them meets a write.
KERNEL copiesThenOverlaps(int* data, int count) {
  const int value = data[globalItem()];                                     // finds global-race
  data[globalItem() + count - (Broken ? kGroup : 0)] = value + item() + 1;  // and
}
CASE(overlapAtTheEnd) {
  constexpr int kCount = 1 << 18;
  copiesThenOverlaps<Broken><<<kCount / kGroup, kGroup>>>(filled(2 * kCount), kCount);
}

KERNEL clearsThenAdds(float* sum) {
  if (Broken && globalItem() == 0) *sum = 0;  // finds global-race
  __syncthreads();
  atomicAdd(sum, 1.0F);  // and
}
CASE(clearedByFirstGroup) { clearsThenAdds<Broken><<<kGroups, kGroup>>>(filled(1, 0.0F)); }

template <bool Releases>
__device__ bool isLastGroup(unsigned* done) {
  __shared__ bool isLast;
  if (item() == 0) {
    if (Releases) __threadfence();
    isLast = atomicAdd(done, 1) == gridDim.x - 1;
  }
  __syncthreads();
  return isLast;
}
KERNEL lacksAcquire(int* parts, unsigned* done, int* total) {
  if (item() == 0) parts[blockIdx.x] = 1;  // finds global-race
  if (!isLastGroup<true>(done)) return;
  Broken ? __threadfence_block() : __threadfence();
  if (item() < kGroups) atomicAdd(total, parts[item()]);  // and
}
CASE(missingAcquire) { lacksAcquire<Broken><<<kGroups, kGroup>>>(filled(kGroups), filled(1, 0U), filled(1)); }

KERNEL lacksRelease(int* parts, unsigned* done, int* total) {
  if (item() == 0) parts[blockIdx.x] = 1;  // finds global-race
  if (item() >= 32) return;
  if (!Broken) __threadfence();
  if (__shfl(item() == 0 ? atomicAdd(done, 1) : 0, 0) != gridDim.x - 1) return;
  __threadfence();
  if (item() < kGroups) atomicAdd(total, parts[item()]);  // and
}
CASE(missingRelease) { lacksRelease<Broken><<<kGroups, kGroup>>>(filled(kGroups), filled(1, 0U), filled(1)); }

KERNEL retiresEarly(int* bins, unsigned* done, int* out) {
  atomicAdd(&bins[item()], 1);  // finds global-race
  __threadfence();
  if (!Broken) __syncthreads();
  if (!isLastGroup<true>(done)) return;
  __threadfence();
  out[item()] = bins[item()];  // and
}
CASE(flagBeforeBarrier) { retiresEarly<Broken><<<kGroups, kGroup>>>(filled(kGroup), filled(1, 0U), filled(kGroup)); }

/// Each group raises its flag, and the first lowers them all again. On older chips both stores look like plain ones.
__global__ void meetsAtFlags(int* flags) {
  if (item() != 0) return;
  const auto await = [](int* flag, int value) {
    while (__hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) != value) continue;
  };
  if (blockIdx.x != 0) {
    __hip_atomic_store(&flags[blockIdx.x], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    return await(&flags[blockIdx.x], 0);
  }
  for (unsigned other = 1; other < gridDim.x; ++other) await(&flags[other], 1);
  for (unsigned other = 1; other < gridDim.x; ++other)
    __hip_atomic_store(&flags[other], 0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
CASE(flagBarrier) { meetsAtFlags<<<kGroups, kGroup>>>(filled(kGroups)); }

__global__ void countsUnderLock(int* lock, int* count) {
  if (item() % 64 != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) continue;
  __threadfence();
  *count += 1;
  __threadfence();
  atomicExch(lock, 0);
}
CASE(globalLock) {
  int* count = filled(1);
  countsUnderLock<<<64, kGroup>>>(filled(1), count);
  require(fetch(count) == 128, "the count under the lock");
}

__global__ void looksBack(int* isReady, int* prefixes, int* out) {
  __shared__ int before;
  if (item() == 0) {
    before = 0;
    if (blockIdx.x != 0) {
      while (__hip_atomic_load(&isReady[blockIdx.x - 1], __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) == 0) continue;
      before = prefixes[blockIdx.x - 1];
    }
    prefixes[blockIdx.x] = before + kGroup;
    __hip_atomic_store(&isReady[blockIdx.x], 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
  }
  __syncthreads();
  out[globalItem()] = before + item();
}
CASE(lookBackScan) {
  constexpr int kMany = 4000;  // More than a card holds, which is fine where groups wait only for earlier ones.
  int* out = filled(kMany * kGroup);
  looksBack<<<kMany, kGroup>>>(filled(kMany), filled(kMany), out);
  require(fetch(out + kMany * kGroup - 1) == kMany * kGroup - 1, "the scan");
}

/// Odd groups write a part of a tile, and the even group before waits for it, as in stream-K.
__global__ void fixesUpTiles(int* parts, volatile int* isReady, int* out) {
  const int tile = blockIdx.x / 2;
  if (blockIdx.x % 2 == 1) {
    parts[tile * kGroup + item()] = item();
    __threadfence();
    __syncthreads();
    if (item() == 0) isReady[tile] = 1;
    return;
  }
  if (item() == 0) {
    while (isReady[tile] == 0) continue;
    __threadfence();
    isReady[tile] = 0;
  }
  __syncthreads();
  out[tile * kGroup + item()] = 1 + parts[tile * kGroup + kGroup - 1 - item()];
}
CASE(streamK) {
  int* out = filled(kGroups * kGroup);
  fixesUpTiles<<<2 * kGroups, kGroup>>>(filled(kGroups * kGroup), filled(kGroups), out);
  require(fetch(out) == kGroup, "the tile");
}

__global__ void rotatesAcrossGrid(int* data) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  for (int round = 0; round < 3; ++round) {
    const int next = data[(globalItem() + kGroup) % (kGroups * kGroup)];
    grid.sync();
    data[globalItem()] = next + 1;
    grid.sync();
  }
}
CASE(gridBarrier) {
  int* data = filled(kGroups * kGroup);
  void* arguments[] = {&data};
  must(hipLaunchCooperativeKernel(reinterpret_cast<void*>(rotatesAcrossGrid), kGroups, kGroup, arguments, 0, nullptr));
  require(fetch(data) == 3, "the rotation");
}

__global__ void sharesHarmlessly(int* anyOdd, char* bytes, int* highest) {
  if (globalItem() % 2 == 1) *anyOdd = 1;
  bytes[item() * gridDim.x + blockIdx.x] = static_cast<char>(blockIdx.x);
  if (globalItem() > *highest) atomicMax(highest, globalItem());
}
CASE(harmlessSharing) { sharesHarmlessly<<<64, kGroup>>>(filled(1), filled<char>(64 * kGroup), filled(1)); }

/// As in rocBLAS's trsv, the group whose turn it is advances the flag with a plain read and write.
__global__ void takesTurns(int* turn) {
  if (item() == 0 && blockIdx.x != 0) {
    while (*static_cast<volatile int*>(turn) < static_cast<int>(blockIdx.x)) continue;
  }
  __threadfence();
  __syncthreads();
  if (item() == 0) ++*turn;
}
CASE(plainStepOfFlag) {
  int* turn = filled(1);
  takesTurns<<<kGroups, kGroup>>>(turn);
  require(fetch(turn) == kGroups, "the number of turns");
}

/// As in rocPRIM's scans, 16 bytes move at once, and the reader has no use for the last four.
__global__ void publishesWideValue(int4* slot, int* torn, int last) {
  using Four = int __attribute__((ext_vector_type(4)));
  if (item() != 0) return;
  if (blockIdx.x == 1) {
    for (int value = 1; value <= last; ++value)
      asm volatile("global_store_dwordx4 %0, %1, off" ::"v"(slot), "v"(Four{value, value, value, 0}) : "memory");
    return;
  }
  Four seen{};
  int differences = 0;
  while (seen.x != last) {
    asm volatile("global_load_dwordx4 %0, %1, off glc\ns_waitcnt vmcnt(0)"
                 : "=v"(seen)
                 : "v"(slot + item())
                 : "memory");
    differences |= seen.x ^ seen.z;
  }
  *torn = differences;
}
CASE(wideFlag) {
  int* torn = filled(1);
  publishesWideValue<<<2, 64>>>(filled(1, int4{}), torn, 200'000);
  require(fetch(torn) == 0, "the wide value's staying whole");
}

// Flags and locks in LDS, and barriers.

KERNEL handsOverInLds(int* out) {
  __shared__ int data[2];
  __shared__ int flags[2];
  if (item() < 2) flags[item()] = data[item()] = 0;
  __syncthreads();
  if (item() == kGroup - 1) {
    if (!Broken) data[0] = 7;
    __hip_atomic_store(&flags[0], 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
    if (Broken) data[0] = 7;  // finds lds-race
    while (atomicAdd(&flags[1], 0) == 0) continue;
    __threadfence_block();
    out[1] = data[1];
  } else if (item() == 0) {
    while (__hip_atomic_load(&flags[0], __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP) == 0) continue;
    data[1] = data[0] + 1;  // and
    __threadfence_block();
    atomicExch(&flags[1], 1);
  }
}
CASE(ldsFlag) { handsOverInLds<Broken><<<1, kGroup>>>(filled(2)); }

__global__ void countsUnderLdsLock(int* out) {
  __shared__ int lock;
  __shared__ int count;
  __shared__ int finished;
  if (item() == 0) lock = count = finished = 0;
  __syncthreads();
  if (item() % 64 != 0) return;
  while (atomicCAS(&lock, 0, 1) != 0) continue;
  __threadfence_block();
  count += item();
  __threadfence_block();
  atomicExch(&lock, 0);
  if (atomicAdd(&finished, 1) == 3) {
    __threadfence_block();
    *out = count;
  }
}
CASE(ldsLock) {
  int* out = filled(1);
  countsUnderLdsLock<<<1, 256>>>(out);
  require(fetch(out) == 64 + 128 + 192, "the count under the lock");
}

KERNEL compacts(int* out) {
  __shared__ int count;
  __shared__ int kept[kGroup];
  if (item() == 0) count = 0;
  kept[item()] = 0;
  __syncthreads();
  kept[atomicAdd(&count, 1)] = item() + 1;  // finds lds-race
  if (!Broken) __syncthreads();
  out[item()] = kept[item() % 8];  // and
}
CASE(ticketIsNoBarrier) { compacts<Broken><<<1, kGroup>>>(filled(kGroup)); }

/// As in rocSOLVER, the compiler reads `first` in every lane, though the source does so in one.
KERNEL notesFirstZero(const int* in, int* out, int count) {
  __shared__ int first;
  if (item() == 0) first = 0;
  for (int step = 1; step <= count; ++step) {
    __syncthreads();
    if (in[step] != 0) continue;
    if ((Broken || item() == 0) && first == 0) first = step + item();  // finds lds-race
  }
  if (item() == 0) *out = first;
}
CASE(speculatedRead) { notesFirstZero<Broken><<<1, kGroup>>>(filled(4), filled(kGroup), 3); }

// In these three only the last group races, so the earlier ones must not be taken to stand for it.

KERNEL skipsBarrierInLastGroup(int* out) {
  __shared__ int data[kGroup];
  data[item()] = 0;
  __syncthreads();
  data[item()] = item();  // finds lds-race
  if (!Broken || blockIdx.x != kGroups - 1) __syncthreads();
  out[globalItem()] = data[kGroup - 1 - item()];  // and
}
CASE(barrierByGroup) { skipsBarrierInLastGroup<Broken><<<kGroups, kGroup>>>(filled(kGroups * kGroup)); }

KERNEL turnsByGroup(int* out) {
  __shared__ int data[kGroup];
  const unsigned turn = blockIdx.x / (kGroups - 1) * (kGroup / 2);
  data[item()] = 0;
  __syncthreads();
  data[item()] = item();  // finds lds-race
  if (!Broken) __syncthreads();
  out[globalItem()] = data[(item() + turn) % kGroup];  // and
}
CASE(addressByGroup) { turnsByGroup<Broken><<<kGroups, kGroup>>>(filled(kGroups * kGroup)); }

KERNEL turnsByData(const unsigned* turns, int* out) {
  __shared__ int data[kGroup];
  data[item()] = 0;
  __syncthreads();
  data[item()] = item();  // finds lds-race
  if (!Broken) __syncthreads();
  out[globalItem()] = data[(item() + turns[blockIdx.x]) % kGroup];  // and
}
CASE(addressByData) {
  unsigned* turns = filled(kGroups, 0U);
  must(hipMemsetD32(turns + kGroups - 1, kGroup / 2, 1));
  turnsByData<Broken><<<kGroups, kGroup>>>(turns, filled(kGroups * kGroup));
}

KERNEL meetsElsewhere(int* out, int half) {
  __shared__ int data[kGroup];
  data[item()] = item();
  if (!Broken || __builtin_amdgcn_readfirstlane(item()) < half) __syncthreads();  // finds divergent-barrier
  out[item()] = data[kGroup - 1 - item()];
  __syncthreads();  // and
  data[item()] = 0;
  __syncthreads();
  out[item()] += data[0];
}
CASE(divergentBarrier) { meetsElsewhere<Broken><<<1, kGroup>>>(filled(kGroup), 64); }

// Waves of 64 lanes.

KERNEL countsVotes(const int* in, int* out) {
  using Mask = std::conditional_t<Broken, unsigned, unsigned long long>;
  const Mask votes = __ballot(in[item()] != 0);  // finds wave-size
  out[item()] = __popcll(votes);
}
CASE(ballot) { countsVotes<Broken><<<1, kGroup>>>(filled(kGroup, 1), filled(kGroup)); }

KERNEL ranksVotes(const int* in, int* out) {
  using Bit = std::conditional_t<Broken, int, unsigned long long>;
  const unsigned long long own = Bit{1} << __lane_id();  // finds wave-size
  out[item()] = __popcll(__ballot(in[item()] != 0) & own);
}
CASE(shortMask) { ranksVotes<Broken><<<1, kGroup>>>(filled(kGroup, 1), filled(kGroup)); }

KERNEL takesTotal(int* out) {
  out[item()] = __shfl(item() * item(), 31, Broken ? warpSize : 32);  // finds wave-size
}
CASE(broadcastFromLane31) { takesTotal<Broken><<<1, kGroup>>>(filled(kGroup)); }

KERNEL readsNeighbour(int* out) {
  out[item()] = __shfl(item() * item(), item() % 32 ^ 1, Broken ? warpSize : 32);  // finds wave-size
}
CASE(shuffleWithoutWidth) { readsNeighbour<Broken><<<1, kGroup>>>(filled(kGroup)); }

template <int First>
__device__ float shuffleSum(float value) {
#pragma unroll
  for (int distance = First; distance > 0; distance /= 2) value += __shfl_down(value, distance);
  return value;
}
KERNEL sumsWave(const float* in, float* out) {
  const float sum = shuffleSum<Broken ? 16 : __AMDGCN_WAVEFRONT_SIZE / 2>(in[item()]);
  if (item() % warpSize == 0) out[item() / warpSize] = sum;  // finds wave-size
}
CASE(reduction) { sumsWave<Broken><<<1, kGroup>>>(filled(kGroup, 1.0F), filled(4, 0.0F)); }

__global__ void worksInHalves(const float* in, float* sums, int* counts) {
  const float sum = shuffleSum<16>(in[item()]);
  if (item() % 32 == 0) sums[item() / 32] = sum;
  const unsigned votes = __ballot(in[item()] > 0) >> (item() % warpSize & 32);
  counts[item()] = __popc(votes);
}
CASE(halfWaves) { worksInHalves<<<1, kGroup>>>(filled(kGroup, 1.0F), filled(4, 0.0F), filled(kGroup)); }

/// Compilers use a mask's registers for other things. These two forms are from rocSOLVER's code.
__global__ void reusesMaskRegisters(int* out, int count) {
#ifdef __gfx90a__
  int chosen = 0;
  int number = 0;
  asm volatile(
      "v_cmp_lt_i32 s[20:21], 3, %2\n v_cndmask_b32 %0, 0, 1, s[20:21]\n"
      "s_cmp_eq_u32 %3, 0\n s_cbranch_scc1 1f\n s_mov_b32 s20, 5\n 1: v_mov_b32 %1, s20"
      : "=&v"(chosen), "=&v"(number)
      : "v"(item()), "s"(count)
      : "s20", "s21", "scc");
  out[item()] = chosen + number;
  asm volatile(
      "s_mov_b32 s20, %3\n s_mov_b32 s21, -1\n s_cmp_lg_u32 %3, 0\n s_cbranch_scc1 1f\n"
      "v_cmp_lt_i32 s[20:21], 3, %2\n 1: v_cndmask_b32 %0, 0, 1, s[20:21]\n v_mov_b32 %1, s20"
      : "=&v"(chosen), "=&v"(number)
      : "v"(item()), "s"(count)
      : "s20", "s21", "scc");
  out[kGroup + item()] = chosen + number;
#endif
}
CASE(staleMasks) { reusesMaskRegisters<<<1, kGroup>>>(filled(2 * kGroup), 1); }

// From one array into the next.

KERNEL overrunsShared(int* out, int count) {
  __shared__ int first[100];
  __shared__ short second[50];
  if (item() < 50) second[item()] = 1;
  __syncthreads();
  if (item() < count + Broken) first[item()] = 2;  // finds out-of-bounds
  __syncthreads();
  out[item()] = first[item() % 100] + (item() > 0 && item() <= 50 ? second[item() - 1] : 0);
}
CASE(sharedArray) { overrunsShared<Broken><<<1, kGroup>>>(filled(kGroup), 100); }

__global__ void swapsBuffers(int* out, int rounds) {
  __shared__ int ping[kGroup];
  __shared__ int pong[kGroup];
  int* from = ping;
  int* to = pong;
  from[item()] = 1;
  for (int round = 0; round < rounds; ++round) {
    __syncthreads();
    to[item()] = from[item()] + from[(item() + 1) % kGroup];
    int* const spare = from;
    from = to;
    to = spare;
  }
  __syncthreads();
  out[item()] = (item() % 2 == 0 ? ping : pong)[item()];
}
CASE(doubleBuffer) { swapsBuffers<<<1, kGroup>>>(filled(kGroup), 11); }

__device__ int table[100];
__device__ int neighbour[100];
KERNEL overrunsVariable(int count) {
  if (item() < 100) neighbour[item()] = 1;
  __syncthreads();
  if (item() < count + Broken) table[item()] = 1;  // finds out-of-bounds
}
CASE(deviceArray) { overrunsVariable<Broken><<<1, kGroup>>>(100); }

// Pools.

KERNEL fillsPiece(int* piece, int count) {
  if (item() < count + Broken) piece[item()] = 1;  // finds out-of-bounds
}
KERNEL readsFreedPiece(const int* piece, int* out) {
  out[item()] = piece[item() % 8];  // finds use-after-free
}
KERNEL readsRecycledPiece(const int* piece, int* out) {
  out[item()] = piece[item() % 8];  // finds uninitialized-read
}
CASE(declaredPool) {
  int* block = filled(1000);
  int* out = filled(kGroup);
  GFXRUN_POOL_ALLOC(block, 100 * sizeof(int));
  GFXRUN_POOL_ALLOC(block + 100, 100 * sizeof(int));
  fillsPiece<Broken><<<1, kGroup>>>(block, 100);
  if (Broken) GFXRUN_POOL_FREE(block);
  readsFreedPiece<Broken><<<1, kGroup>>>(block, out);
  GFXRUN_POOL_FREE(block);
  GFXRUN_POOL_ALLOC(block, 8 * sizeof(int));
  if (!Broken) must(hipMemset(block, 0, 8 * sizeof(int)));
  readsRecycledPiece<Broken><<<1, kGroup>>>(block, out);
}

KERNEL scalesInPool(int* out, const int* in, int count) {
  if (Broken || item() < count) out[item()] = 2 * in[item() % count];  // finds pool-overrun
}
LONE_CASE(undeclaredPool) {
  int* block = filled(1000);
  scalesInPool<Broken><<<1, 32>>>(block, block + 20, 20);
}

KERNEL loadsByHand(const int* in, int* out) {
  int value = 0;
  asm volatile("global_load_dword %0, %1, off" : "=v"(value) : "v"(in + item()));  // finds missing-wait
  if (!Broken) asm volatile("s_waitcnt vmcnt(0)" : "+v"(value));
  out[item()] = value;  // and
}
CASE(missingWait) { loadsByHand<Broken><<<1, kGroup>>>(filled(kGroup), filled(kGroup)); }

// What only some cards get wrong.

KERNEL meetsWholeGrid(unsigned* arrived) {
  if (item() != 0) return;
  atomicAdd(arrived, 1);
  while (__hip_atomic_load(arrived, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) < gridDim.x) continue;  // finds hang
}
LONE_CASE(tooManyGroups) {
  hipDeviceProp_t card;
  must(hipGetDeviceProperties(&card, 0));
  // Each takes all of a compute unit's LDS.
  meetsWholeGrid<Broken><<<card.multiProcessorCount*(Broken ? 3 : 1), 64, 64 << 10>>>(filled(1, 0U));
}

KERNEL addsFloats(float* sum) {
#ifdef __gfx90a__
  asm volatile("global_atomic_add_f32 %0, %1, off" ::"v"(sum), "v"(1.0F) : "memory");  // finds unsupported-atomic
#endif
}
LONE_CASE(floatAtomic) {
  float* sum = nullptr;
  must(hipHostMalloc(&sum, sizeof(float), Broken ? hipHostMallocCoherent : hipHostMallocNonCoherent));
  addsFloats<Broken><<<1, 64>>>(sum);
}

KERNEL aimsFarPastLds(int* out, int far) {
  __shared__ int data[kGroup];
  // Tensile's kernels switch lanes off by choosing this very address, which is no finding.
  const unsigned parked = item() < 100 ? 4 * item() : 0xf00000;
  asm volatile("ds_write_b32 %0, %0" ::"v"(parked) : "memory");
  // They also clear registers by reading it.
  int zero = 1;
  asm volatile("ds_read_b32 %0, %1\ns_waitcnt lgkmcnt(0)" : "=v"(zero) : "v"(0xf00000) : "memory");
  __syncthreads();
  data[item() + (Broken ? far : 0)] = zero + 1;  // finds out-of-bounds
  __syncthreads();
  out[item()] = data[item() % 100];
}
CASE(parkedLanes) { aimsFarPastLds<Broken><<<1, kGroup>>>(filled(kGroup), 0xf00000 / 4); }

/// It has the name of a kernel of rocFFT's, for which gfxrun ships a suppression.
extern "C" __global__ void fft_rtc_test(int* out, int far, bool writes) {
  __shared__ int data[kGroup];
  data[item() + (writes ? far : 0)] = 1;
  __syncthreads();
  out[item()] = data[item() + far];
}
LONE_CASE(knownHarmless) { fft_rtc_test<<<1, kGroup>>>(filled(kGroup), kGroup, Broken); }

int main(int count, char** words) { return runCases(count, words); }
