#include "ir/analysis/lane_offsets.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace gfxrun::ir {
namespace {

/// Lanes that differ by a little seldom straddle a multiple of a power of two this large.
constexpr unsigned kFewestBitsToAssume = 15;

int64_t wrapped(uint64_t bits, unsigned width) { return static_cast<int64_t>(bits << (64 - width)) >> (64 - width); }
uint64_t lowBits(unsigned count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

/// Works out one value's fact from those of its operands.
class Derivation {
 public:
  Derivation(const Function& function, const LaneOffsetAnalysis& facts, Value value)
      : function_(function),
        facts_(facts),
        value_(value),
        inst_(function[value]),
        lanes_(function.waveSize()),
        width_(bitWidth(inst_.type)) {}

  LaneOffsets derive(const LaneOffsets* before) {
    if (function_.isConstantInEachLane(value_)) {
      setConstants([&](unsigned lane) { return function_.constantInLane(value_, lane); });
      fact_.alignment = width_;
    } else if (inst_.op == Op::Phi) {
      mergeAll(function_.operands(value_), before);
    } else if (!isEvaluable(inst_.op)) {
      if (inst_.perLane) split([](unsigned lane) { return lane; });
      fact_.alignment = std::countr_zero(inst_.maybeSetBits);
    } else if (!deriveLinear()) {
      for (const Value operand : function_.operands(value_)) splitByValue(*facts_.of(operand));
      fact_.alignment = std::countr_zero(inst_.maybeSetBits);
      if (inst_.op == Op::Mul) fact_.alignment = std::max(fact_.alignment, zerosOf(operand(0)) + zerosOf(operand(1)));
    }
    fact_.alignment = std::min(fact_.alignment, width_);
    fact_.conditional |= fact_.assumes.has_value();
    return fact_;
  }

 private:
  [[nodiscard]] const LaneOffsets& operand(unsigned index) const {
    return *facts_.of(function_.operand(value_, index));
  }
  [[nodiscard]] uint64_t maybeSetBitsOf(unsigned index) const {
    return function_[function_.operand(value_, index)].maybeSetBits;
  }

  [[nodiscard]] unsigned zerosOf(const LaneOffsets& fact) const {
    unsigned zeros = fact.alignment;
    for (unsigned lane = 0; lane < lanes_; ++lane)
      zeros = std::min<unsigned>(zeros, std::countr_zero<uint64_t>(fact.constant[lane]));
    return zeros;
  }

  template <typename Of>
  void setConstants(Of of) {
    for (unsigned lane = 0; lane < lanes_; ++lane) fact_.constant[lane] = wrapped(of(lane), width_);
  }

  /// Lanes stay in one class only if their keys are equal.
  template <typename Key>
  void split(Key key) {
    const auto old = fact_.leader;
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      unsigned first = old[lane];
      while (first != lane && (old[first] != old[lane] || key(first) != key(lane))) ++first;
      fact_.leader[lane] = first;
    }
  }
  void splitByClass(const LaneOffsets& other) {
    split([&](unsigned lane) { return other.leader[lane]; });
    fact_.conditional |= other.conditional;
  }
  void splitByValue(const LaneOffsets& other) {
    splitByClass(other);
    split([&](unsigned lane) { return other.constant[lane]; });
  }

  /// The value is one of `choices`, the same one in all the lanes of a class. Those not yet known are hoped to fit.
  void mergeAll(std::span<const Value> choices, const LaneOffsets* before) {
    bool isFirst = true;
    const auto merge = [&](const LaneOffsets* choice) {
      if (choice == nullptr) return;
      if (std::exchange(isFirst, false)) {
        fact_.constant = choice->constant;
        fact_.alignment = choice->alignment;
      }
      const auto gap = [&](unsigned lane) {
        return wrapped(static_cast<uint64_t>(choice->constant[lane]) - fact_.constant[lane], width_);
      };
      splitByClass(*choice);
      split(gap);
      fact_.alignment = std::min(fact_.alignment, choice->alignment);
      for (unsigned lane = 0; lane < lanes_; ++lane)
        fact_.alignment = std::min<unsigned>(fact_.alignment, std::countr_zero<uint64_t>(gap(lane)));
    };
    merge(before);
    for (const Value choice : choices) merge(facts_.of(choice));
  }

  /// The widest distance between two lanes of one class of operand 0.
  [[nodiscard]] uint64_t spread() const {
    uint64_t widest = 0;
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      const int64_t distance = facts_.distance(function_.operand(value_, 0), lane);
      widest = std::max<uint64_t>(widest, distance < 0 ? ~distance + uint64_t{1} : distance);
    }
    return widest > ~uint64_t{0} / 2 ? widest : 2 * widest;
  }
  [[nodiscard]] bool isWorthAssuming(unsigned bits) const {
    return bits >= kFewestBitsToAssume && spread() >> (bits - 5) == 0;
  }

  /// Operations that cut off or extend operand 0 keep its distances only if no class straddles a multiple of 2^bits.
  /// That is certain if the constants differ only below the base's alignment, or if the value is small. If it is merely
  /// likely, it is assumed, and tested at run time. Returns false if it is neither.
  bool requireNoWrap(unsigned bits, bool isSigned) {
    const LaneOffsets& a = operand(0);
    bool withinBlocks = true;
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      withinBlocks &=
          ((a.constant[lane] ^ a.constant[a.leader[lane]]) & ~lowBits(std::min(a.alignment, bits - 1))) == 0;
    }
    if (withinBlocks || (maybeSetBitsOf(0) | spread()) >> (bits - 1) == 0) return true;
    if (!isWorthAssuming(bits)) return false;
    fact_.assumes = {bits, isSigned};
    return true;
  }

  /// The constant of a lane, written so that it is a plain distance from that of the class's first lane.
  [[nodiscard]] int64_t unwrapped(unsigned lane) const {
    const LaneOffsets& a = operand(0);
    return static_cast<int64_t>(static_cast<uint64_t>(a.constant[a.leader[lane]]) +
                                facts_.distance(function_.operand(value_, 0), lane));
  }

  /// And, Or or Xor with the constant `bits`. A value is base + constant, and the base's low bits are zero. So in those
  /// low bits the value is its constant, and the operation can be done on the constants at once. What happens above
  /// them decides what is left of the base.
  template <typename Combine>
  void bitwise(uint64_t bits, Combine combine) {
    const LaneOffsets& a = operand(0);
    const uint64_t low = lowBits(a.alignment);
    const uint64_t high = lowBits(width_) & ~low;
    const bool isAnd = inst_.op == Op::And;
    const auto lowPart = [&](unsigned lane) { return combine(a.constant[lane], bits) & low; };
    fact_.alignment = a.alignment;
    fact_.conditional = a.conditional;

    // The high bits are all cleared, so the result is a constant in each lane.
    if (isAnd && (bits & high) == 0) {
      fact_.alignment = width_;
      return setConstants(lowPart);
    }
    splitByClass(a);
    // The high bits are all kept, so the lanes keep their distances there. Cutting off only the top, as `& 0xffff`
    // does, is as good, unless a class straddles a multiple of 0x10000.
    const unsigned top = std::bit_width(bits);
    const bool keepsHigh = (bits & high) == (isAnd ? high : 0);
    const bool cutsTop = isAnd && (bits & high) == (lowBits(top) & high);
    if (keepsHigh || (cutsTop && isWorthAssuming(top) && requireNoWrap(top, false)))
      return setConstants([&](unsigned lane) { return (unwrapped(lane) & ~low) | lowPart(lane); });

    // Otherwise the high bits become a new unknown base, which is the same in lanes where they were the same before.
    split([&](unsigned lane) { return a.constant[lane] & high; });
    if (isAnd) fact_.alignment = std::countr_zero(bits & high);
    setConstants(lowPart);
  }

  /// If only zeros of the base are shifted out, base and constant shift separately. If not, the result is the same in
  /// lanes that differed only below the base's alignment, or in all of a class if the shift is long and none wraps.
  bool shiftRight(unsigned count, bool isSigned) {
    const LaneOffsets& a = operand(0);
    const unsigned sourceWidth = bitWidth(function_[function_.operand(value_, 0)].type);
    if (a.alignment >= count) {
      if (!requireNoWrap(sourceWidth, isSigned)) return false;
      setConstants([&](unsigned lane) { return unwrapped(lane) >> count; });
      fact_.alignment = a.alignment - count;
    } else if (count < 24 || !requireNoWrap(count, false)) {
      split([&](unsigned lane) { return a.constant[lane] >> a.alignment; });
    }
    splitByClass(a);
    return true;
  }

  bool scale(uint64_t factor) {
    splitByClass(operand(0));
    setConstants([&](unsigned lane) { return operand(0).constant[lane] * factor; });
    fact_.alignment = operand(0).alignment + std::countr_zero(factor);
    return true;
  }

  bool add(uint64_t factor) {
    splitByClass(operand(0));
    splitByClass(operand(1));
    setConstants([&](unsigned lane) {
      return (inst_.op == Op::Pack ? unwrapped(lane) : operand(0).constant[lane]) + operand(1).constant[lane] * factor;
    });
    fact_.alignment = std::min(operand(0).alignment, operand(1).alignment + std::countr_zero(factor));
    return true;
  }

  bool extend(bool isSigned) {
    if (!requireNoWrap(32, isSigned)) return false;
    scale(1);
    setConstants([&](unsigned lane) { return unwrapped(lane); });
    return true;
  }

  /// The operand that comes out unchanged in a lane that needs no special care.
  [[nodiscard]] const LaneOffsets* usualOperand() const {
    const std::span<const Value> operands = function_.operands(value_);
    const auto varies = [&](unsigned index) { return function_[operands[index]].perLane; };
    switch (inst_.op) {
      case Op::Select: return varies(0) ? &operand(varies(1) || inst_.imm == kByExec ? 1 : 2) : nullptr;
      case Op::MinS:
      case Op::MinU:
      case Op::MaxS:
      case Op::MaxU: return varies(1) ? nullptr : &operand(0);
      case Op::And: return varies(1) || function_.constantOf(operands[1]) ? nullptr : &operand(0);
      default: return nullptr;
    }
  }

  bool deriveLinear() {
    if (inst_.type == Type::B1) return false;
    if (const LaneOffsets* usual = facts_.mode == LaneOffsetAnalysis::Mode::Hopeful ? usualOperand() : nullptr) {
      fact_ = *usual;
      return true;
    }
    const auto amount = inst_.operandCount > 1 ? function_.constantOf(function_.operand(value_, 1)) : std::nullopt;
    switch (inst_.op) {
      case Op::Add: return add(1);
      case Op::Sub: return add(~uint64_t{0});
      case Op::Mul: return amount && scale(*amount);
      case Op::Shl: return amount && scale(uint64_t{1} << *amount % width_);
      case Op::Low: return scale(1);
      case Op::LShr:
      case Op::AShr: return amount && shiftRight(*amount % width_, inst_.op == Op::AShr);
      case Op::High: return shiftRight(32, false);
      case Op::ZeroExtend:
      case Op::SignExtend: return extend(inst_.op == Op::SignExtend);
      case Op::Pack: return requireNoWrap(32, false) && add(uint64_t{1} << 32);
      case Op::Not:
        scale(~uint64_t{0});
        setConstants([&](unsigned lane) { return ~operand(0).constant[lane]; });
        return true;
      case Op::Select:
        splitByValue(operand(0));
        mergeAll(function_.operands(value_).subspan(1), nullptr);
        return true;
      case Op::And:
      case Op::Or:
      case Op::Xor:
        if (inst_.op != Op::And && areDisjoint()) return add(1);
        if (amount)
          bitwise(*amount, [op = inst_.op](uint64_t a, uint64_t b) {
            return op == Op::And ? a & b : op == Op::Or ? a | b : a ^ b;
          });
        return amount.has_value();
      default: return false;
    }
  }

  /// Whether the two operands have no set bit in common, so that Or and Xor add them.
  [[nodiscard]] bool areDisjoint() const {
    const auto maybeSet = [&](unsigned index) {
      uint64_t bits = ~lowBits(operand(index).alignment);
      for (unsigned lane = 0; lane < lanes_; ++lane) bits |= operand(index).constant[lane];
      return bits & maybeSetBitsOf(index);
    };
    return !operand(0).conditional && !operand(1).conditional ? (maybeSet(0) & maybeSet(1)) == 0
                                                              : (maybeSetBitsOf(0) & maybeSetBitsOf(1)) == 0;
  }

  const Function& function_;
  const LaneOffsetAnalysis& facts_;
  Value value_;
  const Inst& inst_;
  unsigned lanes_;
  unsigned width_;
  LaneOffsets fact_;
};

}  // namespace

LaneOffsetAnalysis::LaneOffsetAnalysis(const Function& function, Mode how)
    : mode(how), function_(function), facts_(function.insts.size()) {
  std::vector<bool> wanted(function.insts.size());
  std::vector<Value> pending;
  for (const Block& block : function.blocks) {
    for (const Value value : block.body) {
      if (accessesMemory(function[value].op)) pending.push_back(function.operand(value, kAddress));
    }
  }
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (wanted[indexOf(value)]) continue;
    wanted[indexOf(value)] = true;
    const Op op = function[value].op;
    if (isLeaf(op)) update(value);
    if (op == Op::Phi || isEvaluable(op))
      pending.insert(pending.end(), function.operands(value).begin(), function.operands(value).end());
  }
  // A phi's fact only ever weakens, so this ends.
  for (bool changed = true; changed;) {
    changed = false;
    for (const Block& block : function.blocks) {
      for (const Value phi : block.phis) changed |= wanted[indexOf(phi)] && update(phi);
      for (const Value value : block.body) {
        if (wanted[indexOf(value)]) update(value);
      }
    }
  }
}

bool LaneOffsetAnalysis::update(Value value) {
  std::unique_ptr<LaneOffsets>& known = facts_[indexOf(value)];
  const LaneOffsets fact = Derivation(function_, *this, value).derive(known.get());
  if (!known) {
    known = std::make_unique<LaneOffsets>(fact);
    return true;
  }
  const LaneOffsets old = std::exchange(*known, fact);
  return old.leader != fact.leader || old.alignment != fact.alignment || old.conditional != fact.conditional;
}

int64_t LaneOffsetAnalysis::distance(Value value, unsigned lane) const {
  const LaneOffsets& fact = *of(value);
  return wrapped(static_cast<uint64_t>(fact.constant[lane]) - fact.constant[fact.leader[lane]],
                 bitWidth(function_[value].type));
}

std::optional<Shape> LaneOffsetAnalysis::shapeOf(Value access) const {
  constexpr unsigned kMostClasses = 8;
  const Value address = function_.operand(access, kAddress);
  const int64_t farthest = function_.access(access).space == Space::Lds ? Shape::kFarthestInLds : Shape::kFarthest;
  Shape shape{.leader = of(address)->leader};
  unsigned classes = 0;
  for (unsigned lane = 0; lane < function_.waveSize(); ++lane) {
    shape.distance[lane] = distance(address, lane);
    if (shape.distance[lane] >= farthest || shape.distance[lane] <= -farthest) return std::nullopt;
    classes += shape.leader[lane] == lane ? 1 : 0;
  }
  return classes <= kMostClasses ? std::optional(shape) : std::nullopt;
}

}  // namespace gfxrun::ir
