// Stands for a bundled ROCr on a machine with no GPU.

#include <hsa/hsa.h>

hsa_status_t hsa_init() { return HSA_STATUS_ERROR_OUT_OF_RESOURCES; }
hsa_status_t hsa_iterate_agents(hsa_status_t (*)(hsa_agent_t, void*), void*) {
  return HSA_STATUS_ERROR_NOT_INITIALIZED;
}
