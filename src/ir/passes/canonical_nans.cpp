// Float arithmetic gives one NaN only (see core/op.h). A processor instead passes on the payload of its first operand
// that is a NaN, and compilers swap operands and move negations as they please, so its NaNs differ from engine to
// engine. Replacing them after each operation would double the work. But no arithmetic cares which NaN it is given, so
// it is enough to replace one where its bits are looked at: in a store, say, or in an integer operation.

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/core/matrix.h"
#include "ir/passes/passes.h"

namespace gfxrun::ir {
namespace {

std::optional<MatrixProduct> productWithSingleSums(const Inst& inst) {
  const LibraryCall call = LibraryCall::decode(inst.imm);
  if (inst.op != Op::Library || call.function != LibraryFunction::MatrixProduct) return std::nullopt;
  const MatrixProduct product = MatrixProduct::of(call);
  return product.isInteger() || product.wordsPerSum() != 1 ? std::nullopt : std::optional(product);
}

/// Whether an instruction's result is the same for any NaN in this operand.
bool ignoresPayloads(const Function& function, Value user, unsigned operand) {
  if (const auto product = productWithSingleSums(function[user]))
    return operand >= 2 * product->factorWords(function.waveSize());
  const Op op = function[user].op;
  if (op == Op::Ldexp) return operand == 0;
  return isFloatArithmetic(op) || op == Op::FEq || op == Op::FLt || op == Op::FLe || op == Op::FUnordered ||
         op == Op::S32FromFloat || op == Op::U32FromFloat || op == Op::DivScaleFlag || op == Op::FrexpExponent;
}

/// The operands of which one comes out as it went in, or with only its sign changed.
std::span<const Value> passedOn(const Function& function, Value value) {
  const std::span<const Value> operands = function.operands(value);
  switch (function[value].op) {
    case Op::Phi:
    case Op::Flush:
    case Op::FrexpMantissa:
    case Op::FMin:
    case Op::FMax:
    case Op::FNeg:
    case Op::FAbs: return operands;
    case Op::Select: return operands.subspan(1);
    case Op::Permute:
    case Op::ReadLane:
    case Op::ReadFirstLane: return operands.first(1);
    default: return {};
  }
}

unsigned firstPassedOn(Op op) { return op == Op::Select ? 1 : 0; }

class NanPlanner {
 public:
  explicit NanPlanner(Function& function)
      : function_(function), kinds_(function.insts.size()), seen_(function.insts.size()) {}

  void run() {
    classify();
    const std::vector<bool> onlyRounds = findRoundTrips();
    for (const Block& block : function_.blocks) {
      for (const Value user : block.body) {
        const size_t passed = passedOn(function_, user).size();
        for (unsigned index = 0; index < function_[user].operandCount; ++index) {
          const bool passes = index - firstPassedOn(function_[user].op) < passed;
          if (!passes && !onlyRounds[indexOf(user)] && !ignoresPayloads(function_, user, index))
            pending_.emplace_back(user, index);
        }
      }
    }
    while (!pending_.empty()) {
      const auto [user, index] = pending_.back();
      pending_.pop_back();
      makeExact(user, index);
    }
    place();
  }

 private:
  /// Where the NaNs that a value may hold come from. The two bits combine.
  enum Kind : uint8_t { kNoNan = 0, kFromArithmetic = 1, kFromElsewhere = 2 };

  [[nodiscard]] uint8_t kindOf(Value value) const {
    const Inst& inst = function_[value];
    if (!isLeaf(inst.op)) return kinds_[indexOf(value)];
    const FloatFormat format = inst.type == Type::B64 ? kDouble : kSingle;
    const bool isNumber = inst.op == Op::Const && (inst.imm & ~format.signBit()) <= format.infinity();
    return isNumber || inst.op == Op::Undef ? kNoNan : kFromElsewhere;
  }

  [[nodiscard]] uint8_t derive(Value value) const {
    const Op op = function_[value].op;
    if (isFloatArithmetic(op) || (op == Op::Extract && productWithSingleSums(function_[function_.operand(value, 0)])))
      return kFromArithmetic;
    if (op >= Op::F32FromS32 && op <= Op::F64FromU32) return kNoNan;
    const std::span<const Value> sources = passedOn(function_, value);
    uint8_t kind = sources.empty() ? kFromElsewhere : kNoNan;
    for (const Value source : sources) kind |= kindOf(source);
    // A negated NaN is not the canonical one.
    return op == Op::FNeg && kind != kNoNan ? kind | kFromElsewhere : kind;
  }

  void classify() {
    for (bool changed = true; std::exchange(changed, false);) {
      for (const Block& block : function_.blocks) {
        for (const auto* list : {&block.phis, &block.body}) {
          for (const Value value : *list) {
            const uint8_t kind = derive(value);
            changed |= std::exchange(kinds_[indexOf(value)], kind) != kind;
          }
        }
      }
    }
  }

  /// By value: the conversions to and from f16 that lead only to more arithmetic, as in a chain of f16 sums.
  [[nodiscard]] std::vector<bool> findRoundTrips() const {
    std::vector<bool> unseen(function_.insts.size());
    for (size_t index = 0; index < unseen.size(); ++index)
      unseen[index] = function_.insts[index].op == Op::F16FromF32 || function_.insts[index].op == Op::F32FromF16;
    for (const Block& block : function_.blocks) {
      for (const Value phi : block.phis) {
        for (const Value operand : function_.operands(phi)) unseen[indexOf(operand)] = false;
      }
    }
    for (const Block& block : function_.blocks | std::views::reverse) {
      for (const Value user : block.body | std::views::reverse) {
        for (unsigned index = 0; index < function_[user].operandCount; ++index) {
          const Value operand = function_.operand(user, index);
          const Op op = function_[user].op;
          // A conversion's result must be read in its own format, where a NaN is one.
          const bool isBlind =
              function_[operand].op == Op::F16FromF32
                  ? op == Op::F32FromF16 && unseen[indexOf(user)]
                  : ignoresPayloads(function_, user, index) || (op == Op::F16FromF32 && unseen[indexOf(user)]);
          if (!isBlind) unseen[indexOf(operand)] = false;
        }
      }
    }
    // Widening takes the low half of its operand, which is bits of an f32 NaN unless it comes from narrowing.
    for (size_t index = 0; index < unseen.size(); ++index)
      unseen[index] = unseen[index] && function_.insts[index].op == Op::F16FromF32;
    return unseen;
  }

  /// An operand's bits are looked at. Where its NaNs may have either origin, they are replaced before the two mix.
  void makeExact(Value user, unsigned index) {
    const Value value = function_.operand(user, index);
    if (kindOf(value) == kFromArithmetic) planned_.emplace_back(user, index);
    if (kindOf(value) != (kFromArithmetic | kFromElsewhere) || std::exchange(seen_[indexOf(value)], 1) != 0) return;
    for (unsigned source = 0; source < passedOn(function_, value).size(); ++source)
      pending_.emplace_back(value, firstPassedOn(function_[value].op) + source);
  }

  /// Each replacement comes just before its use, so that a loop's sum is replaced only once the loop has ended.
  void place() {
    std::vector<std::vector<unsigned>> operandsOf(function_.insts.size());
    for (const auto& [user, index] : planned_) operandsOf[indexOf(user)].push_back(index);
    Builder builder(function_);
    const auto replace = [&](Value user, unsigned index) {
      const Expr value(builder, function_.operand(user, index));
      const Value exact = select(isNan(value), value.like(formatOf(value).canonicalNan()), value).value();
      function_.operands(user)[index] = exact;
    };
    for (BlockId id = 0; id < function_.blocks.size(); ++id) {
      Block& block = function_.blocks[id];
      builder.setBlock(id);
      for (const Value value : std::exchange(block.body, {})) {
        builder.setPc(function_[value].pc);
        for (const unsigned index : operandsOf[indexOf(value)]) replace(value, index);
        block.body.push_back(value);
      }
      for (const BlockId next : block.end.successors()) {
        const unsigned edge = function_.blocks[next].predecessorIndex(id);
        for (const Value phi : function_.blocks[next].phis) {
          if (std::ranges::count(operandsOf[indexOf(phi)], edge) != 0) replace(phi, edge);
        }
      }
    }
  }

  Function& function_;
  std::vector<uint8_t> kinds_;
  std::vector<uint8_t> seen_;
  /// Both list a user and the position of an operand.
  std::vector<std::pair<Value, unsigned>> pending_;
  std::vector<std::pair<Value, unsigned>> planned_;
};

}  // namespace

void canonicalizeNans(Function& function) { NanPlanner(function).run(); }

}  // namespace gfxrun::ir
