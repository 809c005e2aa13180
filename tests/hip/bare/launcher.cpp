// Runs the kernels that clang embedded in this program on the first HSA GPU.
#include <hsa/hsa.h>

#include <array>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "../harness.h"
#include "hip.h"

namespace {

#define HSA(call) EXPECT((call) == HSA_STATUS_SUCCESS)

constexpr size_t kArgumentBytes = 4096;
constexpr uint32_t kDynamicStackBytes = 4096;

/// What clang's start-up code hands over for each source file.
struct FatBinary {
  uint32_t magic;
  uint32_t version;
  const char* bundle;
};

struct Kernel {
  const FatBinary* file;
  std::string name;
};

std::map<const void*, Kernel>& kernels() {
  static std::map<const void*, Kernel> all;
  return all;
}

std::string_view codeObjectFor(const FatBinary& file, const std::string& target) {
  const char* cursor = file.bundle + std::strlen("__CLANG_OFFLOAD_BUNDLE__");
  const auto nextNumber = [&] {
    uint64_t number = 0;
    std::memcpy(&number, cursor, sizeof number);
    cursor += sizeof number;
    return number;
  };
  for (uint64_t left = nextNumber(); left > 0; --left) {
    const uint64_t offset = nextNumber();
    const uint64_t size = nextNumber();
    const uint64_t idSize = nextNumber();
    if (std::string_view(cursor, idSize).ends_with("-" + target)) return {file.bundle + offset, size};
    cursor += idSize;
  }
  hiptest::fail("this program has no code for " + target);
}

template <typename T>
T symbolInfo(hsa_executable_symbol_t symbol, hsa_executable_symbol_info_t attribute) {
  T value{};
  HSA(hsa_executable_symbol_get_info(symbol, attribute, &value));
  return value;
}

class Gpu {
 public:
  Gpu() {
    HSA(hsa_init());
    const auto pickGpu = [](hsa_agent_t agent, void* found) {
      hsa_device_type_t type{};
      hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
      *static_cast<hsa_agent_t*>(found) = agent;
      return type == HSA_DEVICE_TYPE_GPU ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
    };
    EXPECT(hsa_iterate_agents(pickGpu, &agent_) == HSA_STATUS_INFO_BREAK);
    const auto pickKernarg = [](hsa_region_t region, void* found) {
      uint32_t flags = 0;
      hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
      *static_cast<hsa_region_t*>(found) = region;
      return (flags & HSA_REGION_GLOBAL_FLAG_KERNARG) != 0 ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
    };
    EXPECT(hsa_agent_iterate_regions(agent_, pickKernarg, &region_) == HSA_STATUS_INFO_BREAK);
    HSA(hsa_queue_create(agent_, 64, HSA_QUEUE_TYPE_SINGLE, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue_));
    HSA(hsa_signal_create(0, 0, nullptr, &done_));
    arguments_ = static_cast<char*>(allocate(kArgumentBytes));
  }

  void* allocate(size_t bytes) const {
    void* pointer = nullptr;
    HSA(hsa_memory_allocate(region_, bytes, &pointer));
    return pointer;
  }

  void configure(dim3 grid, dim3 block, size_t ldsBytes) {
    hsa_kernel_dispatch_packet_t& packet = configured_.emplace_back();
    packet.setup = 3;
    packet.workgroup_size_x = static_cast<uint16_t>(block.x);
    packet.workgroup_size_y = static_cast<uint16_t>(block.y);
    packet.workgroup_size_z = static_cast<uint16_t>(block.z);
    packet.grid_size_x = grid.x * block.x;
    packet.grid_size_y = grid.y * block.y;
    packet.grid_size_z = grid.z * block.z;
    packet.group_segment_size = static_cast<uint32_t>(ldsBytes);
  }

  void setArgument(const void* value, size_t bytes, size_t offset) { std::memcpy(arguments_ + offset, value, bytes); }

  void run(const Kernel& kernel) {
    hsa_kernel_dispatch_packet_t packet = configured_.back();
    configured_.pop_back();
    hsa_executable_symbol_t symbol{};
    HSA(hsa_executable_get_symbol_by_name(load(*kernel.file), (kernel.name + ".kd").c_str(), &agent_, &symbol));
    packet.header = HSA_PACKET_TYPE_INVALID;
    packet.kernel_object = symbolInfo<uint64_t>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
    packet.group_segment_size += symbolInfo<uint32_t>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE);
    packet.private_segment_size = symbolInfo<uint32_t>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE);
    if (symbolInfo<bool>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK)) {
      packet.private_segment_size += kDynamicStackBytes;
    }
    packet.kernarg_address = arguments_;
    packet.completion_signal = done_;
    hsa_signal_store_relaxed(done_, 1);
    const uint64_t index = hsa_queue_add_write_index_relaxed(queue_, 1);
    auto& slot = static_cast<hsa_kernel_dispatch_packet_t*>(queue_->base_address)[index % queue_->size];
    slot = packet;
    constexpr uint16_t kHeader = HSA_PACKET_TYPE_KERNEL_DISPATCH |
                                 (HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE) |
                                 (HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE);
    __atomic_store_n(&slot.header, kHeader, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue_->doorbell_signal, static_cast<hsa_signal_value_t>(index));
    while (hsa_signal_wait_scacquire(done_, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) != 0) {
    }
    std::memset(arguments_, 0, kArgumentBytes);
  }

 private:
  hsa_executable_t load(const FatBinary& file) {
    if (const auto found = executables_.find(&file); found != executables_.end()) return found->second;
    std::array<char, 64> target{};
    HSA(hsa_agent_get_info(agent_, HSA_AGENT_INFO_NAME, target.data()));
    const std::string_view code = codeObjectFor(file, target.data());
    hsa_code_object_reader_t reader{};
    hsa_executable_t executable{};
    HSA(hsa_code_object_reader_create_from_memory(code.data(), code.size(), &reader));
    HSA(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable));
    HSA(hsa_executable_load_agent_code_object(executable, agent_, reader, nullptr, nullptr));
    HSA(hsa_executable_freeze(executable, nullptr));
    return executables_[&file] = executable;
  }

  hsa_agent_t agent_{};
  hsa_region_t region_{};
  hsa_queue_t* queue_ = nullptr;
  hsa_signal_t done_{};
  char* arguments_ = nullptr;
  /// A stack, because computing the arguments of one launch may launch another kernel.
  std::vector<hsa_kernel_dispatch_packet_t> configured_;
  std::map<const FatBinary*, hsa_executable_t> executables_;
};

Gpu& gpu() {
  static Gpu first;
  return first;
}

}  // namespace

extern "C" {

const void* __hipRegisterFatBinary(const void* file) { return file; }
void __hipUnregisterFatBinary(const void* /*file*/) {}
void __hipRegisterFunction(const void* file, const void* kernel, const char* name) {
  kernels()[kernel] = {.file = static_cast<const FatBinary*>(file), .name = name};
}

hipError_t hipMalloc(void** pointer, size_t bytes) {
  *pointer = gpu().allocate(bytes);
  return hipSuccess;
}

hipError_t hipFree(void* pointer) {
  hsa_memory_free(pointer);
  return hipSuccess;
}

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind /*kind*/) {
  std::memcpy(to, from, bytes);
  return hipSuccess;
}

hipError_t hipConfigureCall(dim3 grid, dim3 block, size_t ldsBytes, void* /*stream*/) {
  gpu().configure(grid, block, ldsBytes);
  return hipSuccess;
}

hipError_t hipSetupArgument(const void* argument, size_t bytes, size_t offset) {
  gpu().setArgument(argument, bytes, offset);
  return hipSuccess;
}

hipError_t hipLaunchByPtr(const void* kernel) {
  gpu().run(kernels().at(kernel));
  return hipSuccess;
}
}
