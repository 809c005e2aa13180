#pragma once

#include <string>

#include "abi/protocol.h"
#include "translator/codegen/cpu/pieces.h"

namespace gfxrun::translator {

/// A function that went through the pipeline, as abi::RequestKind::HostCode, or as abi::RequestKind::LlvmText.
/// `pieces` is null to compile it whole.
std::string compileForHost(const ir::Function& function, const abi::Request& request, const Pieces* pieces);

}  // namespace gfxrun::translator
