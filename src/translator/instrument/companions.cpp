#include "translator/instrument/companions.h"

#include <utility>

#include "ir/passes/passes.h"

namespace gfxrun::translator {

ir::Expr CompanionWalk::companionOf(ir::Expr e) {
  const ir::Value known = indexOf(e.value()) < companions_.size() ? companions_[indexOf(e.value())] : ir::Value::None;
  return known == ir::Value::None ? e.literal(type_, 0) : e.with(known);
}

void CompanionWalk::run() {
  std::vector<ir::Value> phis;
  for (ir::BlockId id = 0; id < function_.blocks.size(); ++id) {
    for (const ir::Value phi : std::vector(function_.blocks[id].phis)) {
      if (!needsCompanion(phi)) continue;
      phis.push_back(phi);
      companions_[indexOf(phi)] = function_.createPhi(id, type_, perLane_);
    }
    builder_.setBlock(id);
    for (const ir::Value value : std::exchange(function_.blocks[id].body, {})) {
      builder_.setPc(function_[value].pc);
      visit({builder_, value});
    }
    builder_.setPc(function_.blocks[id].end.pc);
    visitEnd(function_.blocks[id].end);
  }
  for (const ir::Value phi : phis) {
    for (unsigned edge = 0; edge < function_[phi].operandCount; ++edge) {
      const ir::Value incoming = companionOf({builder_, function_.operand(phi, edge)}).value();
      function_.operands(companions_[indexOf(phi)])[edge] = incoming;
    }
  }
  simplify(function_);
}

}  // namespace gfxrun::translator
