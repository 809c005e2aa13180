// Bugs between launches, copies and the host, and correct synchronisation that looks like them. See cases.h.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstring>
#include <thread>

#include "cases.h"

constexpr int kGroup = 256;
constexpr int kGroups = 64;
constexpr int kCount = kGroups * kGroup;
constexpr size_t kBytes = kCount * sizeof(int);

__global__ void fill(int* out, int value) { out[globalItem()] = value; }
__global__ void addOne(const int* in, int* out) { out[globalItem()] = in[globalItem()] + 1; }

hipStream_t newStream(unsigned flags = hipStreamNonBlocking) {
  hipStream_t stream = nullptr;
  must(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}
const auto& streams() {
  static const std::vector<hipStream_t> all{newStream(), newStream()};
  return all;
}

hipEvent_t recorded(hipStream_t stream) {
  hipEvent_t event = nullptr;
  must(hipEventCreate(&event));
  must(hipEventRecord(event, stream));
  return event;
}

int* pinned(size_t count) {
  int* memory = nullptr;
  must(hipHostMalloc(&memory, count * sizeof(int)));
  std::memset(memory, 0, count * sizeof(int));
  return memory;
}

volatile int sink;

CASE(missingEvent) {
  int* data = filled(kCount);
  int* out = filled(kCount);
  fill<<<kGroups, kGroup, 0, streams()[0]>>>(data, 1);  // finds stream-race
  const hipEvent_t done = recorded(streams()[0]);
  if (!Broken) must(hipStreamWaitEvent(streams()[1], done, 0));
  addOne<<<kGroups, kGroup, 0, streams()[1]>>>(data, out);  // and
}

CASE(eventRecordedTooEarly) {
  int* data = filled(kCount);
  int* out = filled(kCount);
  hipEvent_t done = recorded(streams()[0]);
  addOne<<<kGroups, kGroup, 0, streams()[0]>>>(data, out);  // finds stream-race
  if (!Broken) done = recorded(streams()[0]);
  must(hipStreamWaitEvent(streams()[1], done, 0));
  fill<<<kGroups, kGroup, 0, streams()[1]>>>(data, 2);  // and
}

// After its first few hundred, an instruction's reads are only summed up. The sums must be exact.

constexpr int kLong = 1 << 20;

__global__ void readsInRows(const int* in, int* out) { out[globalItem()] = in[globalItem()]; }
/// Reads each even element once, since 2x^2 + x permutes the numbers below a power of two.
__global__ void readsScattered(const int* in, int* out) {
  out[globalItem()] = in[2 * ((2U * globalItem() + 1) * globalItem() % kLong)];
}

CASE(lateInLongRead) {
  int* data = filled(kLong + 1);
  int* out = filled(kLong);
  readsInRows<<<kLong / kGroup, kGroup, 0, streams()[0]>>>(data, out);          // finds stream-race
  fill<<<1, 1, 0, streams()[1]>>>(data + (Broken ? kLong / 2 + 5 : kLong), 1);  // and
}

CASE(lateInLongGather) {
  int* data = filled(2 * kLong);
  int* out = filled(kLong);
  readsScattered<<<kLong / kGroup, kGroup, 0, streams()[0]>>>(data, out);  // finds stream-race
  fill<<<1, 1, 0, streams()[1]>>>(data + kLong + (Broken ? 6 : 7), 1);     // and
}

/// Reads the first 33 of each 64 bytes, from any start.
__global__ void readsBytes(const char* in, int* out) {
  out[globalItem()] = in[globalItem() / 32 * 64 + globalItem() % 32] + in[globalItem() / 32 * 64 + 32];
}
__global__ void fillBytes(char* out) { out[globalItem()] = 1; }

CASE(besideOddBytes) {
  char* data = reinterpret_cast<char*>(filled(kLong)) + 3;
  int* out = filled(kLong);
  readsBytes<<<kLong / kGroup, kGroup, 0, streams()[0]>>>(data, out);              // finds stream-race
  fillBytes<<<1, 31, 0, streams()[1]>>>(data + kLong + 640 + (Broken ? 34 : 33));  // and
}

// Writes that lie end to end are joined, but never across a gap.

constexpr int kGap = kLong / 2 + 320;  // Of 64 elements, in the middle of a page.

__global__ void copiesAroundGap(const int* in, int* out) {
  if (globalItem() / 64 != kGap / 64) out[globalItem()] = in[globalItem()];
}

CASE(besideGapInReads) {
  int* data = filled(kLong);
  int* out = filled(kLong);
  copiesAroundGap<<<kLong / kGroup, kGroup, 0, streams()[0]>>>(data, out);  // finds stream-race
  fill<<<1, 64, 0, streams()[1]>>>(data + kGap - (Broken ? 1 : 0), 1);      // and
}

CASE(besideGapInWrites) {
  int* data = filled(kLong);
  int* out = filled(kLong);
  copiesAroundGap<<<kLong / kGroup, kGroup, 0, streams()[0]>>>(data, out);  // finds stream-race
  fill<<<1, 64, 0, streams()[1]>>>(out + kGap - (Broken ? 1 : 0), 1);       // and
}

CASE(nullStream) {
  int* data = filled(kCount);
  const hipStream_t stream = newStream(Broken ? hipStreamNonBlocking : hipStreamDefault);
  must(hipMemsetAsync(data, 0, kBytes));               // finds stream-race
  addOne<<<kGroups, kGroup, 0, stream>>>(data, data);  // and
}

CASE(copyOnOtherStream) {
  int* data = filled(kCount);
  int* host = pinned(kCount);
  fill<<<kGroups, kGroup, 0, streams()[0]>>>(data, 1);                                 // finds stream-race
  must(hipMemcpyAsync(host, data, kBytes, hipMemcpyDeviceToHost, streams()[Broken]));  // and
}

CASE(readsBeforeSync) {
  int* data = filled(kCount, 5);
  int* host = pinned(kCount);
  must(hipMemcpyAsync(host, data, kBytes, hipMemcpyDeviceToHost, streams()[0]));  // finds stream-race
  must(hipStreamSynchronize(streams()[Broken]));
  sink = host[kCount / 2];  // and
}

CASE(refillsPinnedBuffer) {
  int* data = filled(kCount);
  int* host = pinned(kCount);
  must(hipMemcpyAsync(data, host, kBytes, hipMemcpyHostToDevice, streams()[0]));  // finds stream-race
  sink = host[0];
  if (!Broken) must(hipEventSynchronize(recorded(streams()[0])));
  host[7] = 1;  // and
}

CASE(writesFileBeforeSync) {
  int* host = pinned(kCount);
  const int file = memfd_create("result", 0);
  fill<<<kGroups, kGroup, 0, streams()[0]>>>(host, 3);  // finds stream-race
  if (!Broken) must(hipStreamSynchronize(streams()[0]));
  require(write(file, host, kBytes) == kBytes, "write()");  // and
}

CASE(touchesDeviceMemory) {
  int* data = filled(kCount);
  fill<<<kGroups, kGroup>>>(data, 4);
  must(hipDeviceSynchronize());
  sink = Broken ? data[9] : fetch(data + 9);  // finds host-access
  require(sink == 4, "the value");
}

// The two halves share a page.
CASE(usesOtherHalf) {
  constexpr size_t kHalf = 1500;
  int* host = pinned(2 * kHalf);
  int* data = filled(kHalf, 6);
  const int zeros = open("/dev/zero", O_RDONLY);
  must(hipMemcpyAsync(host, data, kHalf * sizeof(int), hipMemcpyDeviceToHost, streams()[0]));
  for (size_t index = kHalf; index < kHalf + 8; ++index) host[index] = 1;
  require(read(zeros, host + kHalf + 8, 64) == 64, "read()");
  must(hipStreamSynchronize(streams()[0]));
  require(host[kHalf - 1] == 6 && host[kHalf] == 1, "the halves");
}

CASE(streamsSplitOneBuffer) {
  char* bytes = filled<char>(1001);
  must(hipMemsetAsync(bytes, 1, 333, streams()[0]));
  must(hipMemsetAsync(bytes + 333, 2, 668, streams()[1]));
  int* shared = filled(kCount);
  int* outs[] = {filled(kCount), filled(kCount)};
  for (int index = 0; index < 2; ++index) addOne<<<kGroups, kGroup, 0, streams()[index]>>>(shared, outs[index]);
}

CASE(pollsStreamAndEvent) {
  int* host = pinned(kCount);
  fill<<<kGroups, kGroup, 0, streams()[0]>>>(host, 1);
  while (hipStreamQuery(streams()[0]) == hipErrorNotReady) continue;
  require(host[0] == 1, "the stream's result");
  fill<<<kGroups, kGroup, 0, streams()[0]>>>(host, 2);
  const hipEvent_t done = recorded(streams()[0]);
  while (hipEventQuery(done) == hipErrorNotReady) usleep(1000);
  require(host[0] == 2, "the event's result");
  (void)hipGetLastError();
}

CASE(usesCallback) {
  int* host = pinned(kCount);
  fill<<<kGroups, kGroup, 0, streams()[0]>>>(host, 1);
  const auto doubleFirst = [](hipStream_t, hipError_t, void* data) { *static_cast<int*>(data) *= 2; };
  must(hipStreamAddCallback(streams()[0], doubleFirst, host, 0));
  addOne<<<kGroups, kGroup, 0, streams()[0]>>>(host, host);
  must(hipStreamSynchronize(streams()[0]));
  require(host[0] == 3, "the callback's result");
}

CASE(handsOverBetweenThreads) {
  int* host = pinned(kCount);
  fill<<<kGroups, kGroup, 0, streams()[0]>>>(host, 1);
  std::thread([] { must(hipStreamSynchronize(streams()[0])); }).join();
  addOne<<<kGroups, kGroup, 0, streams()[1]>>>(host, host);
}

__global__ void raises(volatile int* flag) { *flag = 1; }
__global__ void publishes(int* data, volatile int* flag) {
  *data = 8;
  __threadfence_system();
  *flag = 1;
}
CASE(hostPollsFlag) {
  volatile int* flags = pinned(2);
  int* data = pinned(kCount);
  fill<<<kGroups, kGroup, 0, streams()[0]>>>(data, 7);
  raises<<<1, 1, 0, streams()[0]>>>(flags);
  while (flags[0] == 0) continue;
  require(data[5] == 7, "the data before the flag");
  publishes<<<1, 1, 0, streams()[0]>>>(data, flags + 1);
  while (flags[1] == 0) continue;
  require(data[0] == 8, "the published data");
}

__global__ void awaits(const volatile int* flag) {
  while (*flag == 0) continue;
  __threadfence_system();
}
CASE(kernelsWaitForFlags) {
  int* data = filled(kCount);
  int* flag = filled(1);
  volatile int* hostFlag = pinned(1);
  awaits<<<1, 1, 0, streams()[0]>>>(flag);
  addOne<<<kGroups, kGroup, 0, streams()[0]>>>(data, data);
  awaits<<<1, 1, 0, streams()[1]>>>(hostFlag);
  *hostFlag = 1;
  fill<<<kGroups, kGroup, 0, streams()[1]>>>(data, 1);
  raises<<<1, 1, 0, streams()[1]>>>(flag);
  require(fetch(data) == 2, "the order of the kernels");
}

CASE(graphWithBranches) {
  int* data = filled(kCount);
  int* left = filled(kCount);
  int* right = filled(kCount);
  hipGraph_t graph = nullptr;
  hipGraphExec_t executable = nullptr;
  must(hipStreamBeginCapture(streams()[0], hipStreamCaptureModeGlobal));
  fill<<<kGroups, kGroup, 0, streams()[0]>>>(data, 1);
  must(hipStreamWaitEvent(streams()[1], recorded(streams()[0]), 0));
  addOne<<<kGroups, kGroup, 0, streams()[0]>>>(data, left);
  addOne<<<kGroups, kGroup, 0, streams()[1]>>>(data, right);
  must(hipStreamWaitEvent(streams()[0], recorded(streams()[1]), 0));
  addOne<<<kGroups, kGroup, 0, streams()[0]>>>(right, data);
  must(hipStreamEndCapture(streams()[0], &graph));
  must(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int round = 0; round < 3; ++round) must(hipGraphLaunch(executable, streams()[0]));
  require(fetch(data) == 3, "the graph's result");
}

sigjmp_buf afterFault;
CASE(handlesItsOwnFault) {
  void* page = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const auto before = std::signal(SIGSEGV, [](int) { siglongjmp(afterFault, 1); });
  if (sigsetjmp(afterFault, 1) == 0) require(*static_cast<volatile int*>(page) == -1, "the fault");
  std::signal(SIGSEGV, before);
}

LONE_CASE(crashes) {
  fill<<<kGroups, kGroup>>>(pinned(kCount), 1);
  sink = *static_cast<volatile int*>(mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

__global__ void readsPeer(const int* in, int* out) {
  out[globalItem()] = in[globalItem()];  // finds peer-access
}
LONE_CASE(peerWithoutAccess) {
  int* theirs = filled(kCount);
  must(hipSetDevice(1));
  if (!Broken) must(hipDeviceEnablePeerAccess(0, 0));
  readsPeer<<<kGroups, kGroup>>>(theirs, filled(kCount));
}

LONE_CASE(manySmallAllocations) {
  for (int count = 0; count < 2000; ++count) {
    int* data = nullptr;
    must(hipMalloc(&data, kGroup * sizeof(int)));
    fill<<<1, kGroup>>>(data, 1);
  }
}

int main(int count, char** words) { return runCases(count, words); }
