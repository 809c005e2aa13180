// Gives each access whose lanes fall into a few classes its Shape, and the scalars that go with it.

#include <algorithm>
#include <map>
#include <unordered_map>

#include "ir/analysis/lane_offsets.h"
#include "ir/passes/passes.h"

namespace gfxrun::ir {
namespace {

/// Computes single lanes of per-lane values with scalar operations, placed right after the originals.
class Scalarizer {
 public:
  explicit Scalarizer(Function& function) : function_(function), facts_(function) {}

  void annotate(Value access) {
    const Value address = function_.operand(access, kAddress);
    const std::optional<Shape> shape = facts_.shapeOf(access);
    if (!shape) return;

    std::vector<Value> operands(function_.operands(access).begin(), function_.operands(access).end());
    operands.push_back(holds(address));
    for (unsigned lane = 0; lane < function_.waveSize(); ++lane) {
      if (shape->leader[lane] == lane) operands.push_back(inLane(address, lane));
    }
    if (!facts_.of(address)->conditional && function_[address].perLane)
      operands[kAddress] = function_.leaf(Op::Undef, function_[address].type, kPerLaneUndef);
    function_.setOperands(access, operands);
    const auto known = std::ranges::find(function_.shapes, *shape);
    function_[access].shape = known - function_.shapes.begin();
    if (known == function_.shapes.end()) function_.shapes.push_back(*shape);
  }

  void finish() {
    for (BlockId id = 0; id < function_.blocks.size(); ++id) {
      Block& block = function_.blocks[id];
      std::vector<Value> body;
      const auto addFollowers = [&](Value value) {
        if (const auto found = followers_.find(value); found != followers_.end())
          body.insert(body.end(), found->second.begin(), found->second.end());
      };
      if (id == 0) addFollowers(Value::None);
      for (const Value value : block.body) {
        body.push_back(value);
        addFollowers(value);
      }
      block.body = std::move(body);
    }
  }

 private:
  Value after(Value original, Op op, Type type, std::span<const Value> operands) {
    const Inst source = function_[original];
    const Value made = function_.create(
        {.op = op, .type = type, .block = source.block, .pc = source.pc, .maybeSetBits = allOnes(type)}, operands);
    followers_[isLeaf(source.op) ? Value::None : original].push_back(made);
    return made;
  }
  Value after(Value original, Op op, Type type, std::initializer_list<Value> operands) {
    return after(original, op, type, std::span(operands.begin(), operands.size()));
  }

  template <typename Of>
  Value mirrorPhi(Value phi, Type type, Value& memo, Of of) {
    const Value mirror = memo = function_.createPhi(function_[phi].block, type, false);
    for (unsigned edge = 0; edge < function_[phi].operandCount; ++edge) {
      const Value incoming = of(function_.operand(phi, edge));
      function_.operands(mirror)[edge] = incoming;
    }
    return mirror;
  }

  Value inLane(Value value, unsigned lane) {
    const Inst inst = function_[value];
    if (!inst.perLane) return value;
    if (inst.op == Op::LaneConst) return function_.constant(inst.type, function_.constantInLane(value, lane));
    Value& memo = lanes_.try_emplace({value, lane}, Value::None).first->second;
    if (memo != Value::None) return memo;
    if (inst.op == Op::Phi)
      return mirrorPhi(value, inst.type, memo, [&](Value incoming) { return inLane(incoming, lane); });
    if (isEvaluable(inst.op)) {
      std::vector<Value> operands;
      operands.reserve(inst.operandCount);
      for (unsigned index = 0; index < inst.operandCount; ++index)
        operands.push_back(inLane(function_.operand(value, index), lane));
      return memo != Value::None ? memo : memo = after(value, inst.op, inst.type, operands);
    }
    const Value number = function_.constant(Type::B32, lane);
    const auto read = [&](Value word) { return after(value, Op::ReadLane, Type::B32, {word, number}); };
    const Value zero = function_.constant(Type::B32, 0);
    if (inst.type == Type::B32) return memo = read(value);
    if (inst.type == Type::B64) {
      const Value lowHalf = read(after(value, Op::Low, Type::B32, {value}));
      return memo = after(value, Op::Pack, Type::B64, {lowHalf, read(after(value, Op::High, Type::B32, {value}))});
    }
    const Value asWord = after(value, Op::Select, Type::B32, {value, function_.constant(Type::B32, 1), zero});
    return memo = after(value, Op::LtU, Type::B1, {zero, read(asWord)});
  }

  /// Whether each class of operand 0 lies within one aligned run of 2^bits values.
  Value staysInRange(Value value, LaneOffsets::NoWrap assumed, Value soFar) {
    const Value source = function_.operand(value, 0);
    const Type type = function_[source].type;
    const uint64_t largest = ~uint64_t{0} >> (64 - assumed.bits);
    std::map<unsigned, std::pair<int64_t, int64_t>> extents;
    for (unsigned lane = 0; lane < function_.waveSize(); ++lane) {
      auto& [lowest, highest] = extents[facts_.of(source)->leader[lane]];
      lowest = std::min(lowest, facts_.distance(source, lane));
      highest = std::max(highest, facts_.distance(source, lane));
    }
    for (const auto& [leader, extent] : extents) {
      if (extent.first == extent.second) continue;
      const Value bias = function_.constant(type, extent.first + (assumed.isSigned ? largest / 2 + 1 : 0));
      const Value first =
          after(value, Op::And, type,
                {after(value, Op::Add, type, {inLane(source, leader), bias}), function_.constant(type, largest)});
      const Value fits = after(value, Op::LtU, Type::B1,
                               {first, function_.constant(type, largest - (extent.second - extent.first) + 1)});
      soFar = after(value, Op::And, Type::B1, {soFar, fits});
    }
    return soFar;
  }

  Value holds(Value value) {
    const LaneOffsets& fact = *facts_.of(value);
    Value all = function_.constant(Type::B1, 1);
    if (!fact.conditional) return all;
    Value& memo = guards_.try_emplace(value, Value::None).first->second;
    if (memo != Value::None) return memo;
    if (function_[value].op == Op::Phi)
      return mirrorPhi(value, Type::B1, memo, [&](Value incoming) { return holds(incoming); });
    for (unsigned index = 0; index < function_[value].operandCount; ++index) {
      const Value ofOperand = holds(function_.operand(value, index));
      all = after(value, Op::And, Type::B1, {all, ofOperand});
    }
    return memo = fact.assumes ? staysInRange(value, *fact.assumes, all) : all;
  }

  Function& function_;
  const LaneOffsetAnalysis facts_;
  std::map<std::pair<Value, unsigned>, Value> lanes_;
  std::unordered_map<Value, Value> guards_;
  std::unordered_map<Value, std::vector<Value>> followers_;
};

}  // namespace

void findLaneShapes(Function& function) {
  Scalarizer scalarizer(function);
  for (const Block& block : function.blocks) {
    for (const Value value : block.body) {
      const Op op = function[value].op;
      if ((op != Op::Load && op != Op::Store) || !function[value].perLane) continue;
      const Space space = function.access(value).space;
      // Most watches have a constant in the place of an address.
      if (space < Space::Scratch ||
          (space == Space::Watch && function.constantOf(function.operand(value, kAddress)) != 0))
        scalarizer.annotate(value);
    }
  }
  scalarizer.finish();
  inferUniformity(function);
  simplify(function);
}

}  // namespace gfxrun::ir
