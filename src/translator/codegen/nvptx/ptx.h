#pragma once

#include "ir/function.h"
#include "ir/ptx_protocol.h"

namespace gfxrun::translator::nvptx {

/// Takes a function as it was lifted. Throws Error.
ir::PtxKernel compile(ir::Function function, ir::PtxOptions options, bool optimize);

}  // namespace gfxrun::translator::nvptx
