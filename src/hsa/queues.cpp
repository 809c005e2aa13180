#include <algorithm>
#include <atomic>
#include <bit>

#include "hsa/api.h"

using namespace gfxrun::hsa;
using gfxrun::device::Queue;

namespace {

amd_queue_t& abiOf(const hsa_queue_t* queue) { return *pointerTo<amd_queue_t>(addressOf(queue)); }
auto readIndex(const hsa_queue_t* queue) {
  return std::atomic_ref(const_cast<uint64_t&>(abiOf(queue).read_dispatch_id));
}
auto writeIndex(const hsa_queue_t* queue) {
  return std::atomic_ref(const_cast<uint64_t&>(abiOf(queue).write_dispatch_id));
}

std::shared_ptr<Queue> queueOf(const hsa_queue_t* queue) { return runtime().queues.at(addressOf(&deref(queue))); }

}  // namespace

hsa_status_t hsa_queue_create(hsa_agent_t handle, uint32_t size, hsa_queue_type32_t type,
                              void (*callback)(hsa_status_t, hsa_queue_t*, void*), void* data, uint32_t, uint32_t,
                              hsa_queue_t** result) {
  explainIfForked();
  return call([&](Runtime& runtime) {
    const Agent& agent = agentOf(handle);
    require(result != nullptr && std::has_single_bit(size) && type <= HSA_QUEUE_TYPE_COOPERATIVE);
    require(size <= gfxrun::device::kMaxQueueSize);
    require(agent.isGpu(), HSA_STATUS_ERROR_INVALID_QUEUE_CREATION);
    Queue::ErrorCallback onError;
    if (callback != nullptr)
      onError = [=](hsa_status_t status, hsa_queue_t* source) { callback(status, source, data); };
    const auto queue =
        std::make_shared<Queue>(runtime, agent, std::max(size, gfxrun::device::kMinQueueSize), type, onError);
    queue->start();
    *result = &queue->abi().hsa_queue;
    runtime.queues.add(addressOf(*result), queue);
  });
}

hsa_status_t hsa_queue_destroy(hsa_queue_t* queue) {
  return call([&](Runtime& runtime) { runtime.queues.take(addressOf(&deref(queue)))->stop(); });
}

hsa_status_t hsa_queue_inactivate(hsa_queue_t* queue) {
  return call([&](Runtime&) { queueOf(queue)->stop(); });
}

#define LOAD(order)                                                                                 \
  uint64_t hsa_queue_load_read_index_##order(const hsa_queue_t* queue) { return readIndex(queue); } \
  uint64_t hsa_queue_load_write_index_##order(const hsa_queue_t* queue) { return writeIndex(queue); }
LOAD(relaxed)
LOAD(acquire)
LOAD(scacquire)

#define STORE(order)                                                                                              \
  void hsa_queue_store_read_index_##order(const hsa_queue_t* queue, uint64_t value) { readIndex(queue) = value; } \
  void hsa_queue_store_write_index_##order(const hsa_queue_t* queue, uint64_t value) { writeIndex(queue) = value; }
STORE(relaxed)
STORE(release)
STORE(screlease)

#define READ_MODIFY_WRITE(order)                                                                              \
  uint64_t hsa_queue_add_write_index_##order(const hsa_queue_t* queue, uint64_t count) {                      \
    return writeIndex(queue).fetch_add(count);                                                                \
  }                                                                                                           \
  uint64_t hsa_queue_cas_write_index_##order(const hsa_queue_t* queue, uint64_t expected, uint64_t desired) { \
    writeIndex(queue).compare_exchange_strong(expected, desired);                                             \
    return expected;                                                                                          \
  }
GFXRUN_FOR_EACH_MEMORY_ORDER(READ_MODIFY_WRITE)

// Times are always recorded, and every queue makes progress whatever its priority.
hsa_status_t hsa_amd_profiling_set_profiler_enabled(hsa_queue_t* queue, int) {
  return call([&](Runtime&) { queueOf(queue); });
}

hsa_status_t hsa_amd_queue_set_priority(hsa_queue_t* queue, hsa_amd_queue_priority_t) {
  return call([&](Runtime&) { queueOf(queue); });
}

hsa_status_t hsa_amd_queue_cu_set_mask(const hsa_queue_t* queue, uint32_t bits, const uint32_t* mask) {
  return call([&](Runtime&) {
    require(bits % 32 == 0 && (bits == 0 || mask != nullptr));
    queueOf(queue)->computeUnitMask.assign(mask, mask + bits / 32);
  });
}

hsa_status_t hsa_amd_queue_cu_get_mask(const hsa_queue_t* handle, uint32_t bits, uint32_t* mask) {
  return call([&](Runtime&) {
    const auto queue = queueOf(handle);
    require(bits != 0 && bits % 32 == 0 && mask != nullptr);
    const std::vector<uint32_t>& chosen = queue->computeUnitMask;
    std::fill_n(mask, bits / 32, 0);
    for (uint32_t unit = 0; unit < std::min(bits, queue->agent().computeUnits()); ++unit) {
      const uint32_t word = unit / 32;
      mask[word] |= (chosen.empty() ? ~0U : word < chosen.size() ? chosen[word] : 0) & 1U << unit % 32;
    }
  });
}

extern "C" hsa_status_t hsa_amd_queue_get_info(hsa_queue_t* handle, int attribute, void* value) {
  return call([&](Runtime&) {
    const auto queue = queueOf(handle);
    require(attribute == kQueueAgent || attribute == kQueueDoorbellId);
    Answer(value).as<uint64_t>(attribute == kQueueAgent ? handleOf(queue->agent()).handle : handle->id);
  });
}
