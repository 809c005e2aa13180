#pragma once

#include "binary/bytes.h"

namespace gfxrun::binary {

/// Puts a file through every reader, and touches all that they return. False if one refused it with an Error.
bool readEverything(Bytes file);

}  // namespace gfxrun::binary
