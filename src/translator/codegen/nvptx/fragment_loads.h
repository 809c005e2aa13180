#pragma once

// Tensor cores want a factor's words in other threads than AMD's lanes hold them, and a shuffle moves one word at a
// time. But most factors come straight from LDS, where each thread can as well fetch the word that it will need.

#include <map>

#include "ir/core/function.h"
#include "translator/codegen/nvptx/tensor_cores.h"

namespace gfxrun::translator::nvptx::fragments {

/// By matrix product: which of its factors are fragments already. Those products no longer have the IR's meaning.
using Factors = std::map<ir::Value, tensor_cores::AreFragments>;

Factors loadFromLds(ir::Function& function);

}  // namespace gfxrun::translator::nvptx::fragments
