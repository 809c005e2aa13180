// Asks what a user of librocm_smi64 asks first.

#include <dlfcn.h>

#include <cinttypes>
#include <cstdio>

template <typename... Arguments>
static bool succeeds(const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr && function(arguments...) == 0;
}

int main() {
  uint32_t count = 0;
  uint64_t bytes = 0;
  if (!succeeds("rsmi_init", uint64_t{0}) || !succeeds("rsmi_num_monitor_devices", &count) ||
      !succeeds("rsmi_dev_memory_total_get", count - 1, 0, &bytes)) {
    return 1;
  }
  std::printf("%u GPUs, the last with %" PRIu64 " bytes\n", count, bytes);
}
