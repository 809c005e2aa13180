// Finds code that may take a wave of 64 lanes for one of 32. Only a run shows whether the upper lanes hold anything.

#include <algorithm>
#include <map>

#include "translator/instrument/instrument.h"

namespace gfxrun::translator {
namespace {

using namespace ir;
using observe::LaneLoss;
using observe::WatchKind;

class LostLanes {
 public:
  explicit LostLanes(Function& function) : function_(function), users_(function.insts.size()) {
    for (const Block& block : function.blocks) {
      for (const auto* list : {&block.phis, &block.body}) {
        for (const Value value : *list) {
          for (const Value operand : function.operands(value)) users_[indexOf(operand)].push_back(value);
        }
      }
    }
  }

  void run() {
    // rebuild() changes operands as it goes, so everything is found first.
    std::map<Value, std::pair<LaneLoss, Value>> watched;
    for (const Block& block : function_.blocks) {
      for (const Value value : block.body) {
        if (isCutBallot(value)) watched[value] = {LaneLoss::Ballot, value};
        if (makesShortMask(value)) watched[value] = {LaneLoss::Shift, value};
        if (const Value mask = foldedShortMask(value); mask != Value::None) watched[value] = {LaneLoss::Shift, mask};
        if (const Value first = firstSuspectShuffle(value); first != Value::None)
          watched[value] = {LaneLoss::Shuffle, first};
        if (const Value sum = storedHalfWaveReduction(value); sum != Value::None)
          watched[value] = {LaneLoss::Reduction, sum};
      }
    }
    if (watched.empty()) return;
    rebuild(function_, [&](Expr e) {
      if (const auto found = watched.find(e.value()); found != watched.end())
        watch(e, found->second.first, found->second.second);
      return Expr{};
    });
  }

 private:
  void watch(Expr e, LaneLoss how, Value other) {
    LaneValues isUpper{};
    std::fill(isUpper.begin() + 32, isUpper.end(), 1);
    const Expr upper = e.with(function_.laneConstant(Type::B1, isUpper));
    const observe::Watch what{WatchKind::LostLanes, 0, static_cast<uint8_t>(how)};
    const Expr zero = e.literal(Type::B32, 0);
    switch (how) {
      case LaneLoss::Ballot: emitWatch(what, e[0] & upper, {&zero, 1}); break;
      case LaneLoss::Shift:
        e.builder().setPc(function_[other].pc);
        emitWatch(what, e.value() == other ? upper & eq(e[1] >> 5, 1) : upper, {&zero, 1});
        break;
      case LaneLoss::Reduction: emitWatch(what, e[kMask], std::array{e.with(other)}); break;
      case LaneLoss::Shuffle: emitWatch(what, upper, std::array{e[0], e[1], zero.like(function_[other].pc)}); break;
    }
  }

  /// Whether a 32-bit shift of a constant, such as `1 << lane` or `(1 << lane) - 1`, picks bits from a ballot's low
  /// half.
  [[nodiscard]] bool makesShortMask(Value value) const {
    return opOf(value) == Op::Shl && function_[value].type == Type::B32 &&
           function_.constantOf(function_.operand(value, 0)) && function_[value].perLane && masksBallot(value, 2);
  }

  [[nodiscard]] bool masksBallot(Value mask, unsigned depth) const {
    return std::ranges::any_of(usersOf(mask), [&](Value user) {
      if (opOf(user) == Op::Not || opOf(user) == Op::Add) return depth != 0 && masksBallot(user, depth - 1);
      return picksFromLowBallot(user);
    });
  }

  [[nodiscard]] bool picksFromLowBallot(Value value) const {
    return opOf(value) == Op::And && std::ranges::any_of(function_.operands(value), [&](Value operand) {
             return opOf(operand) == Op::Low && opOf(function_.operand(operand, 0)) == Op::Ballot;
           });
  }

  /// The mask with which `value` picks from a ballot's low half, if it is such a shift by the lane's own number. That
  /// has become a constant, whose upper lanes repeat the lower ones.
  [[nodiscard]] Value foldedShortMask(Value value) const {
    if (!picksFromLowBallot(value)) return Value::None;
    for (const Value mask : function_.operands(value)) {
      if (opOf(mask) != Op::LaneConst || function_[mask].pc == 0) continue;
      const LaneValues& lanes = function_.laneConstants[function_[mask].imm];
      if (std::equal(lanes.begin(), lanes.begin() + 32, lanes.begin() + 32)) return mask;
    }
    return Value::None;
  }

  [[nodiscard]] bool isShuffle(Value value) const { return opOf(value) == Op::Permute || opOf(value) == Op::ReadLane; }

  /// If `value` shuffles something whose upper half no shuffle is known to read, the first shuffle of that.
  [[nodiscard]] Value firstSuspectShuffle(Value value) const {
    if (!isShuffle(value) || !function_[function_.operand(value, 0)].perLane) return Value::None;
    const Value source = withoutExec(function_.operand(value, 0));
    Value first = Value::None;
    bool isSuspect = true;
    for (std::vector pending{source}; !pending.empty() && isSuspect;) {
      const Value same = pending.back();
      pending.pop_back();
      for (const Value user : usersOf(same)) {
        if (user != withoutExec(user) && function_.operand(user, 1) == same) pending.push_back(user);
        if (!isShuffle(user) || function_.operand(user, 0) != same) continue;
        first = std::min(first, user);
        isSuspect &= mayIgnoreUpperHalf(function_.operand(user, 1));
      }
    }
    return isSuspect && !comesFrom(source, 4, [this](Value from) { return isLdsLoad(from); }) ? first : Value::None;
  }

  /// A broadcast from lane 31 is what code for 32 lanes takes a scan's total with. Other lanes say nothing.
  [[nodiscard]] bool mayIgnoreUpperHalf(Value lanes) const {
    if (!function_[lanes].perLane) return function_.constantOf(lanes) == 31;
    return !function_.isConstantInEachLane(lanes) ||
           function_.constantInLane(lanes, 32) == function_.constantInLane(lanes, 0);
  }

  [[nodiscard]] Op opOf(Value value) const { return function_[value].op; }
  [[nodiscard]] const std::vector<Value>& usersOf(Value value) const { return users_[indexOf(value)]; }

  /// Masks that only steer lanes have been folded away, so a Ballot that is left is used as a number.
  [[nodiscard]] bool isCutBallot(Value value) const {
    if (opOf(value) != Op::Ballot || usersOf(value).empty()) return false;
    // A pair of registers that holds a mask on one path may hold two numbers on another.
    const Value mask = function_.operand(value, 0);
    if (opOf(mask) == Op::Phi || opOf(mask) == Op::ToMask) return false;
    // And what a comparison has left in a register may stand for an undefined value where paths join.
    const bool steers =
        usersOf(mask).size() > 1 || (opOf(mask) == Op::And && usersOf(function_.operand(mask, 1)).size() > 1);
    const auto counts = [&](Value use) { return needsAllBits(use) && (!steers || opOf(use) != Op::Phi); };
    return std::ranges::all_of(usersOf(value), [&](Value user) {
      return opOf(user) == Op::Low && std::ranges::any_of(usersOf(user), counts);
    });
  }

  /// Code that picks some of the low lanes by a constant mask means to leave out the others.
  [[nodiscard]] bool needsAllBits(Value use) const {
    const bool picks = opOf(use) == Op::And || opOf(use) == Op::Shl;
    return !picks || !function_.constantOf(function_.operand(use, 1));
  }

  [[nodiscard]] Value withoutExec(Value value) const {
    while (opOf(value) == Op::Select && function_[value].imm == kByExec) value = function_.operand(value, 1);
    return value;
  }

  /// If `value` combines some x with a shuffle of x, gives x.
  [[nodiscard]] Value beforeRound(Value value) const {
    constexpr std::array kCombining{Op::Add,  Op::FAdd, Op::MinS, Op::MinU, Op::MaxS,
                                    Op::MaxU, Op::FMin, Op::FMax, Op::Or};
    if (std::ranges::count(kCombining, opOf(value)) == 0) return Value::None;
    for (const unsigned side : {0, 1}) {
      const Value own = withoutExec(function_.operand(value, side));
      if (shuffles(function_.operand(value, 1 - side), own, 4)) return own;
    }
    return Value::None;
  }

  [[nodiscard]] bool shuffles(Value value, Value own, unsigned depth) const {
    value = withoutExec(value);
    if (opOf(value) == Op::Permute) return withoutExec(function_.operand(value, 0)) == own;
    // Before a minimum or a maximum, compilers quieten a NaN by taking the value's maximum with itself.
    const bool quietens = opOf(value) == Op::FMax && function_.operand(value, 0) == function_.operand(value, 1);
    return depth != 0 && quietens && shuffles(function_.operand(value, 0), own, depth - 1);
  }

  [[nodiscard]] bool isLdsLoad(Value value) const {
    return opOf(value) == Op::Load && function_.access(value).space == Space::Lds;
  }

  template <typename Test>
  [[nodiscard]] bool comesFrom(Value value, unsigned depth, const Test& test) const {
    return test(value) ||
           (depth != 0 && !hasEffect(opOf(value)) && std::ranges::any_of(function_.operands(value), [&](Value operand) {
              return function_[operand].type != Type::B1 && comesFrom(operand, depth - 1, test);
            }));
  }

  /// The sum, if `store` stores one that five rounds of shuffles made and that nothing else uses.
  [[nodiscard]] Value storedHalfWaveReduction(Value store) const {
    constexpr unsigned kRoundsForHalfWave = 5;
    if (opOf(store) != Op::Store && opOf(store) != Op::Atomic) return Value::None;
    if (function_.access(store).bytes != 4 || function_.access(store).space >= Space::Scratch) return Value::None;
    const Value data = function_.operand(store, kData);
    const Value sum = withoutExec(data);
    if (usersOf(data).size() != 1 || usersOf(sum).size() != 1) return Value::None;
    Value input = sum;
    unsigned rounds = 0;
    for (Value before = beforeRound(input); before != Value::None; before = beforeRound(input)) {
      input = before;
      ++rounds;
    }
    // A sixth round may be disguised, as by a fused multiply-add. And the second stage of a group's reduction reads the
    // waves' sums from LDS, often the same in both halves.
    const auto excuses = [this](Value from) { return isShuffle(from) || isLdsLoad(from); };
    return rounds == kRoundsForHalfWave && !comesFrom(input, 5, excuses) ? sum : Value::None;
  }

  Function& function_;
  std::vector<std::vector<Value>> users_;
};

}  // namespace

void watchLostLanes(ir::Function& function) {
  if (function.waveSize() == 64) LostLanes(function).run();
}

}  // namespace gfxrun::translator
