#pragma once

#include "ir/core/function.h"

namespace gfxrun::translator::nvptx {

/// Moves each matrix product up to where its operands are ready. A GEMM that is tuned for AMD's large register file
/// loads all its factors well ahead, and an NVIDIA thread would have to spill them.
void multiplyEarly(ir::Function& function);

}  // namespace gfxrun::translator::nvptx
