#pragma once

#include <llvm-c/Types.h>

#include "ir/function.h"
#include "ir/protocol.h"

namespace gfxrun::translator {

/// Whether a composite operation is better left to the host's own instruction.
bool hasHostInstruction(const ir::Inst& inst, ir::HostIsa isa);

/// Adds an ir::WaveEntry to the module. Per-lane values become vectors as wide as the wave.
void emitHostFunction(LLVMModuleRef module, const ir::Function& function, const ir::Request& request);

}  // namespace gfxrun::translator
