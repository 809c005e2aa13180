#pragma once

#include <string>

#include "ir/function.h"
#include "ir/protocol.h"

namespace gfxrun::translator {

/// An optimised function as ir::Product::HostCode, or as ir::Product::LlvmText.
std::string compileForHost(ir::Function function, const ir::Request& request);

}  // namespace gfxrun::translator
