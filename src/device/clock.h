#pragma once

#include <chrono>
#include <cstdint>

#include "engine/engine.h"

namespace gfxrun::device {

/// HSA's system timestamps count CLOCK_MONOTONIC in nanoseconds, as ROCr's do.
inline constexpr uint64_t kSystemHertz = 1'000'000'000;
inline constexpr uint64_t kSystemTicksPerGpuTick = kSystemHertz / engine::kRealTimeHertz;

inline uint64_t systemTicks() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline uint64_t gpuTicks() { return systemTicks() / kSystemTicksPerGpuTick; }

}  // namespace gfxrun::device
