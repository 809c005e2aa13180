#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace gfxrun::ir {

/// Values are bits: an operation, not its type, says whether they are a float. A value is also either uniform or
/// per-lane (Inst::perLane). A per-lane B1 is a lane mask.
enum class Type : uint8_t { Void, B1, B32, B64, Tuple };

enum class OpKind : uint8_t {
  Leaf,         ///< Has no operands and never changes within a wave.
  LaneWise,     ///< Each lane's result depends on that lane's operands alone. evaluate.h gives the meaning.
  Commutative,  ///< LaneWise, and its first two operands may swap.
  Composite,    ///< Lane-wise, but defined by its expansion into other operations (passes/expand.cpp).
  Pure,         ///< Has no effect, but looks across lanes or blocks.
  /// No pass moves, merges or reorders these, so a wave's accesses take effect in the program's order, whatever their
  /// spaces and scopes. Two kinds may be dropped: an access with no lane, and a load that nothing uses and that cannot
  /// fault. An atomic takes its lanes in order. Lanes of one store that name the same place race, as on a card.
  Effect,
};

// A signature gives the result, a colon and the operands: b = B1, w = B32, q = B64, I = B32 or B64 (the same
// throughout), T = any of the three (likewise), t = Tuple of B32, v = nothing, ? = any, * = any number more.
// clang-format off
#define GFXRUN_LANE_WISE_OPS(X)                                                                                       \
  X(Add,           Commutative, "I:II")                                                                               \
  X(Sub,           LaneWise,    "I:II")                                                                               \
  X(Mul,           Commutative, "I:II")                                                                               \
  X(And,           Commutative, "T:TT")                                                                               \
  X(Or,            Commutative, "T:TT")                                                                               \
  X(Xor,           Commutative, "T:TT")                                                                               \
  X(Not,           LaneWise,    "T:T")                                                                                \
  X(Shl,           LaneWise,    "I:Iw")  /* Shifts take their count modulo the width. */                              \
  X(LShr,          LaneWise,    "I:Iw")                                                                               \
  X(AShr,          LaneWise,    "I:Iw")                                                                               \
  X(MinS,          Commutative, "I:II")                                                                               \
  X(MinU,          Commutative, "I:II")                                                                               \
  X(MaxS,          Commutative, "I:II")                                                                               \
  X(MaxU,          Commutative, "I:II")                                                                               \
  X(PopCount,      LaneWise,    "w:w")                                                                                \
  X(LeadingZeros,  LaneWise,    "w:w")   /* 32 for zero, as is TrailingZeros. */                                      \
  X(TrailingZeros, LaneWise,    "w:w")                                                                                \
  X(BitReverse,    LaneWise,    "w:w")                                                                                \
  X(Dot4S,         Commutative, "w:ww")  /* The sum of the products of four signed bytes. */                          \
  X(Dot4U,         Commutative, "w:ww")                                                                               \
  X(Dot4US,        LaneWise,    "w:ww")  /* Unsigned bytes by signed bytes. */                                        \
  X(PermuteBytes,  LaneWise,    "w:www") /* Byte i is byte (byte i of the third) mod 8 of the first two joined. */    \
  X(Eq,            Commutative, "b:II")                                                                               \
  X(LtS,           LaneWise,    "b:II")                                                                               \
  X(LtU,           LaneWise,    "b:II")                                                                               \
  X(Carry,         Commutative, "b:ww")  /* Whether the unsigned sum overflows. */                                    \
  X(Select,        LaneWise,    "T:bTT")                                                                              \
  X(Pack,          LaneWise,    "q:ww")  /* The low half, then the high half. */                                      \
  X(Low,           LaneWise,    "w:q")                                                                                \
  X(High,          LaneWise,    "w:q")                                                                                \
  X(ZeroExtend,    LaneWise,    "q:w")                                                                                \
  X(SignExtend,    LaneWise,    "q:w")                                                                                \
  X(FAdd,          LaneWise,    "I:II")  /* Floats round to nearest even. For NaNs, see isFloatArithmetic(). */       \
  X(FSub,          LaneWise,    "I:II")                                                                               \
  X(FMul,          LaneWise,    "I:II")                                                                               \
  X(FDiv,          LaneWise,    "I:II")                                                                               \
  X(Fma,           LaneWise,    "I:III")                                                                              \
  X(FSqrt,         LaneWise,    "I:I")                                                                                \
  X(FMin,          LaneWise,    "I:II")  /* IEEE 754-2008: a quiet NaN loses, a signalling one wins; -0 < +0. */      \
  X(FMax,          LaneWise,    "I:II")                                                                               \
  X(FFloor,        LaneWise,    "I:I")                                                                                \
  X(FCeil,         LaneWise,    "I:I")                                                                                \
  X(FTrunc,        LaneWise,    "I:I")                                                                                \
  X(FRound,        LaneWise,    "I:I")                                                                                \
  X(FNeg,          LaneWise,    "I:I")                                                                                \
  X(FAbs,          LaneWise,    "I:I")                                                                                \
  X(Flush,         LaneWise,    "I:I")   /* A denormal becomes a zero of its sign. */                                 \
  X(FEq,           Commutative, "b:II")                                                                               \
  X(FLt,           LaneWise,    "b:II")                                                                               \
  X(FLe,           LaneWise,    "b:II")                                                                               \
  X(FUnordered,    Commutative, "b:II")                                                                               \
  X(F32FromS32,    LaneWise,    "w:w")                                                                                \
  X(F32FromU32,    LaneWise,    "w:w")                                                                                \
  X(F64FromS32,    LaneWise,    "q:w")                                                                                \
  X(F64FromU32,    LaneWise,    "q:w")                                                                                \
  X(S32FromFloat,  LaneWise,    "w:I")   /* Truncates and saturates; a NaN gives 0. */                                \
  X(U32FromFloat,  LaneWise,    "w:I")                                                                                \
  X(F64FromF32,    LaneWise,    "q:w")                                                                                \
  X(F32FromF64,    LaneWise,    "w:q")                                                                                \
  X(F32FromF16,    LaneWise,    "w:w")   /* From the low half. */                                                     \
  X(F16FromF32,    LaneWise,    "w:w")   /* The high half is zero. */

#define GFXRUN_OTHER_OPS(X)                                                                                           \
  X(Exp2,          Composite,   "w:w")                                                                                \
  X(Log2,          Composite,   "w:w")                                                                                \
  X(SinTurns,      Composite,   "w:w")   /* sin(2 pi x). */                                                           \
  X(CosTurns,      Composite,   "w:w")                                                                                \
  X(Reciprocal,    Composite,   "I:I")   /* These three may be off in the last two places.     */                     \
  X(RoughSqrt,     Composite,   "I:I")                                                                                \
  X(RoughRsqrt,    Composite,   "I:I")                                                                                \
  X(Ldexp,         Composite,   "I:Iw")                                                                               \
  X(FmaToOdd,      Composite,   "I:III") /* For an exact product. An inexact sum gets an odd last bit. */               \
  X(DivScale,      Composite,   "I:III") /* The steps of a division: the value, the denominator, the numerator. */    \
  X(DivScaleFlag,  Composite,   "b:III")                                                                              \
  X(DivFmas,       Composite,   "I:IIIb")                                                                             \
  X(DivFixup,      Composite,   "I:III")                                                                              \
  X(AddWithCarry,  Composite,   "w:wwb")                                                                              \
  X(SubWithBorrow, Composite,   "w:wwb")                                                                              \
  X(FlushHalves,   Composite,   "w:ww")  /* Flush, for two 16-bit floats. The second has their exponents' bits. */    \
  X(FrexpMantissa, Composite,   "I:I")   /* As in C. A zero, an infinity and a NaN stay, and have the exponent 0. */   \
  X(FrexpExponent, Composite,   "w:I")                                                                                \
  X(Const,         Leaf,        "T:")    /* imm: the bits. */                                                         \
  X(LaneConst,     Leaf,        "T:")    /* imm: an index into Function::laneConstants. */                            \
  X(Undef,         Leaf,        "T:")    /* A register that nothing wrote. Engines give zero. */                      \
  X(Input,         Leaf,        "I:")    /* imm: an Input. */                                                         \
  X(LocalId,       Leaf,        "w:")    /* imm: the dimension. */                                                    \
  X(Kernarg,       Leaf,        "w:")    /* imm: a byte offset into the launch's arguments. */                        \
  X(Phi,           Pure,        "T:*")   /* One operand for each predecessor. */                                      \
  X(Extract,       Pure,        "w:t")   /* imm: which word. */                                                       \
  X(Ballot,        Pure,        "I:b")   /* A mask as uniform bits, as wide as the wave. */                           \
  X(ToMask,        Pure,        "b:I")                                                                                \
  X(ReadLane,      Pure,        "w:ww")  /* A value and a uniform lane number, modulo the wave's size. */             \
  X(ReadFirstLane, Pure,        "w:wb")  /* From the first lane of the mask, else from lane 0. */                     \
  X(Permute,       Pure,        "w:ww")  /* Each lane reads the lane that its second operand names. */                \
  X(Library,       Pure,        "t:*")   /* imm: a LibraryCall. B32 operands and results, all per-lane. */            \
  X(Load,          Effect,      "t:b?qw*") /* imm: a MemoryAccess. Lanes outside the mask are unspecified. */         \
  X(Store,         Effect,      "v:b?qw*")                                                                            \
  X(Atomic,        Effect,      "t:b?qw*")                                                                            \
  X(Service,       Effect,      "q:q")   /* imm: a Service. The operand and the result are uniform. */

#define GFXRUN_OPS(X) GFXRUN_LANE_WISE_OPS(X) GFXRUN_OTHER_OPS(X)

enum class Op : uint8_t {
#define GFXRUN_OP_NAME(name, kind, signature) name,
  GFXRUN_OPS(GFXRUN_OP_NAME)
#undef GFXRUN_OP_NAME
};

struct OpInfo {
  std::string_view name;
  OpKind kind;
  std::string_view signature;

  [[nodiscard]] constexpr char result() const { return signature[0]; }
  [[nodiscard]] constexpr std::string_view operands() const { return signature.substr(2); }
};

inline constexpr std::array kOps{
#define GFXRUN_OP_INFO(name, kind, signature) OpInfo{#name, OpKind::kind, signature},
  GFXRUN_OPS(GFXRUN_OP_INFO)
#undef GFXRUN_OP_INFO
};
// clang-format on

constexpr const OpInfo& info(Op op) { return kOps[static_cast<size_t>(op)]; }
constexpr bool isEvaluable(Op op) { return info(op).kind == OpKind::LaneWise || info(op).kind == OpKind::Commutative; }
constexpr bool isLaneWise(Op op) { return isEvaluable(op) || info(op).kind == OpKind::Composite; }
constexpr bool hasEffect(Op op) { return info(op).kind == OpKind::Effect; }
constexpr bool isLeaf(Op op) { return info(op).kind == OpKind::Leaf; }
/// Whenever one of these gives a NaN it is the canonical one: positive and quiet, with no payload. Other operations
/// keep a NaN's bits. Back ends need not know this, since canonicalizeNans() arranges it.
constexpr bool isFloatArithmetic(Op op) {
  return (op >= Op::FAdd && op <= Op::FSqrt) || (op >= Op::FFloor && op <= Op::FRound) || op == Op::F64FromF32 ||
         op == Op::F32FromF64 || (op >= Op::Exp2 && op <= Op::DivFixup && op != Op::DivScaleFlag);
}
constexpr bool accessesMemory(Op op) { return op == Op::Load || op == Op::Store || op == Op::Atomic; }

/// The type that a letter of a signature stands for, given what I and T stand for.
constexpr Type typeOfLetter(char letter, Type generic) {
  switch (letter) {
    case 'b': return Type::B1;
    case 'w': return Type::B32;
    case 'q': return Type::B64;
    case 't': return Type::Tuple;
    case 'v': return Type::Void;
    default: return generic;
  }
}

constexpr unsigned bitWidth(Type type) { return type == Type::B1 ? 1 : type == Type::B32 ? 32 : 64; }
constexpr uint64_t allOnes(Type type) { return ~uint64_t{0} >> (64 - bitWidth(type)); }

/// The imm of a Select or an And whose first operand is EXEC, and of EXEC's own phis. It changes no meaning: it tells
/// the passes which masks are worth reasoning about.
///
/// As lifted, every lane of every value is exact. After dropInactiveLanes() a value may hold anything in a lane that
/// nothing looks at. An access looks at its address and data in the lanes of its mask only, and ReadFirstLane
/// likewise; masks of accesses, and the operands of other cross-lane operations, are exact in every lane. So a later
/// stage may compute inactive lanes freely, but must not fault, loop or branch on them.
inline constexpr uint64_t kByExec = 1;

/// The imm of an Undef that counts as per-lane.
inline constexpr uint64_t kPerLaneUndef = 1;

}  // namespace gfxrun::ir
