#include <algorithm>
#include <unordered_map>

#include "ir/analysis/demanded_lanes.h"
#include "ir/passes/passes.h"
#include "ir/passes/replacements.h"

namespace gfxrun::ir {
void simplifyMasks(Function& function) {
  using Id = DecisionDiagrams::Id;
  const MaskAnalysis masks(function);
  std::unordered_map<Id, std::vector<Value>> earlier{{DecisionDiagrams::kFalse, {function.constant(Type::B1, 0)}},
                                                     {DecisionDiagrams::kTrue, {function.constant(Type::B1, 1)}}};
  Replacements replacements;
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    for (const auto* list : {&function.blocks[id].phis, &function.blocks[id].body}) {
      for (const Value value : *list) {
        if (function[value].type != Type::B1) continue;
        std::vector<Value>& equals = earlier[masks.of(value)];
        const auto found = std::ranges::find_if(equals, [&](Value other) {
          return function.dominates(function[other].block, id) && (function[value].perLane || !function[other].perLane);
        });
        if (found == equals.end()) {
          equals.push_back(value);
        } else {
          if (function[value].op == Op::Phi && function[*found].op == Op::Phi)
            function[*found].imm |= function[value].imm;
          replacements.add(value, *found);
        }
      }
    }
  }
  replacements.applyTo(function);
}

void dropInactiveLanes(Function& function) { DemandedLanes(function).bypassMerges(); }

}  // namespace gfxrun::ir
