#pragma once

#include "translator/codegen/lanes/target.h"

namespace gfxrun::translator::nvptx::tensor_cores {

/// Not a product that they would round coarsely, nor one that is too small for them.
bool accept(const ir::MatrixProduct& product);
lanes::TilePlace placeOfSum(const ir::MatrixProduct& product, unsigned waveSize, unsigned row, unsigned column);
/// A fragment is one word in each thread, as mma.sync takes its factors.
unsigned fragmentCount(const ir::MatrixProduct& product);
ir::MatrixSlot sourceOfFragment(const ir::MatrixProduct& product, unsigned waveSize, bool ofA, unsigned fragment,
                                unsigned thread);

/// Whether a factor's words are its fragments, counted through the slots first, instead of being in AMD's order.
struct AreFragments {
  bool a = false;
  bool b = false;
};

lanes::Words multiply(const ir::MatrixProduct& product, const lanes::WordsBySlot& factors, AreFragments areFragments,
                      std::span<llvm::Value* const> start, lanes::Exchange& exchange);

}  // namespace gfxrun::translator::nvptx::tensor_cores
