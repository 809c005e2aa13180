#pragma once

#include "engine/engine.h"
#include "engine/settings.h"

namespace gfxrun::engine {

/// Throws Error if there is no NVIDIA card to run on.
std::unique_ptr<Engine> makeCudaEngine(Host host, const Settings& settings);

}  // namespace gfxrun::engine
