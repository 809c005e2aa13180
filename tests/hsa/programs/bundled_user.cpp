// Counts HSA's agents through its own imports, or through the library that its argument names.

#include <dlfcn.h>
#include <hsa/hsa.h>

#include <cstdio>

int main(int argc, char** argv) {
  auto* init = hsa_init;
  auto* iterate = hsa_iterate_agents;
  if (argc > 1) {
    void* library = dlopen(argv[1], RTLD_NOW);
    init = reinterpret_cast<decltype(init)>(dlsym(library, "hsa_init"));
    iterate = reinterpret_cast<decltype(iterate)>(dlsym(library, "hsa_iterate_agents"));
  }
  int agents = 0;
  const auto count = [](hsa_agent_t, void* total) {
    ++*static_cast<int*>(total);
    return HSA_STATUS_SUCCESS;
  };
  init();
  iterate(count, &agents);
  std::printf("agents: %d\n", agents);
}
