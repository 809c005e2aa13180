// A load from LDS cannot fault, so compilers make it in every lane where the source has `id == 0 && flag == 0` or
// `inside ? tile[i] : 0`. The other lanes' reads are none of the program's, and must not count as races. So such a load
// gets the guard back, as part of its mask.

#include <algorithm>
#include <optional>
#include <utility>

#include "translator/instrument/instrument.h"

namespace gfxrun::translator {
namespace {

using namespace ir;

constexpr unsigned kMostSteps = 4;

struct Guard {
  Value condition;
  bool holds;

  bool operator==(const Guard&) const = default;
};

class Narrower {
 public:
  explicit Narrower(Function& function)
      : function_(function), users_(function.insts.size()), positions_(function.insts.size()) {
    for (const Block& block : function.blocks) {
      uint32_t position = 0;
      for (const auto* list : {&block.phis, &block.body}) {
        for (const Value value : *list) {
          positions_[indexOf(value)] = position++;
          for (const Value operand : function.operands(value)) users_[indexOf(operand)].push_back(value);
        }
      }
      if (block.end.exit == Exit::Branch) users_[indexOf(block.end.condition)].push_back(Value::None);
    }
  }

  void run(const Polls& polls) {
    for (Block& block : function_.blocks) {
      for (const Value value : std::exchange(block.body, {})) {
        load_ = value;
        const bool readsLds = function_[value].op == Op::Load && function_.access(value).space == Space::Lds;
        if (const auto guard = readsLds && !polls.contains(value) ? guardOf(value, kMostSteps) : std::nullopt) {
          const Value condition = bring(guard->condition);
          const Value mask =
              add(Op::And, Type::B1,
                  {function_.operand(value, kMask), guard->holds ? condition : add(Op::Not, Type::B1, {condition})});
          function_.operands(value)[kMask] = mask;
        }
        block.body.push_back(value);
      }
    }
  }

 private:
  [[nodiscard]] bool comesBefore(Value value) const {
    const BlockId here = function_[load_].block;
    const Inst& inst = function_[value];
    return isLeaf(inst.op) || (inst.block == here ? positions_[indexOf(value)] < positions_[indexOf(load_)]
                                                  : function_.dominates(inst.block, here));
  }
  [[nodiscard]] bool canBring(Value value, unsigned depth) const {
    return comesBefore(value) ||
           (depth != 0 && isEvaluable(function_[value].op) &&
            std::ranges::all_of(function_.operands(value), [&](Value used) { return canBring(used, depth - 1); }));
  }

  /// The one condition without which nothing looks at the value.
  [[nodiscard]] std::optional<Guard> guardOf(Value value, unsigned depth) const {
    std::optional<Guard> common;
    for (const Value user : users_[indexOf(value)]) {
      const std::optional<Guard> guard = user == Value::None ? std::nullopt : guardAt(user, value, depth);
      if (!guard || guard != common.value_or(*guard)) return std::nullopt;
      common = guard;
    }
    return common;
  }

  [[nodiscard]] std::optional<Guard> guardAt(Value user, Value value, unsigned depth) const {
    const Inst& inst = function_[user];
    const auto operands = function_.operands(user);
    std::optional<Guard> guard;
    if (inst.op == Op::And && inst.type == Type::B1) guard = {operands[operands[0] == value ? 1 : 0], true};
    if (inst.op == Op::Select && operands[1] != operands[2]) guard = {operands[0], operands[1] == value};
    // EXEC says nothing that the load's own mask does not.
    if (guard && guard->condition != function_.operand(load_, kMask) && canBring(guard->condition, kMostSteps))
      return guard;
    return depth != 0 && (isLaneWise(inst.op) || inst.op == Op::Extract) ? guardOf(user, depth - 1) : std::nullopt;
  }

  Value add(Op op, Type type, const std::vector<Value>& operands) {
    const Inst place = function_[load_];
    const Value value = function_.create({.op = op,
                                          .type = type,
                                          .perLane = function_.yieldsLanes(op, 0, operands),
                                          .block = place.block,
                                          .pc = place.pc},
                                         operands);
    function_.blocks[place.block].body.push_back(value);
    return value;
  }

  /// Computes the value before the load too, if it comes only later.
  Value bring(Value value) {
    if (comesBefore(value)) return value;
    std::vector<Value> operands(function_.operands(value).begin(), function_.operands(value).end());
    for (Value& operand : operands) operand = bring(operand);
    return add(function_[value].op, function_[value].type, operands);
  }

  Function& function_;
  std::vector<std::vector<Value>> users_;  ///< None stands for a branch.
  std::vector<uint32_t> positions_;        ///< In their blocks.
  Value load_ = Value::None;
};

}  // namespace

void narrowSpeculatedReads(ir::Function& function, const Polls& polls) { Narrower(function).run(polls); }

}  // namespace gfxrun::translator
