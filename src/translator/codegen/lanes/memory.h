#pragma once

#include "translator/codegen/lanes/target.h"

namespace gfxrun::translator::lanes {

/// One lane's part of a Load, Store or Atomic.
struct LaneAccess {
  ir::Op op;
  ir::MemoryAccess what;
  Words operands;  ///< As ir::MemoryOperand lists them.
  unsigned slot;
  unsigned alignment;
  bool checksLdsLoads;
};

Words emitAccess(llvm::IRBuilder<>& builder, Target& target, const LaneAccess& access);

}  // namespace gfxrun::translator::lanes
