#pragma once

#include <string>

#include "abi/protocol.h"
#include "binary/code_object.h"
#include "ir/core/function.h"

namespace gfxrun::translator {

/// A code object's function whose pieces are being asked for, so that each need not lift it again.
struct FunctionInHand {
  abi::Request request;
  std::optional<ir::Function> function;
};

/// The bytes that a request asks for. Throws Error.
std::string make(const binary::CodeObject& object, const abi::Request& request, FunctionInHand& inHand);

/// Has LLVM pass the text of an error that it cannot go on from to `report`, before it ends the process.
void onFatalLlvmError(void (*report)(const char*));

}  // namespace gfxrun::translator
