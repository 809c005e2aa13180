// A card's waves leave a barrier together and then keep roughly abreast. Shipped code leans on that: rocSOLVER and
// rocPRIM overwrite LDS with no barrier since other waves' reads. Those are races, but a card seldom loses them, while
// waves that run one after another would lose them every time. So where a wave turns from reading LDS to writing it, it
// first lets the others catch up.

#include <algorithm>
#include <set>
#include <tuple>

#include "ir/passes/passes.h"

namespace gfxrun::ir {
namespace {

/// Waves drift apart after a barrier, so later turns would fail on a card too. Tuned matrix products have dozens.
constexpr unsigned kMostAfterBarrier = 2;

/// The loads since the waves were last abreast. An access's `leader` is its mask if all its lanes name one place, and
/// None otherwise: a run of such accesses under one mask is one work-item's own business.
class Loads {
 public:
  void add(Value leader) {
    leader_ = !any_ || leader_ == leader ? leader : Value::None;
    any_ = true;
  }
  void add(const Loads& others) {
    if (others.any_) add(others.leader_);
  }
  [[nodiscard]] bool mayBeOthersThan(Value leader) const {
    return any_ && (leader == Value::None || leader != leader_);
  }

 private:
  bool any_ = false;
  Value leader_ = Value::None;
};

struct SinceBarrier {
  Loads loads;
  unsigned catchUps = 0;
};

class Planner {
 public:
  explicit Planner(const Function& function) : function_(function), atEnd_(function.blocks.size()) {}

  /// The stores that need a catch-up before them.
  std::set<Value> plan() {
    // The second round sees what comes over back edges.
    for (unsigned round = 0; round < 2; ++round) {
      for (BlockId id = 0; id < function_.blocks.size(); ++id) atEnd_[id] = walk(function_.blocks[id]);
    }
    return planned_;
  }

 private:
  using Place = std::tuple<Value, Value, int32_t>;

  [[nodiscard]] bool isLds(Value value, Op op) const {
    return function_[value].op == op && function_.access(value).space == Space::Lds;
  }
  [[nodiscard]] Place placeOf(Value access) const {
    return {function_.operand(access, kMask), function_.operand(access, kAddress), function_.access(access).offset};
  }
  [[nodiscard]] Value leaderOf(Value access) const {
    return function_[function_.operand(access, kAddress)].perLane ? Value::None : function_.operand(access, kMask);
  }

  [[nodiscard]] SinceBarrier atStart(const Block& block) const {
    std::optional<SinceBarrier> merged;
    for (const BlockId from : block.predecessors) {
      const std::optional<SinceBarrier>& before = atEnd_[from];
      if (!before) continue;
      if (!merged) merged = before;
      merged->loads.add(before->loads);
      merged->catchUps = std::min(merged->catchUps, before->catchUps);
    }
    return merged.value_or(SinceBarrier{});
  }

  SinceBarrier walk(const Block& block) {
    // What lanes read only to update it is their own.
    std::set<Place> updated;
    for (const Value value : block.body) {
      if (isLds(value, Op::Store)) updated.insert(placeOf(value));
    }
    SinceBarrier state = atStart(block);
    for (const Value value : block.body) {
      if (isBarrier(function_[value])) state = {};
      if (isLds(value, Op::Load) && !updated.contains(placeOf(value))) state.loads.add(leaderOf(value));
      if (!isLds(value, Op::Store)) continue;
      if (state.catchUps < kMostAfterBarrier && state.loads.mayBeOthersThan(leaderOf(value))) planned_.insert(value);
      if (planned_.contains(value)) state = {.catchUps = state.catchUps + 1};
    }
    return state;
  }

  const Function& function_;
  std::vector<std::optional<SinceBarrier>> atEnd_;
  std::set<Value> planned_;
};

}  // namespace

void placeCatchUps(Function& function) {
  const auto hasBarrier = [&](const Block& block) {
    return std::ranges::any_of(block.body, [&](Value value) { return isBarrier(function[value]); });
  };
  if (std::ranges::none_of(function.blocks, hasBarrier)) return;
  for (const Value store : Planner(function).plan()) insertService(function, store, Service::CatchUp);
}

}  // namespace gfxrun::ir
