#pragma once

#include <cstdint>
#include <string>

#include "binary/code_object.h"

namespace gfxrun::translator {

/// A `function\tfile\tline` line for each inlined frame at `pc`, innermost first. Empty without debug information.
std::string sourceFrames(const binary::CodeObject& object, uint64_t pc);

}  // namespace gfxrun::translator
