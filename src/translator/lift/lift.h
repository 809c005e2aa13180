#pragma once

#include "binary/code_object.h"
#include "ir/core/function.h"

namespace gfxrun::translator {

class WaveRegisters;
struct Instruction;

/// For instrumenting that must read registers, which the IR no longer knows.
class LiftWatcher {
 public:
  virtual ~LiftWatcher() = default;
  virtual void beforeInstruction(WaveRegisters& wave, uint32_t pc, const Instruction& instruction) = 0;
};

struct LiftOptions {
  /// Emits Service::Acquire and Service::Release. They hinder optimisation, so only checks ask for them.
  bool marksFences = false;
  LiftWatcher* watcher = nullptr;
  uint32_t function = 0;  ///< If not zero, the address of a function that the kernel calls apart, to lift instead.
  size_t longestCopied = SIZE_MAX;  ///< As for Program.
};

/// Where its waves start.
uint32_t firstPcOf(const binary::Kernel& kernel);

/// A kernel and all that it calls, as unoptimised wave IR. An instruction with no meaning becomes a trap.
ir::Function lift(const binary::CodeObject& object, const binary::Kernel& kernel, LiftOptions options = {});

}  // namespace gfxrun::translator
