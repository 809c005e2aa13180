#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "abi/wave_context.h"
#include "engine/cpu/schedule/group_supply.h"
#include "engine/engine.h"
#include "engine/faults.h"

namespace gfxrun::engine {

/// A kernel in a form that the CPU can run: the interpreter's, or compiled.
struct Executable {
  virtual ~Executable() = default;

  ir::Traits traits;
  abi::WaveEntry entry = nullptr;
  bool compiled = false;
  uint32_t frameBytes = 0;  ///< The stack that compiled code takes for itself.
  /// Faster code can be made for the launch, so the time that this takes counts toward its kernel being hot.
  bool isStandIn = true;
};

using Dim3 = std::array<uint32_t, 3>;

/// How the work-items of a group of one size fall into waves.
struct GroupLayout {
  GroupLayout(Dim3 groupSize, unsigned lanes);

  Dim3 size;
  unsigned waveSize;
  std::vector<abi::WaveItems> waves;
};

/// A launch that takes less is not worth calling other threads for.
inline constexpr std::chrono::microseconds kShortLaunch{6};

class ObservedLaunch;

/// One launch, as the workers that share it see it.
struct Dispatch {
  Dispatch(const Launch& request, const Host& device);

  /// Sets `threads` to at most so many, and fills `supply`.
  void shareAmong(unsigned mostThreads);
  /// Keeps the first fault, and stops the launch.
  void report(const WaveFault& first);
  [[nodiscard]] bool stopped() const { return stopping.load(std::memory_order_relaxed); }

  const Launch& launch;
  const Host& host;
  uint64_t codeBase = 0;
  Dim3 groupCounts{};
  uint64_t groupCount = 1;
  bool groupsAreWhole = true;  ///< None is cut short by the end of the grid.
  unsigned threads = 1;
  GroupSupply supply;
  bool takesTurns = false;  ///< Groups end in their order.
  std::vector<std::byte> kernargs;
  /// May change to compiled code between any two groups.
  const std::atomic<const Executable*>* executable = nullptr;
  /// Told now and then how many seconds a worker has spent in the interpreter, or in another stand-in.
  std::function<void(double)> onInterpreted;
  /// The function at this address of the code object, for Service::Call, or null if none starts there. Throws Error.
  std::function<const Executable*(uint64_t)> functionAt;
  ObservedLaunch* observed = nullptr;  ///< Null unless a tool watches.

  std::atomic<bool> stopping = false;
  std::mutex mutex;
  std::optional<WaveFault> fault;
  std::string failure;                         ///< The host's, such as a lack of memory.
  alignas(64) std::atomic<uint64_t> turn = 0;  ///< The first group that has not ended, if they take turns.
  std::atomic<uint64_t> gridArrivals = 0;
  std::atomic<uint64_t> gridGeneration = 0;
  std::atomic<uint64_t> interpretedGroups = 0;
  std::atomic<uint64_t> compiledGroups = 0;
  std::atomic<uint64_t> busyNanoseconds = 0;  ///< Of all threads together.
};

}  // namespace gfxrun::engine
