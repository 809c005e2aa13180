// Virtual memory calls, and the attributes of managed memory.

#include <link.h>

#include <atomic>

#include "hsa/api.h"
#include "hsa/private_abi.h"
#include "observe/observer.h"

using namespace gfxrun::hsa;

namespace {

/// The value of an attribute that was never set, and the answer for a range whose pages disagree.
struct Defaults {
  uint64_t unset = 0;
  uint64_t mixed = 0;
};

Defaults defaultsOf(uint64_t attribute) {
  require(attribute <= kSvmGpuExecute);
  if (attribute == HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG) {
    return {HSA_AMD_SVM_GLOBAL_FLAG_FINE_GRAINED, HSA_AMD_SVM_GLOBAL_FLAG_INDETERMINATE};
  }
  return {};
}

bool setsAccess(uint64_t attribute) {
  return attribute >= HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE && attribute <= HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS;
}

/// The driver keeps attributes only for the process's own pages, not for memory that it gave out.
void requireHostPages(const Runtime& runtime, uint64_t base, uint64_t size) {
  require(size != 0 && gfxrun::device::isHostMapped(base, size));
  const auto region = runtime.memoryMap.find(base);
  require(!region || region->kind == gfxrun::engine::RegionKind::LockedHost, HSA_STATUS_ERROR);
}

/// The code of the library that shares managed memory, which is HIP's. Only its calls of munmap are followed: another
/// caller may be an allocator that holds its own locks.
constinit std::atomic<uint64_t> sharingCodeBase = 0;
constinit std::atomic<uint64_t> sharingCodeSize = 0;

bool isInSharingLibrary(const void* code) { return addressOf(code) - sharingCodeBase < sharingCodeSize; }

void noteSharingLibrary(void* caller) {
  const auto visit = [](dl_phdr_info* library, size_t, void* code) {
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      const uint64_t base = library->dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || addressOf(code) - base >= segment.p_memsz) continue;
      sharingCodeSize = 0;
      sharingCodeBase = base;
      sharingCodeSize = segment.p_memsz;
      return 1;
    }
    return 0;
  };
  if (!isInSharingLibrary(caller)) dl_iterate_phdr(visit, caller);
}

}  // namespace

void hsa_gfxrun_before_unmapping(const void* caller, void* base, size_t size) {
  if (isInSharingLibrary(caller)) call([&](Runtime& runtime) { runtime.managedMemory.forget(addressOf(base), size); });
}

hsa_status_t hsa_amd_svm_attributes_set(void* pointer, size_t size, hsa_amd_svm_attribute_pair_t* pairs, size_t count) {
  explainIfForked();
  noteSharingLibrary(__builtin_return_address(0));
  return call([&](Runtime& runtime) {
    const uint64_t base = addressOf(pointer);
    require(count == 0 || pairs != nullptr);
    requireHostPages(runtime, base, size);
    for (const auto [attribute, value] : std::span(pairs, count)) {
      if (setsAccess(attribute)) {
        if (agentOf({value}).isGpu() && attribute != HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS)
          runtime.managedMemory.share(base, size);
        runtime.managedMemory.set(base, size, {HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, value}, attribute);
      } else {
        require(attribute <= kSvmGpuExecute);
        runtime.managedMemory.set(base, size, {attribute, 0}, value);
        if (attribute == HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG)
          gfxrun::observe::emit(&gfxrun::observe::Observer::grainChanged, base, size,
                                value != HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED);
      }
    }
  });
}

hsa_status_t hsa_amd_svm_attributes_get(void* pointer, size_t size, hsa_amd_svm_attribute_pair_t* pairs, size_t count) {
  return call([&](Runtime& runtime) {
    const uint64_t base = addressOf(pointer);
    require((count == 0 || pairs != nullptr) && size != 0);
    // HIP asks for no attribute when it wants to know how coherent an allocation is.
    if (count != 0) requireHostPages(runtime, base, size);
    for (auto& [attribute, value] : std::span(pairs, count)) {
      if (attribute == HSA_AMD_SVM_ATTRIB_ACCESS_QUERY) {
        const Agent& agent = agentOf({value});
        const uint64_t unset =
            !agent.isGpu() || agent.xnack() ? HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE : HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS;
        attribute = runtime.managedMemory.get(base, size, {attribute, value}, unset)
                        .value_or(HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS);
      } else {
        const Defaults defaults = defaultsOf(attribute);
        value = runtime.managedMemory.get(base, size, {attribute, 0}, defaults.unset).value_or(defaults.mixed);
      }
    }
  });
}

// A handle to pages is a structure of one 64-bit number, and is passed as that number.
extern "C" {

hsa_status_t hsa_amd_vmem_address_reserve_align(void** pointer, size_t size, uint64_t wanted, uint64_t alignment,
                                                uint64_t flags) {
  explainIfForked();
  return call([&](Runtime& runtime) {
    require(pointer != nullptr);
    *pointer = pointerTo(runtime.virtualMemory.reserve(size, wanted, alignment, (flags & kReserveUnregistered) != 0));
  });
}

hsa_status_t hsa_amd_vmem_address_reserve(void** pointer, size_t size, uint64_t wanted, uint64_t flags) {
  return hsa_amd_vmem_address_reserve_align(pointer, size, wanted, 0, flags);
}

hsa_status_t hsa_amd_vmem_address_free(void* pointer, size_t size) {
  return call([&](Runtime& runtime) {
    runtime.virtualMemory.unreserve(addressOf(pointer), size);
    runtime.managedMemory.forget(addressOf(pointer), size);
  });
}

hsa_status_t hsa_amd_vmem_handle_create(hsa_amd_memory_pool_t pool, size_t size, int type, uint64_t, uint64_t* handle) {
  return call([&](Runtime& runtime) {
    require(handle != nullptr);
    *handle = runtime.virtualMemory.createHandle({&poolOf(pool.handle), type}, size);
  });
}

hsa_status_t hsa_amd_vmem_handle_release(uint64_t handle) {
  return call([&](Runtime& runtime) { runtime.virtualMemory.releaseHandle(handle); });
}

hsa_status_t hsa_amd_vmem_retain_alloc_handle(uint64_t* handle, void* pointer) {
  return call([&](Runtime& runtime) {
    require(handle != nullptr);
    *handle = runtime.virtualMemory.retainHandleAt(addressOf(pointer));
  });
}

hsa_status_t hsa_amd_vmem_get_alloc_properties_from_handle(uint64_t handle, hsa_amd_memory_pool_t* pool, int* type) {
  return call([&](Runtime& runtime) {
    const auto properties = runtime.virtualMemory.properties(handle);
    deref(pool) = {addressOf(properties.pool)};
    deref(type) = properties.type;
  });
}

hsa_status_t hsa_amd_vmem_map(void* pointer, size_t size, size_t offset, uint64_t handle, uint64_t) {
  return call([&](Runtime& runtime) { runtime.virtualMemory.map(addressOf(pointer), size, offset, handle); });
}

hsa_status_t hsa_amd_vmem_unmap(void* pointer, size_t size) {
  return call([&](Runtime& runtime) { runtime.virtualMemory.unmap(addressOf(pointer), size); });
}

hsa_status_t hsa_amd_vmem_set_access(void* pointer, size_t size, const AccessDescriptor* descriptors, size_t count) {
  return call([&](Runtime& runtime) {
    require(descriptors != nullptr && count != 0);
    for (const AccessDescriptor& descriptor : std::span(descriptors, count)) {
      runtime.virtualMemory.setAccess(addressOf(pointer), size, agentOf(descriptor.agent), descriptor.permission);
    }
  });
}

hsa_status_t hsa_amd_vmem_get_access(void* pointer, int* permission, hsa_agent_t agent) {
  return call(
      [&](Runtime& runtime) { deref(permission) = runtime.virtualMemory.access(addressOf(pointer), agentOf(agent)); });
}

}  // extern "C"
