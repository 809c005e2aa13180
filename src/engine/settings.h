#pragma once

#include <cstdint>

#include "abi/protocol.h"

namespace gfxrun::engine {

enum class EngineKind : uint8_t { Auto, Interpret, Jit, Cuda };

/// What the environment and the host decide.
struct Settings {
  /// Throws Error if a variable has a value that means nothing.
  Settings();

  EngineKind kind;
  unsigned threads;
  abi::HostIsa isa;
  ir::PassSet leftOut;
  uint32_t pieceSize;  ///< See abi::Request.
};

}  // namespace gfxrun::engine
