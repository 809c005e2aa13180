// Gives every value a companion: the origin of the infinity or the NaN that it holds. The observer is called only for
// lanes that hold one, and a NaN that never reaches a store leaves no trace.

#include <algorithm>

#include "ir/core/matrix.h"
#include "translator/instrument/companions.h"
#include "translator/instrument/instrument.h"

namespace gfxrun::translator {
namespace {

using namespace ir;

constexpr size_t kMostOperands = 3;

bool mayMakeSpecial(Op op) {
  switch (op) {
    case Op::FAdd:
    case Op::FSub:
    case Op::FMul:
    case Op::FDiv:
    case Op::Fma:
    case Op::FSqrt:
    case Op::F32FromF64:
    case Op::F16FromF32:
    case Op::Exp2:
    case Op::Log2:
    case Op::SinTurns:
    case Op::CosTurns:
    case Op::Reciprocal:
    case Op::RoughSqrt:
    case Op::RoughRsqrt:
    case Op::Ldexp:
    case Op::DivFixup: return true;
    default: return false;
  }
}

/// Whether a result keeps what its operands hold. Software packs and rounds floats with integer operations.
bool passesOn(Op op) {
  switch (op) {
    case Op::Add:
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::Shl:
    case Op::LShr:
    case Op::AShr:
    case Op::PermuteBytes:
    case Op::Pack:
    case Op::Low:
    case Op::High:
    case Op::ZeroExtend:
    case Op::FMin:
    case Op::FMax:
    case Op::FFloor:
    case Op::FCeil:
    case Op::FTrunc:
    case Op::FRound:
    case Op::FNeg:
    case Op::FAbs:
    case Op::Flush:
    case Op::FlushHalves:
    case Op::FrexpMantissa:
    case Op::F64FromF32:
    case Op::F32FromF16:
    case Op::Library: return true;
    default: return false;
  }
}

Expr isSpecial(Expr e) { return ~flt(fabs(e), e.like(formatOf(e).infinity())); }

void addHalves(std::vector<Expr>& words, Expr e) {
  words.push_back(e.isWide() ? low(e) : e);
  words.push_back(e.isWide() ? high(e) : e.like(0));
}

/// The floats that a condition compares, but for constants.
void findCompared(Expr condition, unsigned depth, std::vector<Expr>& floats) {
  const Op op = condition.op();
  const bool compares = op == Op::FEq || op == Op::FLt || op == Op::FLe || op == Op::FUnordered;
  if (!compares && (depth == 0 || (op != Op::And && op != Op::Or && op != Op::Xor && op != Op::Not))) return;
  for (unsigned index = 0; index < condition.inst().operandCount; ++index) {
    const Expr operand = condition[index];
    if (!compares) {
      findCompared(operand, depth - 1, floats);
    } else if (!operand.constant() && floats.size() < kMostOperands && std::ranges::all_of(floats, [&](Expr known) {
                 return !known.is(operand) && known.type() == operand.type();
               })) {
      floats.push_back(operand);
    }
  }
}

class FloatWatcher final : public CompanionWalk {
 public:
  explicit FloatWatcher(Function& function)
      : CompanionWalk(function, Type::B32, true), onlyComputedWith_(function.insts.size(), true) {
    for (const Block& block : function.blocks) {
      for (const auto* list : {&block.phis, &block.body}) {
        for (const Value value : *list) {
          const Op op = function[value].op;
          hasArithmetic_ |= mayMakeSpecial(op) || op == Op::Library;
          for (const Value operand : function.operands(value)) {
            if (!mayMakeSpecial(op)) onlyComputedWith_[indexOf(operand)] = false;
          }
        }
      }
    }
  }

 private:
  [[nodiscard]] bool needsCompanion(Value phi) const override { return function_[phi].type != Type::B1; }

  void visit(Expr e) override {
    function_.blocks[builder_.block()].body.push_back(e.value());
    companions_[indexOf(e.value())] = follow(e).value();
  }

  Expr originOf(Expr e) { return companionOf(e); }

  Expr follow(Expr e) {
    const Op op = e.op();
    if (op == Op::Store || op == Op::Atomic) watchStore(e);
    if (e.type() == Type::B1) return {};
    if (mayMakeSpecial(op)) return followArithmetic(e);
    if (op == Op::Select) return followSelect(e);
    if (op == Op::Extract)
      return e[0].op() == Op::Library ? followLibrary(e) : e[0].op() == Op::Load ? followLoad(e) : Expr{};
    if (op == Op::ReadLane || op == Op::ReadFirstLane || op == Op::Permute) return apply(op, originOf(e[0]), e[1]);
    if (!passesOn(op)) return {};
    Expr highest = originOf(e[0]);
    for (unsigned index = 1; index < e.inst().operandCount; ++index) {
      if (const Expr origin = originOf(e[index]); !origin.isConstant(0))
        highest = highest.isConstant(0) ? origin : maxU(highest, origin);
    }
    return highest;
  }

  Expr special(Expr mask, Expr result, std::span<const Expr> operands) {
    std::vector<Expr> words;
    addHalves(words, result);
    for (const Expr operand : operands) {
      addHalves(words, operand);
      words.push_back(originOf(operand));
    }
    return emitWatch({observe::WatchKind::Special, static_cast<uint8_t>(operands.size()),
                      static_cast<uint8_t>(result.width()), static_cast<uint8_t>(operands[0].width())},
                     mask, words);
  }

  Expr followArithmetic(Expr e) {
    std::vector<Expr> operands;
    if (e.op() == Op::DivFixup) {
      operands = {e[2], e[1]};  // The quotient of the earlier steps may be a NaN that this one puts right.
    } else {
      const unsigned count = e.op() == Op::Ldexp ? 1 : e.inst().operandCount;
      for (unsigned index = 0; index < count; ++index) operands.push_back(e[index]);
    }
    const Expr result = e.op() == Op::F16FromF32 ? apply(Op::F32FromF16, e) : e;
    return special(isSpecial(result), result, operands);
  }

  /// Any lane's operands may reach any lane's result, so one origin stands for all of them.
  Expr followLibrary(Expr word) {
    const LibraryCall call = LibraryCall::decode(word[0].inst().imm);
    const Expr origins = originOf(word[0]);
    Expr highest = word.like(0);
    for (const uint32_t least : {1U, observe::kLoadedNanOrigin, observe::kMadeNanOrigin})
      highest = maxU(highest, apply(Op::ReadFirstLane, origins, geU(origins, least)));
    if (call.function != LibraryFunction::MatrixProduct) return highest;
    const MatrixProduct product = MatrixProduct::of(call);
    const unsigned index = word.inst().imm;
    if (product.isInteger() || (index + 1) % product.wordsPerSum() != 0) return {};
    const Expr result = product.wordsPerSum() == 2 ? pack(extract(word[0], index - 1), word) : word;
    std::vector<Expr> words;
    addHalves(words, result);
    words.push_back(highest);
    return emitWatch({observe::WatchKind::Special, 0, static_cast<uint8_t>(result.width())}, isSpecial(result), words);
  }

  /// Math libraries answer an argument outside a function's domain by choosing a constant NaN.
  Expr followSelect(Expr e) {
    constexpr uint64_t kDoubleNan = kDouble.infinity() | kDouble.quietBit();
    constexpr uint64_t kSingleNan = kSingle.infinity() | kSingle.quietBit();
    const Expr chosen = select(e[0], originOf(e[1]), originOf(e[2]));
    for (const unsigned side : {1, 2}) {
      const uint64_t magnitude = e[side].constant().value_or(0) & ~formatOf(e).signBit();
      if (e.isWide() ? magnitude != kDoubleNan : magnitude != kSingleNan && magnitude != kDoubleNan >> 32) continue;
      std::vector<Expr> compared;
      findCompared(e[0], 3, compared);
      if (compared.empty()) continue;
      const Expr taken = side == 1 ? e[0] : ~e[0];
      return select(taken, special(taken, e[side], compared), chosen);
    }
    return chosen;
  }

  Expr followLoad(Expr word) {
    const Space space = function_.access(word[0].value()).space;
    const bool isGlobal = space == Space::Global || space == Space::Buffer;
    if (space == Space::Registers || (!isGlobal && !hasArithmetic_)) return {};
    // Every float format has these bits set in an infinity and in a NaN, in one half or the other. One half in 32 has
    // them by chance, so from global memory only the usual forms count, whose bits go on with ones and then zeros.
    constexpr uint32_t kExponent = 0x7c00;
    const auto isSuspect = [&](Expr half) {
      const Expr zeros = ~half & 0x7fff;
      return eq(zeros & (isGlobal ? (zeros + 1) | kExponent : zeros.like(kExponent)), 0);
    };
    const Expr suspect =
        onlyComputedWith_[indexOf(word.value())] ? isSpecial(word) : isSuspect(word) | isSuspect(word >> 16);
    const auto [lowHalf, highHalf] = flatAddress(word[0], word.inst().imm);
    builder_.setPc(word[0].inst().pc);
    return emitWatch({observe::WatchKind::Loaded}, word[0][kMask] & suspect, std::array{lowHalf, highHalf, word});
  }

  void watchStore(Expr store) {
    const MemoryAccess what = function_.access(store.value());
    for (unsigned word = 0; what.space < Space::Registers && word < what.words(); ++word) {
      const Expr data = store[kData + word];
      if (originOf(data).isConstant(0)) continue;
      Expr mask = store[kMask] & ne(originOf(data), 0);
      if (what.space == Space::Buffer)
        mask = mask & ltU(zext(store[kAddress]) + (what.offset + 4 * word), zext(store[kLimit]));
      const auto [lowHalf, highHalf] = flatAddress(store, word);
      emitWatch({observe::WatchKind::Stored, std::min<uint8_t>(what.bytes, 4)}, mask,
                std::array{lowHalf, highHalf, data, originOf(data)});
    }
  }

  std::vector<bool> onlyComputedWith_;  ///< A word for which this holds is an f32.
  bool hasArithmetic_ = false;
};

}  // namespace

void watchFloats(ir::Function& function) { FloatWatcher(function).run(); }

}  // namespace gfxrun::translator
