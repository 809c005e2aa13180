#pragma once

#include <cstdint>
#include <string>

#include "binary/code_object.h"

namespace gfxrun::translator {

/// A `function\tfile\tline` line for each inlined frame at `pc`, innermost first. Empty without debug information.
std::string sourceFrames(const binary::CodeObject& object, uint64_t pc);

/// The same for an address in one of the host's ELF files. Without debug information it gives the symbol, if any.
std::string hostFrames(const std::string& path, uint64_t address);

}  // namespace gfxrun::translator
