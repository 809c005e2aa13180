#pragma once

#include <memory>

#include "engine/engine.h"
#include "engine/settings.h"

namespace gfxrun::engine {

/// Runs kernels on the host's cores: interpreted, compiled, or first the one and then the other.
std::unique_ptr<Engine> makeCpuEngine(Host host, const Settings& settings);

}  // namespace gfxrun::engine
