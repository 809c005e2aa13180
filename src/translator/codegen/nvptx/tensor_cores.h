#pragma once

#include "translator/codegen/lanes/target.h"

namespace gfxrun::translator::nvptx::tensor_cores {

/// Not a product that they would round coarsely, nor one that is too small for them.
bool accept(const ir::MatrixProduct& product);
lanes::TilePlace placeOfSum(const ir::MatrixProduct& product, unsigned waveSize, unsigned row, unsigned column);
lanes::Words multiply(const ir::MatrixProduct& product, const lanes::WordsBySlot& factors,
                      std::span<llvm::Value* const> start, lanes::Exchange& exchange);

}  // namespace gfxrun::translator::nvptx::tensor_cores
