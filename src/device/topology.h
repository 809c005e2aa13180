#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "device/agent.h"

namespace gfxrun::device {

/// Gives a variable's value, or null.
using Environment = std::function<const char*(const char* name)>;

/// The host, then the GPUs of GFXRUN_GPUS as ROCR_VISIBLE_DEVICES, HSA_OVERRIDE_GFX_VERSION and HSA_XNACK present
/// them. Throws Error for a setting that would keep ROCr from starting.
std::vector<std::unique_ptr<Agent>> discoverAgents(const Environment& environment);

}  // namespace gfxrun::device
