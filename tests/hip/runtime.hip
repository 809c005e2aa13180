// The HIP API on top of the virtual GPU: memory, streams, services for kernels, several GPUs and faults.
#include <hip/hip_runtime.h>
// The cooperative groups header relies on the one above.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_ext.h>

#include <cassert>
#include <cstdio>

#include "device.h"

using namespace hiptest;

namespace {

class Stream {
 public:
  Stream() { CHECK(hipStreamCreateWithFlags(&stream_, hipStreamNonBlocking)); }
  Stream(const Stream&) = delete;
  ~Stream() { static_cast<void>(hipStreamDestroy(stream_)); }
  operator hipStream_t() const { return stream_; }

 private:
  hipStream_t stream_{};
};

class Event {
 public:
  Event() { CHECK(hipEventCreate(&event_)); }
  Event(const Event&) = delete;
  ~Event() { static_cast<void>(hipEventDestroy(event_)); }
  operator hipEvent_t() const { return event_; }

 private:
  hipEvent_t event_{};
};

class Pinned {
 public:
  explicit Pinned(u32 count) {
    CHECK(hipHostMalloc(reinterpret_cast<void**>(&data_), count * sizeof(u32), hipHostMallocCoherent));
    for (u32 i = 0; i < count; ++i) data_[i] = 0;
  }
  Pinned(const Pinned&) = delete;
  ~Pinned() { static_cast<void>(hipHostFree(data_)); }
  operator u32*() const { return data_; }

 private:
  u32* data_{};
};

std::vector<u32> copyOf(const u32* data, u32 count) { return {data, data + count}; }

}  // namespace

__global__ void multiply_add(u32* values, u32 factor, u32 term) {
  values[globalId()] = values[globalId()] * factor + term + globalId();
}

TEST_CASE(memory, copies) {
  // HIP chooses between kernels, staging and pinning by size.
  for (const u32 size : {1, 3, 4001, 70001, 5000003}) {
    const auto bytes = tabulate(size, [](u32 i) { return u8(scramble(i)); });
    const Buffer<u8> from(bytes), to(size + 2, 9);
    CHECK(hipMemcpy(to.get() + 1, from.get(), size, hipMemcpyDeviceToDevice));
    expectSame(to.read(), tabulate(size + 2, [&](u32 i) { return i == 0 || i > size ? u8(9) : bytes[i - 1]; }));
  }
}

TEST_CASE(memory, fills) {
  const Buffer<u8> bytes(5000, 1);
  CHECK(hipMemset(bytes.get() + 3, 0xab, 4001));
  expectSame(bytes.read(), tabulate(5000, [](u32 i) { return u8(i >= 3 && i < 4004 ? 0xab : 1); }));
  const Buffer<u32> words(777);
  CHECK(hipMemsetD32(words.get(), 0x12345678, 776));
  expectSame(words.read(), tabulate(777, [](u32 i) { return i < 776 ? 0x12345678U : 0U; }));
}

TEST_CASE(memory, copies_2d) {
  constexpr u32 kRows = 9, kWidth = 21, kWord = sizeof(u32);
  auto pageable = tabulate(kRows * 32, scramble);
  const Pinned pinned(kRows * 32);
  for (u32 i = 0; i < kRows * 32; ++i) pinned[i] = pageable[i];
  for (const u32* source : {pageable.data(), static_cast<u32*>(pinned)}) {
    const Buffer<u32> first(kRows * 40), second(kRows * 25);
    const Pinned back(kRows * 23);
    CHECK(hipMemcpy2D(first.get(), 40 * kWord, source, 32 * kWord, kWidth * kWord, kRows, hipMemcpyHostToDevice));
    CHECK(
        hipMemcpy2D(second.get(), 25 * kWord, first.get(), 40 * kWord, kWidth * kWord, kRows, hipMemcpyDeviceToDevice));
    CHECK(hipMemcpy2D(back, 23 * kWord, second.get(), 25 * kWord, kWidth * kWord, kRows, hipMemcpyDeviceToHost));
    expectSame(copyOf(back, kRows * 23),
               tabulate(kRows * 23, [](u32 i) { return i % 23 < kWidth ? scramble(i / 23 * 32 + i % 23) : 0; }));
  }
}

TEST_CASE(memory, host_memory_in_kernels) {
  const Pinned pinned(128);
  std::vector<u32> registered(128);
  u32 *mapped = nullptr, *managed = nullptr;
  CHECK(hipHostRegister(registered.data(), 128 * sizeof(u32), hipHostRegisterMapped));
  CHECK(hipHostGetDevicePointer(reinterpret_cast<void**>(&mapped), registered.data(), 0));
  CHECK(hipMallocManaged(reinterpret_cast<void**>(&managed), 128 * sizeof(u32)));
  for (u32* values : {static_cast<u32*>(pinned), mapped, managed}) multiply_add<<<2, 64>>>(values, 0, 5);
  CHECK(hipDeviceSynchronize());
  for (u32* values : {static_cast<u32*>(pinned), registered.data(), managed}) {
    expectSame(copyOf(values, 128), tabulate(128, [](u32 i) { return i + 5; }));
  }
  CHECK(hipHostUnregister(registered.data()));
  CHECK(hipFree(managed));
}

__device__ u32 initialised[4] = {10, 20, 30, 40};
__device__ u32* pointerToGlobal = &initialised[2];
__device__ u32 zeroed[64];
__constant__ u32 coefficients[8];

__global__ void use_globals() {
  const u32 t = threadIdx.x;
  zeroed[t] += initialised[t % 4] * coefficients[t % 8] + *pointerToGlobal + coefficients[7];
}

TEST_CASE(memory, globals_and_constants) {
  const auto values = tabulate(8, scramble);
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(coefficients), values.data(), 8 * sizeof(u32)));
  use_globals<<<1, 64>>>();
  use_globals<<<1, 64>>>();
  std::vector<u32> got(64);
  CHECK(hipMemcpyFromSymbol(got.data(), HIP_SYMBOL(zeroed), 64 * sizeof(u32)));
  expectSame(got, tabulate(64, [&](u32 t) { return 2 * ((t % 4 + 1) * 10 * values[t % 8] + 30 + values[7]); }));
}

TEST_CASE(memory, capacity) {
  size_t free = 0, total = 0;
  CHECK(hipMemGetInfo(&free, &total));
  void *first = nullptr, *second = nullptr;
  const size_t most = total / 8 * 5;
  EXPECT(hipMalloc(&first, total + (size_t{1} << 30)) == hipErrorOutOfMemory);
  CHECK(hipMalloc(&first, most));
  EXPECT(hipMalloc(&second, most) == hipErrorOutOfMemory);
  CHECK(hipFree(first));
  CHECK(hipMalloc(&second, most));
  static_cast<void>(hipGetLastError());
  u32* far = static_cast<u32*>(second) + most / sizeof(u32) - 64;
  multiply_add<<<1, 64>>>(far, 0, 1);
  u32 last = 0;
  CHECK(hipMemcpy(&last, far + 63, sizeof last, hipMemcpyDeviceToHost));
  EXPECT(last == 64);
  CHECK(hipFree(second));
}

TEST_CASE(streams, order_across_streams) {
  const Stream streams[2];
  const Event handOver[40];
  const Buffer<u32> values(256, 1);
  std::vector<u32> want(256, 1);
  for (u32 step = 0; step < 40; ++step) {
    if (step > 0) CHECK(hipStreamWaitEvent(streams[step % 2], handOver[step - 1], 0));
    multiply_add<<<4, 64, 0, streams[step % 2]>>>(values.get(), 3, step);
    CHECK(hipEventRecord(handOver[step], streams[step % 2]));
    for (u32 i = 0; i < 256; ++i) want[i] = want[i] * 3 + step + i;
  }
  expectSame(values.read(), want);
  float milliseconds = 0;
  CHECK(hipEventElapsedTime(&milliseconds, handOver[0], handOver[39]));
  EXPECT(milliseconds > 0 && milliseconds < 600000);
}

// More launches than a queue has slots.
TEST_CASE(streams, queue_wraps_around) {
  const Buffer<u32> value(1);
  for (u32 i = 0; i < 20000; ++i) multiply_add<<<1, 1>>>(value.get(), 1, i);
  EXPECT(value.read()[0] == 20000 * 19999 / 2);
}

TEST_CASE(streams, copies_and_callback_in_order) {
  const Stream stream;
  const Pinned host(65);
  const Buffer<u32> values(64);
  host[63] = 100;
  CHECK(hipMemcpyAsync(values.get(), host, values.bytes(), hipMemcpyHostToDevice, stream));
  multiply_add<<<1, 64, 0, stream>>>(values.get(), 2, 0);
  CHECK(hipMemcpyAsync(host, values.get(), values.bytes(), hipMemcpyDeviceToHost, stream));
  const auto keepLast = [](hipStream_t, hipError_t, void* data) {
    static_cast<u32*>(data)[64] = static_cast<u32*>(data)[63];
  };
  CHECK(hipStreamAddCallback(stream, keepLast, host, 0));
  CHECK(hipStreamSynchronize(stream));
  EXPECT(host[64] == 263);
}

__global__ void relay(u32* from, u32* to) {
  u32 value = 0;
  while ((value = __hip_atomic_load(from, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) == 0) {
  }
  __hip_atomic_store(to, value + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

TEST_CASE(streams, kernels_wait_for_host_and_each_other) {
  const Stream first, second;
  const Pinned mail(3);
  relay<<<1, 1, 0, first>>>(mail + 1, mail + 2);
  relay<<<1, 1, 0, second>>>(mail, mail + 1);
  const hipError_t whileWaiting = hipStreamQuery(first);
  __atomic_store_n(static_cast<u32*>(mail), 40, __ATOMIC_RELEASE);
  CHECK(hipDeviceSynchronize());
  static_cast<void>(hipGetLastError());
  EXPECT(whileWaiting == hipErrorNotReady);
  EXPECT(mail[2] == 42);
}

TEST_CASE(streams, graph) {
  const Stream stream;
  const Buffer<u32> values(64, 1);
  hipGraph_t graph{};
  hipGraphExec_t executable{};
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  multiply_add<<<1, 64, 0, stream>>>(values.get(), 3, 1);
  multiply_add<<<1, 64, 0, stream>>>(values.get(), 5, 2);
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 3; ++i) CHECK(hipGraphLaunch(executable, stream));
  CHECK(hipStreamSynchronize(stream));
  expectSame(values.read(), tabulate(64, [](u32 i) {
               u32 value = 1;
               for (int launch = 0; launch < 3; ++launch) value = (value * 3 + 1 + i) * 5 + 2 + i;
               return value;
             }));
  CHECK(hipGraphExecDestroy(executable));
  CHECK(hipGraphDestroy(graph));
}

#if HIP_VERSION_MAJOR >= 6
TEST_CASE(streams, stream_ordered_allocation) {
  const Stream stream;
  const Pinned host(64);
  for (u32 round = 0; round < 3; ++round) {
    u32* values = nullptr;
    CHECK(hipMallocAsync(reinterpret_cast<void**>(&values), 64 * sizeof(u32), stream));
    multiply_add<<<1, 64, 0, stream>>>(values, 0, round);
    CHECK(hipMemcpyAsync(host, values, 64 * sizeof(u32), hipMemcpyDeviceToHost, stream));
    CHECK(hipFreeAsync(values, stream));
  }
  CHECK(hipStreamSynchronize(stream));
  expectSame(copyOf(host, 64), tabulate(64, [](u32 i) { return i + 2; }));
}
#endif

#if HIP_VERSION_MAJOR >= 6
// The grid is given in lanes here, and need not be a multiple of the group.
__global__ void mark_lanes(u32* out) { out[blockIdx.x * 96 + threadIdx.x] += 1; }

TEST_CASE(launch, partial_last_group) {
  const Buffer<u32> out(288);
  hipFunction_t function{};
  CHECK(hipGetFuncBySymbol(&function, reinterpret_cast<const void*>(mark_lanes)));
  u32* pointer = out.get();
  void* arguments[] = {&pointer};
  CHECK(hipExtModuleLaunchKernel(function, 230, 1, 1, 96, 1, 1, 0, nullptr, arguments, nullptr));
  expectSame(out.read(), tabulate(288, [](u32 i) { return u32(i < 230); }));
}
#endif

__global__ void rotate_grid(u32* values) {
  const auto grid = cooperative_groups::this_grid();
  for (u32 round = 0; round < 3; ++round) {
    const u32 next = values[(globalId() + 129) % grid.size()];
    grid.sync();
    values[globalId()] = next;
    grid.sync();
  }
}

TEST_CASE(launch, cooperative) {
  const Buffer<u32> values(tabulate(768, scramble));
  u32* pointer = values.get();
  void* arguments[] = {&pointer};
  CHECK(hipLaunchCooperativeKernel(reinterpret_cast<const void*>(rotate_grid), 6, 128, arguments, 0, nullptr));
  expectSame(values.read(), tabulate(768, [](u32 i) { return scramble((i + 3 * 129) % 768); }));
}

__global__ void use_heap(u32* out) {
  const u32 count = 1 + globalId() % 9;
  volatile u32* block = static_cast<u32*>(malloc(count * sizeof(u32)));
  if (block == nullptr) return;
  for (u32 i = 0; i < count; ++i) block[i] = globalId();
  __syncthreads();
  for (u32 i = 0; i < count; ++i) out[globalId()] += block[i];
  free(const_cast<u32*>(block));
}

TEST_CASE(launch, device_malloc) {
  const Buffer<u32> out(80);
  use_heap<<<2, 40>>>(out.get());
  expectSame(out.read(), tabulate(80, [](u32 i) { return i * (1 + i % 9); }));
}

__global__ void print_values() {
  if (threadIdx.x % 33 == 0) printf("lane %u: %s %.2f %llx\n", globalId(), "text", globalId() / 4.0, 1ULL << 40);
}

TEST_CASE(child, print) {
  print_values<<<2, 40>>>();
  CHECK(hipDeviceSynchronize());
}

TEST_CASE(launch, device_printf) {
  const ChildResult child = runChild("print");
  for (const char* line : {"0: text 0.00", "33: text 8.25", "40: text 10.00", "73: text 18.25"}) {
    expectOutput(child, std::string("lane ") + line + " 10000000000\n");
  }
  EXPECT(child.status == 0);
}

TEST_CASE(child, print_much) {
  print_values<<<12, 256>>>();
  CHECK(hipDeviceSynchronize());
}

// The waves and the host all change one list of requests.
TEST_CASE(contention, device_printf) {
  const ChildResult child = runChild("print_much");
  for (u32 lane = 0; lane < 12 * 256; ++lane) {
    const bool printed = child.output.find("lane " + std::to_string(lane) + ": text ") != std::string::npos;
    EXPECT(printed == (lane % 256 % 33 == 0));
  }
  EXPECT(child.status == 0);
}

TEST_CASE(two_gpus, copy_from_second) {
  int count = 0;
  CHECK(hipGetDeviceCount(&count));
  EXPECT(count == 2);
  const Buffer<u32> first(tabulate(64, scramble));
  CHECK(hipSetDevice(1));
  const Buffer<u32> second(64);
  CHECK(hipMemcpyPeer(second.get(), 1, first.get(), 0, first.bytes()));
  multiply_add<<<1, 64>>>(second.get(), 2, 0);
  const auto got = second.read();
  CHECK(hipSetDevice(0));
  expectSame(got, tabulate(64, [](u32 i) { return scramble(i) * 2 + i; }));
}

TEST_CASE(two_gpus, peer_access) {
  CHECK(hipSetDevice(1));
  const Buffer<u32> remote(64, 7);
  CHECK(hipSetDevice(0));
  CHECK(hipDeviceEnablePeerAccess(1, 0));
  multiply_add<<<1, 64>>>(remote.get(), 2, 0);
  expectSame(remote.read(), tabulate(64, [](u32 i) { return 14 + i; }));
}

__global__ void wild_store(u32* place) { *place = threadIdx.x; }
__global__ void wild_load(const u32* place, u32* out) { out[threadIdx.x] = place[threadIdx.x]; }
__global__ void trapping(u32 lane) {
  if (threadIdx.x == lane) __builtin_trap();
}
__global__ void asserting(u32 limit) { assert(threadIdx.x < limit); }

static u32* const kWild = reinterpret_cast<u32*>(0x123456789000);

TEST_CASE(child, store) {
  wild_store<<<1, 64>>>(kWild);
  CHECK(hipDeviceSynchronize());
}
TEST_CASE(child, load) {
  const Buffer<u32> out(1);
  wild_load<<<1, 1>>>(kWild, out.get());
  CHECK(hipDeviceSynchronize());
}
TEST_CASE(child, trap) {
  trapping<<<1, 64>>>(37);
  CHECK(hipDeviceSynchronize());
}
TEST_CASE(child, assertion) {
  asserting<<<1, 64>>>(63);
  CHECK(hipDeviceSynchronize());
}

template <typename Index>
__global__ void look_up(const u32* table, const Index* indices, u32* out) {
  out[globalId()] = table[indices[globalId()]];
}

/// By then the load has been to the table many times, and the wave is not its group's first.
template <typename Index>
static void lookUpOneWild(Index wild) {
  const Buffer<Index> indices(
      tabulate(1024, [&](u32 i) { return i == 3 * 256 + 201 ? wild : Index(scramble(i) % 1024); }));
  const Buffer<u32> table(1024), out(1024);
  look_up<<<4, 256>>>(table.get(), indices.get(), out.get());
  CHECK(hipDeviceSynchronize());
}
TEST_CASE(child, index_below) { lookUpOneWild<i32>(INT32_MIN); }
TEST_CASE(child, index_above) { lookUpOneWild<u32>(UINT32_MAX); }

static void expectFault(const char* name, std::initializer_list<const char*> patterns) {
  const ChildResult child = runChild(name);
  for (const char* pattern : patterns) expectOutput(child, pattern);
  EXPECT(child.status != 0);
}

TEST_CASE(faults, wild_store) { expectFault("store", {"wild_store", "global_store_", "0x0*123456789000"}); }
TEST_CASE(faults, wild_load) { expectFault("load", {"wild_load", "global_load_", "0x0*123456789000"}); }
TEST_CASE(faults, trap) { expectFault("trap", {"trapping", "s_trap", "0x[0-9a-f]+"}); }
TEST_CASE(faults, wild_index) {
  for (const char* name : {"index_below", "index_above"}) expectFault(name, {"look_up", "\\(201, ?0, ?0\\)"});
}
TEST_CASE(faults, assertion) { expectFault("assertion", {"threadIdx.x < limit", "asserting", "s_trap"}); }
// An NVIDIA card does not tell the instruction or the address.
TEST_CASE(card_faults, wild_store) { expectFault("store", {"fault in kernel wild_store", "gfxrun check"}); }
