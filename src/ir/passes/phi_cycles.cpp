// Where calls share a callee, the graph has cycles with several entries. A constant that only travels round them, such
// as the descriptor of scratch, hides behind phis of phis, none of which is trivial alone.

#include <utility>

#include "ir/passes/passes.h"
#include "ir/passes/replacements.h"

namespace gfxrun::ir {

void foldPhiCycles(Function& function) {
  // For each phi, None until a value reaches it, then that leaf, and the phi itself once it can have another.
  std::vector<Value> only(function.insts.size(), Value::None);
  const auto meet = [&](Value phi) {
    Value& known = only[indexOf(phi)];
    const Value before = known;
    for (const Value operand : function.operands(phi)) {
      const Value value = function[operand].op == Op::Phi ? only[indexOf(operand)] : operand;
      if (value == Value::None || value == known) continue;
      known = known == Value::None && isLeaf(function[value].op) ? value : phi;
    }
    return known != before;
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Block& block : function.blocks) {
      for (const Value phi : block.phis) changed |= meet(phi);
    }
  }

  Replacements replacements;
  for (const Block& block : function.blocks) {
    for (const Value phi : block.phis) {
      if (only[indexOf(phi)] != Value::None && only[indexOf(phi)] != phi) replacements.add(phi, only[indexOf(phi)]);
    }
  }
  replacements.applyTo(function);
}

}  // namespace gfxrun::ir
