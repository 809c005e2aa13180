#pragma once

#include "translator/codegen/lanes/analysis.h"
#include "translator/codegen/lanes/target.h"

namespace gfxrun::translator::lanes {

/// Emits what one thread does for its lanes of a wave, from where the builder stands to the function's end. Branches
/// stay uniform and masks stay values, so a bundle never diverges by more than one guarded access.
void lower(const ir::Function& function, const Alignments& alignments, bool checksLdsLoads, Target& target,
           llvm::IRBuilder<>& builder);

}  // namespace gfxrun::translator::lanes
