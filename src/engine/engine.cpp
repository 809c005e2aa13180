#include "engine/engine.h"

#include "engine/cpu/cpu_engine.h"
#include "engine/cuda/cuda_engine.h"
#include "engine/settings.h"

namespace gfxrun::engine {

std::unique_ptr<Engine> makeEngine(Host host) {
  const Settings settings;
  if (settings.kind == EngineKind::Cuda) return makeCudaEngine(std::move(host), settings);
  return makeCpuEngine(std::move(host), settings);
}

}  // namespace gfxrun::engine
