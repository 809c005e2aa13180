#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "engine/memory_map.h"
#include "gpus/target.h"
#include "ir/core/attributes.h"

namespace gfxrun::engine {

using ir::kPrivateAperture;
using ir::kSharedAperture;

/// The rate of the GPUs' real-time counter, which counts CLOCK_MONOTONIC.
inline constexpr uint64_t kRealTimeHertz = 100'000'000;

/// A code object that the loader has placed in memory, and what the engine has learnt of its kernels.
class Module {
 public:
  virtual ~Module() = default;
};

struct Launch {
  Module* module = nullptr;
  uint64_t descriptorAddress = 0;             ///< The packet's kernel object, inside the module's loaded image.
  std::array<uint32_t, 3> gridSize{1, 1, 1};  ///< In work-items; the last group of a dimension may be partial.
  std::array<uint32_t, 3> groupSize{1, 1, 1};
  uint32_t ldsSize = 0;
  uint32_t scratchSize = 0;  ///< Per work-item.
  uint64_t kernargAddress = 0;
  uint64_t packetAddress = 0;
  uint64_t queueAddress = 0;  ///< The amd_queue_t.
  uint64_t dispatchId = 0;
  unsigned device = 0;
  unsigned computeUnits = 1;
  /// The chip underneath, whatever HSA_OVERRIDE_GFX_VERSION makes it claim.
  const gpus::Target* chip = nullptr;
  bool cooperative = false;        ///< All groups must be resident at once.
  bool hostMemoryVisible = false;  ///< XNACK is on: kernels may touch any mapped page of the process.
};

enum class FaultKind : uint8_t { Memory, Trap, UnsupportedInstruction, WrongIsa, Internal };

/// Why a launch ended early.
struct Fault {
  FaultKind kind = FaultKind::Internal;
  std::string message;  ///< Ready to print: the kernel, the instruction, the address and what to try.
  uint64_t address = 0;
};

/// What the engine needs from the device above it.
struct Host {
  const MemoryMap* memory = nullptr;
  /// A kernel sent an interrupt: it has changed a signal in memory, and waiters should look again.
  std::function<void()> interrupt;
};

/// One queue's launches on a real card, which runs them in order while the queue reads on.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Calls its argument with each launch that waits in the queue behind this one.
  using Later = std::function<void(const std::function<void(const Launch&)>&)>;

  /// The launch's packet and arguments must stay as they are until the stream is idle.
  virtual std::optional<Fault> start(const Launch& launch, const Later& later) = 0;
  /// Notices launches that have ended. Never waits.
  virtual std::optional<Fault> poll() = 0;
  [[nodiscard]] virtual bool isIdle() const = 0;
  /// Whether a launch may be started behind a running one.
  [[nodiscard]] virtual bool takesMore() const = 0;
};

class Engine {
 public:
  virtual ~Engine() = default;

  /// Copies what it needs of `elf`. `loadAddress` is where the object's virtual address 0 lies.
  virtual std::shared_ptr<Module> loadModule(std::span<const std::byte> elf, uint64_t loadAddress) = 0;

  /// Runs a launch to its end. Each queue calls this from its own thread, and their launches make progress
  /// side by side.
  virtual std::optional<Fault> run(const Launch& launch) = 0;

  /// Both are null for an engine that runs on the host.
  virtual std::unique_ptr<Stream> openStream() { return nullptr; }
  virtual CardMemory* cardMemory() { return nullptr; }
};

/// The engine that GFXRUN_ENGINE names. Throws Error if it cannot start.
std::unique_ptr<Engine> makeEngine(Host host);

}  // namespace gfxrun::engine
