// guest CASE [ARGUMENT...]: does one thing with HIP. It prints "right" if it gets to its end.
#include <hip/hip_runtime.h>
// After HIP's own header, which it needs.
#include <hip/hip_cooperative_groups.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#define REQUIRE(condition) ((condition) ? void() : (std::printf("failed: %s\n", #condition), std::exit(1)))
#define OK(call) REQUIRE((call) == hipSuccess)

extern "C" __global__ void put(int* place, int value) { place[threadIdx.x] = value; }
extern "C" __global__ void fetch(int* to, const int* from) { *to = *from; }

extern "C" __global__ void delay(uint64_t ticks) {
  for (const auto start = __builtin_amdgcn_s_memrealtime(); __builtin_amdgcn_s_memrealtime() - start < ticks;) {
  }
}

// Every group must be running before any can go on.
extern "C" __global__ void meet(unsigned* arrivals) {
  if (threadIdx.x == 0) {
    atomicAdd(arrivals, 1);
    while (atomicAdd(arrivals, 0) < gridDim.x) {
    }
  }
  __syncthreads();
}

extern "C" __global__ void cooperate(unsigned* counts) {
  if (threadIdx.x == 0) atomicAdd(&counts[0], 1);
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0 && atomicAdd(&counts[0], 0) == gridDim.x) atomicAdd(&counts[1], 1);
}

// Counts until it is told to stop, in memory and for itself.
extern "C" __global__ void count(volatile int* counts, const volatile int* stop) {
  int own = 0;
  for (; *stop == 0; ++own) counts[0] = counts[0] + 1;
  counts[1] = own;
}

__device__ __noinline__ int descend(int depth) {
  volatile int frame[64];
  frame[depth % 64] = depth;
  return depth != 0 ? descend(depth - 1) + frame[depth % 64] : 0;
}
extern "C" __global__ void recurse(int* result, int depth) { *result = descend(depth); }

namespace {

char** arguments;
size_t number(int index) { return std::strtoull(arguments[index], nullptr, 0); }

template <typename T = int>
T* zeroed(size_t count) {
  T* memory = nullptr;
  OK(hipMalloc(&memory, count * sizeof(T)));
  OK(hipMemset(memory, 0, count * sizeof(T)));
  OK(hipDeviceSynchronize());
  return memory;
}

template <typename T>
T valueAt(const T* place) {
  T value{};
  OK(hipMemcpy(&value, place, sizeof value, hipMemcpyDeviceToHost));
  return value;
}

void describe() {
  hipDeviceProp_t device{};
  OK(hipGetDeviceProperties(&device, 0));
  std::printf("l2=%d alignment=%zu pitch=%zu\n", device.l2CacheSize, device.textureAlignment,
              device.texturePitchAlignment);
}

void describeLink() {
  int reaches = -1;
  uint32_t type = 0;
  uint32_t hops = 0;
  OK(hipDeviceCanAccessPeer(&reaches, 0, 1));
  if (reaches != 0) OK(hipExtGetLinkTypeAndHopCount(0, 1, &type, &hops));
  std::printf("peer=%d type=%u hops=%u\n", reaches, type, hops);

  // A copy gets across either way.
  int* here = zeroed(1);
  put<<<1, 1>>>(here, 7);
  OK(hipDeviceSynchronize());
  OK(hipSetDevice(1));
  int* there = zeroed(1);
  OK(hipMemcpyPeer(there, 1, here, 0, sizeof(int)));
  REQUIRE(valueAt(there) == 7);
}

void pitched() {
  for (const size_t width : {7, 100, 1000}) {
    constexpr size_t kRows = 5;
    constexpr size_t kSlices = 3;
    std::vector<unsigned char> sent(width * kRows * kSlices);
    std::iota(sent.begin(), sent.end(), 1);
    std::vector<unsigned char> back(sent.size());

    void* plane = nullptr;
    size_t pitch = 0;
    OK(hipMallocPitch(&plane, &pitch, width, kRows * kSlices));
    REQUIRE(pitch == (width + 255) / 256 * 256);
    OK(hipMemcpy2D(plane, pitch, sent.data(), width, width, kRows * kSlices, hipMemcpyHostToDevice));
    REQUIRE(valueAt(static_cast<unsigned char*>(plane) + 2 * pitch + 3) == sent[2 * width + 3]);
    OK(hipMemcpy2D(back.data(), width, plane, pitch, width, kRows * kSlices, hipMemcpyDeviceToHost));
    REQUIRE(back == sent);

    size_t samePitch = 0;
    OK(hipMemAllocPitch(&plane, &samePitch, width, kRows, 4));
    REQUIRE(samePitch == pitch);

    hipMemcpy3DParms copy{};
    copy.extent = make_hipExtent(width, kRows, kSlices);
    OK(hipMalloc3D(&copy.dstPtr, copy.extent));
    copy.srcPtr = make_hipPitchedPtr(sent.data(), width, width, kRows);
    copy.kind = hipMemcpyHostToDevice;
    OK(hipMemcpy3D(&copy));
    back.assign(back.size(), 0);
    copy.srcPtr = copy.dstPtr;
    copy.dstPtr = make_hipPitchedPtr(back.data(), width, width, kRows);
    copy.kind = hipMemcpyDeviceToHost;
    OK(hipMemcpy3D(&copy));
    REQUIRE(back == sent);
  }
}

/// COUNT [SIGNAL]
void launch() {
  int* place = zeroed(1);
  for (size_t count = number(0); count > 0; --count) put<<<1, 1>>>(place, 1);
  OK(hipDeviceSynchronize());
  if (arguments[1] != nullptr) std::raise(number(1));
}

void launchWithNoRoomForFiles() {
  int* place = zeroed(1);
  const rlimit none{};
  REQUIRE(setrlimit(RLIMIT_FSIZE, &none) == 0);
  put<<<1, 1>>>(place, 1);
  REQUIRE(valueAt(place) == 1);
}

/// BYTES [COMMAND]: holds that much of the last GPU while the command runs.
void hold() {
  int count = 0;
  OK(hipGetDeviceCount(&count));
  OK(hipSetDevice(count - 1));
  void* memory = nullptr;
  std::printf("%s\n", hipGetErrorName(hipMalloc(&memory, number(0))));
  if (arguments[1] != nullptr) REQUIRE(std::system(arguments[1]) == 0);
}

/// COUNT
void allocateSmall() {
  int* last = nullptr;
  for (size_t count = number(0); count > 0; --count) OK(hipMalloc(&last, 256));
  put<<<1, 1>>>(last, 3);
  REQUIRE(valueAt(last) == 3);
}

/// GROUPS
void waitForAll() {
  auto* arrivals = zeroed<unsigned>(1);
  meet<<<number(0), 256>>>(arrivals);
  REQUIRE(valueAt(arrivals) == number(0));
}

void fillTheCard() {
  hipDeviceProp_t device{};
  int groupsOnUnit = 0;
  OK(hipGetDeviceProperties(&device, 0));
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&groupsOnUnit, cooperate, 256, 0));
  const unsigned groups = groupsOnUnit * device.multiProcessorCount;
  auto* counts = zeroed<unsigned>(2);
  void* parameters[] = {&counts};
  OK(hipLaunchCooperativeKernel(reinterpret_cast<void*>(cooperate), dim3(groups), dim3(256), parameters, 0, nullptr));
  OK(hipDeviceSynchronize());
  REQUIRE(groups >= 4U * device.multiProcessorCount && valueAt(&counts[1]) == groups);
}

void overflowStack() {
  recurse<<<1, 1>>>(zeroed(1), 100'000);
  OK(hipDeviceSynchronize());
}

void useFreedManaged() {
  int* managed = nullptr;
  OK(hipMallocManaged(&managed, 1 << 20));
  put<<<1, 1>>>(managed, 1);
  OK(hipDeviceSynchronize());
  REQUIRE(*managed == 1);
  OK(hipFree(managed));
  put<<<1, 1>>>(managed, 2);
  OK(hipDeviceSynchronize());
}

void registerUnreadable() {
  void* pages = mmap(nullptr, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(hipHostRegister(pages, 1 << 20, 0) != hipSuccess);
}

void writeReadOnly() {
  auto* pages = static_cast<int*>(mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  *pages = 5;
  mprotect(pages, 1 << 20, PROT_READ);
  OK(hipHostRegister(pages, 1 << 20, 0));
  int* copy = zeroed(1);
  fetch<<<1, 1>>>(copy, pages);
  std::printf("read %d\n", valueAt(copy));
  fetch<<<1, 1>>>(pages, copy);
  OK(hipDeviceSynchronize());
}

/// ENABLED
void touchPeer() {
  int* first = zeroed(1);
  put<<<1, 1>>>(first, 1);
  OK(hipDeviceSynchronize());
  OK(hipSetDevice(1));
  if (number(0) != 0) OK(hipDeviceEnablePeerAccess(0, 0));
  put<<<1, 1>>>(first, 2);
  OK(hipDeviceSynchronize());
  REQUIRE(valueAt(first) == 2);
}

/// GROUPS TICKS
void waitForClock() {
  delay<<<number(0), 64>>>(number(1));
  OK(hipDeviceSynchronize());
}

void writeReadOnlyThroughXnack() {
  void* pages = mmap(nullptr, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  put<<<1, 1>>>(static_cast<int*>(pages), 1);
  OK(hipDeviceSynchronize());
}

/// Forks, before HIP starts, and connects the two processes.
class Pair {
 public:
  Pair() {
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    child_ = fork();
    socket_ = ends[isChild() ? 0 : 1];
    close(ends[isChild() ? 1 : 0]);
  }
  bool isChild() const { return child_ == 0; }
  template <typename T>
  void send(const T& value) const {
    REQUIRE(write(socket_, &value, sizeof value) == sizeof value);
  }
  template <typename T>
  T receive() const {
    T value{};
    REQUIRE(read(socket_, &value, sizeof value) == sizeof value);
    return value;
  }
  int awaitChild() const {
    int status = -1;
    waitpid(child_, &status, 0);
    return status;
  }

 private:
  pid_t child_;
  int socket_;
};

hipIpcMemHandle_t handleOf(void* memory) {
  hipIpcMemHandle_t handle{};
  OK(hipIpcGetMemHandle(&handle, memory));
  return handle;
}

int* openMemory(hipIpcMemHandle_t handle) {
  void* memory = nullptr;
  OK(hipIpcOpenMemHandle(&memory, handle, hipIpcMemLazyEnablePeerAccess));
  return static_cast<int*>(memory);
}

/// INDEX: the child copies the first of 100 numbers to that one, on the last GPU.
void shareMemory() {
  const Pair pair;
  if (pair.isChild()) {
    int gpus = 0;
    OK(hipGetDeviceCount(&gpus));
    OK(hipSetDevice(gpus - 1));
    int* theirs = openMemory(pair.receive<hipIpcMemHandle_t>());
    fetch<<<1, 1>>>(theirs + number(0), theirs);
    OK(hipDeviceSynchronize());
    pair.send(true);
    pair.receive<bool>();
    OK(hipIpcCloseMemHandle(theirs));
    std::exit(0);
  }
  int* ours = nullptr;
  OK(hipMalloc(&ours, 100 * sizeof(int)));
  put<<<1, 1>>>(ours, 42);
  OK(hipDeviceSynchronize());
  pair.send(handleOf(ours));
  pair.receive<bool>();
  fetch<<<1, 1>>>(ours + 1, ours + 99);
  if (number(0) == 99) REQUIRE(valueAt(ours + 1) == 42);
  pair.send(true);
  REQUIRE(pair.awaitChild() == 0);
  OK(hipFree(ours));
}

void shareWhileAKernelRuns() {
  int* counts = zeroed(1 << 20);
  int* stop = nullptr;
  OK(hipHostMalloc(&stop, sizeof *stop));
  *stop = 0;
  count<<<1, 1>>>(counts, stop);
  usleep(200'000);
  handleOf(counts);
  usleep(10'000);
  *stop = 1;
  OK(hipDeviceSynchronize());
  REQUIRE(valueAt(counts) != 0 && valueAt(counts) == valueAt(counts + 1));
}

/// [reopen]: a kernel waits for the dead process, or this one opens its memory again.
void waitForADeadProcess() {
  const Pair pair;
  if (pair.isChild()) {
    pair.send(handleOf(zeroed(1)));
    pair.receive<bool>();
    std::raise(SIGKILL);
  }
  const auto handle = pair.receive<hipIpcMemHandle_t>();
  int* stop = openMemory(handle);
  pair.send(true);
  pair.awaitChild();
  void* again = nullptr;
  if (arguments[0] != nullptr) {
    OK(hipIpcCloseMemHandle(stop));
    REQUIRE(hipIpcOpenMemHandle(&again, handle, hipIpcMemLazyEnablePeerAccess) != hipSuccess);
    return;
  }
  count<<<1, 1>>>(zeroed(2), stop);
  OK(hipDeviceSynchronize());
}

}  // namespace

int main(int, char** argv) {
  const std::map<std::string, void (*)()> cases{
      {"describe", describe},
      {"link", describeLink},
      {"pitched", pitched},
      {"launch", launch},
      {"no-room", launchWithNoRoomForFiles},
      {"hold", hold},
      {"small", allocateSmall},
      {"wait", waitForAll},
      {"cooperate", fillTheCard},
      {"stack", overflowStack},
      {"freed-managed", useFreedManaged},
      {"unreadable", registerUnreadable},
      {"read-only", writeReadOnly},
      {"read-only-xnack", writeReadOnlyThroughXnack},
      {"peer", touchPeer},
      {"delay", waitForClock},
      {"share", shareMemory},
      {"share-busy", shareWhileAKernelRuns},
      {"dead-peer", waitForADeadProcess},
  };
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  arguments = argv + 2;
  cases.at(argv[1])();
  std::puts("right");
}
