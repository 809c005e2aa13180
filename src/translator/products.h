#pragma once

#include <string>

#include "binary/code_object.h"
#include "ir/function.h"
#include "ir/protocol.h"

namespace gfxrun::translator {

/// The kernel that a request names: lifted, specialised and optimised, with its composite operations still whole.
ir::Function prepare(const binary::CodeObject& object, const ir::Request& request);

/// The bytes that a request asks for. Throws Error.
std::string make(const binary::CodeObject& object, const ir::Request& request);

}  // namespace gfxrun::translator
