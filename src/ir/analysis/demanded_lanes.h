#pragma once

#include <vector>

#include "ir/analysis/mask_analysis.h"

namespace gfxrun::ir {

/// For each value, the lanes that someone looks at. A value may be anything in the others.
class DemandedLanes {
 public:
  explicit DemandedLanes(Function& function);

  /// Lets each use skip the Selects that only keep lanes which it does not look at.
  void bypassMerges();
  /// Whether a lane that is not in `mask` may be looked at in what the phi takes from this edge.
  bool mayLookOutside(Value mask, Value phi, unsigned edge);
  /// What `value`, a mask too, is known to be in the lanes that are not in `mask`.
  std::optional<bool> outside(Value mask, Value value);

 private:
  using Id = DecisionDiagrams::Id;

  [[nodiscard]] bool isByExec(Value value) const;
  /// Returns whether the demand grew on a value that this sweep has passed.
  bool add(Value value, Id lanes);
  Id demandOn(Value user, unsigned operand);
  Id demandInLogic(Value user, unsigned operand);
  Id demandOnEdge(Value phi, unsigned edge);
  /// Users come before what they use, but for back edges.
  template <typename Visit>
  void forEachUse(Visit visit);

  Function& function_;
  MaskAnalysis masks_;
  std::vector<Id> demands_;
  bool onBackEdge_ = false;
};

}  // namespace gfxrun::ir
