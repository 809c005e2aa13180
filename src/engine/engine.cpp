#include "engine/engine.h"

#include "engine/cpu/cpu_engine.h"
#include "engine/settings.h"
#include "support/error.h"

namespace gfxrun::engine {

std::unique_ptr<Engine> makeEngine(Host host) {
  const Settings settings;
  if (settings.kind == EngineKind::Cuda) fail("this build has no CUDA engine");
  return makeCpuEngine(std::move(host), settings);
}

}  // namespace gfxrun::engine
