#pragma once

#include <memory>

#include "abi/ptx_protocol.h"
#include "translator/codegen/lanes/target.h"
#include "translator/codegen/nvptx/fragment_loads.h"

namespace gfxrun::translator::nvptx {

/// A warp that runs one wave. The builder stands at the start of an entry whose parameter begins with
/// abi::PtxParameters, and is left after the code that finds the wave's place in the grid.
std::unique_ptr<lanes::Target> makeWarp(const ir::Function& function, fragments::Factors factors,
                                        abi::PtxOptions options, llvm::IRBuilder<>& builder);

}  // namespace gfxrun::translator::nvptx
