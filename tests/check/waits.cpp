// Work that waits for a signal which nothing changes: `waits copy` or `waits barrier`.

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstdio>
#include <string_view>

int main(int count, char** words) {
  if (count != 2 || hsa_init() != HSA_STATUS_SUCCESS) return 2;
  hsa_agent_t gpu{};
  const auto keepLast = [](hsa_agent_t agent, void* last) {
    *static_cast<hsa_agent_t*>(last) = agent;
    return HSA_STATUS_SUCCESS;
  };
  hsa_iterate_agents(keepLast, &gpu);
  hsa_signal_t never{};
  hsa_signal_t done{};
  hsa_signal_create(7, 0, nullptr, &never);
  hsa_signal_create(1, 0, nullptr, &done);
  std::printf("%#lx\n", never.handle);

  int from = 0;
  int to = 0;
  if (std::string_view(words[1]) == "copy") {
    hsa_amd_memory_async_copy(&to, gpu, &from, gpu, sizeof to, 1, &never, done);
  } else {
    hsa_queue_t* queue = nullptr;
    hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue);
    *static_cast<hsa_barrier_and_packet_t*>(queue->base_address) = {
        .header = HSA_PACKET_TYPE_BARRIER_AND, .dep_signal = {never}, .completion_signal = done};
    hsa_queue_add_write_index_screlease(queue, 1);
    hsa_signal_store_screlease(queue->doorbell_signal, 0);
  }
  while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) != 0) continue;
}
