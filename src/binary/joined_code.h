#pragma once

#include <span>
#include <vector>

#include "binary/code_object.h"

namespace gfxrun::binary {

struct PlacedObject {
  const CodeObject* object;
  uint64_t offset;  ///< Where its address 0 lies in the joined object.
};

/// A code object with the segments and device functions of all these, and the kernels of the first, so that a call
/// from one into another can be translated. It has no relocations and no debug information.
std::vector<std::byte> joinCodeObjects(std::span<const PlacedObject> parts);

}  // namespace gfxrun::binary
