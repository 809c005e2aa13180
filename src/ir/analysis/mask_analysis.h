#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/core/function.h"

namespace gfxrun::ir {

/// Boolean formulas over numbered atoms, as reduced ordered decision diagrams with later atoms on top. Equal formulas
/// have equal ids.
class DecisionDiagrams {
 public:
  using Id = uint32_t;
  static constexpr Id kFalse = 0;
  static constexpr Id kTrue = 1;
  static constexpr Id kTooLarge = ~0U;  ///< The result of an operation that outgrew its budget, or of one on such.

  Id newAtom() { return node(++atoms_, kFalse, kTrue); }
  [[nodiscard]] uint32_t atomCount() const { return atoms_; }

  Id choose(Id condition, Id ifTrue, Id ifFalse);
  Id both(Id a, Id b) { return choose(a, b, kFalse); }
  Id either(Id a, Id b) { return choose(a, kTrue, b); }
  Id without(Id a, Id b) { return choose(b, kFalse, a); }
  bool implies(Id a, Id b) { return a == b || without(a, b) == kFalse; }
  /// The weakest consequence of `a` that mentions only the first `atoms` atoms.
  Id forgetAfter(Id a, uint32_t atoms);

 private:
  struct Node {
    uint32_t atom;
    Id ifFalse;
    Id ifTrue;
    bool operator==(const Node&) const = default;
  };
  struct NodeHash {
    size_t operator()(const Node& n) const { return (n.atom * 0x9e3779b1ULL + n.ifFalse) * 0x85ebca6bULL + n.ifTrue; }
  };

  Id node(uint32_t atom, Id ifFalse, Id ifTrue);
  Id chooseWithinBudget(Id condition, Id ifTrue, Id ifFalse);

  uint32_t atoms_ = 0;
  unsigned budget_ = 0;
  std::vector<Node> nodes_{{0, kFalse, kFalse}, {0, kTrue, kTrue}};
  std::unordered_map<Node, Id, NodeHash> ids_;
  std::unordered_map<Node, Id, NodeHash> choices_;
  std::unordered_map<uint64_t, Id> forgotten_;
};

/// The mask, if the block ends by asking whether that has any lane. It goes to its first target if it has none.
std::optional<Value> maskTestedBy(const Function& function, BlockId block);

/// Each mask of a function as a formula that says, for any one lane, whether the lane is in it. Atoms stand for the
/// latest result of a comparison and for which way a block was entered, and are numbered in program order.
class MaskAnalysis {
 public:
  using Id = DecisionDiagrams::Id;

  explicit MaskAnalysis(const Function& function);

  DecisionDiagrams diagrams;

  [[nodiscard]] Id of(Value mask) const { return sets_[indexOf(mask)]; }
  /// How many atoms exist where `value` is defined.
  [[nodiscard]] uint32_t atomsAt(Value value) const { return atomsAt_[indexOf(value)]; }
  /// Whether the mask is certain to have a lane whenever the block runs.
  bool hasLaneIn(BlockId block, Value mask);
  /// The lanes that matter on a block's incoming edge, if `lanes` matter at its start.
  Id acrossEdge(BlockId block, unsigned edge, Id lanes);

 private:
  /// What is assumed of a mask at the top of a loop, until its back edges refute it.
  /// LanesThatLeft: it holds those that entered the loop and are no longer active, as a compiler's exit mask does.
  enum class Guess : uint8_t { LanesThatLeft, AmongThoseThatEntered, Nothing };
  struct BlockFacts {
    uint32_t atomsBefore = 0;
    std::vector<Id> enteredBy;  ///< For each edge; false for a back edge.
    bool isLoop = false;
    Value exec = Value::None;  ///< EXEC's phi, at the top of a natural loop.
    Id entered = DecisionDiagrams::kTrue;
  };

  void describeAll();
  void describeEntry(BlockId block);
  Id onEntry(Value phi);
  Id describePhi(Value phi);
  Id describe(Value value);
  void record(Value value, Id set);
  bool weakenRefutedGuesses();
  Id acrossEntry(BlockId block, unsigned edge, Id lanes);
  [[nodiscard]] Id emptyOnEdge(BlockId from, BlockId to) const;

  const Function& function_;
  std::vector<Id> sets_;
  std::vector<uint32_t> atomsAt_;
  std::vector<Guess> guesses_;
  std::vector<BlockFacts> blocks_;
};

}  // namespace gfxrun::ir
