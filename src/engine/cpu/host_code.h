#pragma once

#include <memory>
#include <string_view>

#include "engine/cpu/dispatch.h"

namespace gfxrun::engine {

/// Makes the translator's ir::Product::HostCode executable. Throws Error if the system forbids that.
std::unique_ptr<Executable> loadHostCode(std::string_view bytes, std::string_view kernelSymbol);

}  // namespace gfxrun::engine
