#pragma once

#include <memory>

#include "engine/cpu/dispatch.h"
#include "ir/protocol.h"

namespace gfxrun::engine {

/// Turns a compact function of simple operations into steps over a frame of values.
std::unique_ptr<Executable> makeInterpreted(const ir::Function& function, ir::HostIsa isa);

}  // namespace gfxrun::engine
