#pragma once

#include "abi/ptx_protocol.h"
#include "ir/core/function.h"
#include "ir/core/matrix.h"

namespace gfxrun::translator::nvptx {

/// Whether PTX has an instruction for a composite operation.
bool isNative(const ir::Inst& inst);
/// Whether one round of the tensor cores' instructions goes through a product's whole depth. Chaining products further
/// would only keep more factors in registers.
bool takesInOneStep(const ir::MatrixProduct& product);

/// Takes a function that went through the pipeline. Throws Error.
abi::PtxKernel compile(ir::Function function, abi::PtxOptions options);

}  // namespace gfxrun::translator::nvptx
