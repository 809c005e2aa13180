#pragma once

#include "abi/ptx_protocol.h"
#include "ir/core/function.h"

namespace gfxrun::translator::nvptx {

/// Whether PTX has an instruction for a composite operation.
bool isNative(const ir::Inst& inst);

/// Takes a function that went through the pipeline. Throws Error.
abi::PtxKernel compile(ir::Function function, abi::PtxOptions options);

}  // namespace gfxrun::translator::nvptx
