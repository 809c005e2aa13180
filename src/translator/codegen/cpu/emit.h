#pragma once

#include <llvm-c/Types.h>

#include "abi/protocol.h"
#include "ir/core/expr.h"
#include "translator/codegen/cpu/pieces.h"

namespace gfxrun::translator {

/// Whether a composite operation is better left to the host's own instruction.
bool hasHostInstruction(ir::Expr e, abi::HostIsa isa);

/// Adds an abi::WaveEntry to the module, or with `pieces` an abi::PieceEntry. Per-lane values become vectors as wide as
/// the wave.
void emitHostFunction(LLVMModuleRef module, const ir::Function& function, const abi::Request& request,
                      const Pieces* pieces);

}  // namespace gfxrun::translator
