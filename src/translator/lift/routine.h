#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "binary/code_object.h"
#include "translator/decode/decoder.h"

namespace gfxrun::translator {

enum class Flow : uint8_t {
  Next,          ///< Goes on to `end`.
  Stop,          ///< Ends the wave, or traps.
  Jump,          ///< To the one target.
  Branch,        ///< To the one target, or on to `end`.
  ComputedJump,  ///< To one of the targets.
  Return,        ///< To after a call of this routine, or to one of the targets.
  Call,          ///< Of one of the targets, which returns to `end`.
};

struct CodeBlock {
  uint32_t begin = 0;
  uint32_t end = 0;
  std::vector<const Instruction*> instructions;
  Flow flow = Flow::Next;
  std::vector<uint32_t> targets;
};

/// The code that can be reached from an entry point without following calls.
struct Routine {
  std::map<uint32_t, CodeBlock> blocks;
  size_t instructionCount = 0;
};

/// The targets of computed jumps and calls are only candidates: the lifted code compares them with the real address.
Routine findRoutine(const binary::CodeObject& object, Decoder& decoder, uint32_t entry);

}  // namespace gfxrun::translator
