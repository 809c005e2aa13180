#include "translator/codegen/nvptx/arithmetic.h"

#include <fmt/core.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "translator/codegen/lanes/analysis.h"
#include "translator/codegen/nvptx/inline_ptx.h"
#include "translator/codegen/nvptx/ptx.h"

namespace gfxrun::translator::nvptx {
namespace {

using ir::Op;
using lanes::Words;
using llvm::Value;

bool isDot(Op op) { return op == Op::Dot4S || op == Op::Dot4U || op == Op::Dot4US; }

/// Not exp2, where PTX's approximation is coarser than AMD's.
bool isApproximated(const ir::Inst& inst) {
  return inst.op == Op::Reciprocal || inst.op == Op::RoughSqrt || inst.op == Op::RoughRsqrt;
}

}  // namespace

bool isNative(const ir::Inst& inst) {
  return inst.type == ir::Type::B32 && (isApproximated(inst) || inst.op == Op::FmaToOdd || inst.op == Op::FlushHalves);
}

Arithmetic::Arithmetic(const ir::Function& function, llvm::IRBuilder<>& builder)
    : f_(function),
      b_(builder),
      halves_(function, builder),
      signalling_(lanes::findSignallingNans(function)),
      usedAsBits_(lanes::findUsesAsBits(function)) {}

Value* Arithmetic::emit(ir::Value value, unsigned slot, lanes::ValueOf valueOf) {
  const auto operands = f_.operands(value);
  if (f_[value].type != ir::Type::B32 || f_[operands[0]].type != ir::Type::B32) return nullptr;
  const auto with = [&](std::string_view text) {
    Words values;
    for (const ir::Value operand : operands) values.push_back(valueOf(operand));
    return inlinePtx(b_, Purity::Pure, text, 1, values)[0];
  };
  // The approximations flush their operand and their result.
  const auto approximate = [&](std::string_view name) {
    const ir::Value x = f_[operands[0]].op == Op::Flush ? f_.operand(operands[0], 0) : operands[0];
    return inlinePtx(b_, Purity::Pure, fmt::format("{}.approx.ftz.f32 $0, $1;", name), 1, valueOf(x))[0];
  };
  switch (f_[value].op) {
    case Op::Reciprocal: return approximate("rcp");
    case Op::RoughSqrt: return approximate("sqrt");
    case Op::RoughRsqrt: return approximate("rsqrt");
    case Op::Flush: return isApproximated(f_[operands[0]]) ? valueOf(operands[0]) : nullptr;
    case Op::F16FromF32: return halves_.emit(value, slot, valueOf);
    case Op::FmaToOdd: {
      Value* down = with("fma.rm.f32 $0, $1, $2, $3;");
      Value* up = with("fma.rp.f32 $0, $1, $2, $3;");
      return b_.CreateSelect(b_.CreateTrunc(down, b_.getInt1Ty()), down, up);
    }
    case Op::FlushHalves: {
      // The result only goes into a product, so a NaN may lose its payload.
      if (f_.constantOf(operands[1]) == 0x7c00'7c00)
        return inlinePtx(b_, Purity::Pure, "mul.rn.ftz.f16x2 $0, $1, $2;", 1,
                         {valueOf(operands[0]), b_.getInt32(0x3c00'3c00)})[0];
      constexpr uint32_t kSignOfEachHalf = 0xbb99;
      Value* exponents = valueOf(operands[1]);
      Value* carries = b_.CreateAdd(b_.CreateAnd(valueOf(operands[0]), exponents), exponents);
      Value* normal = b_.CreateIntrinsic(llvm::Intrinsic::nvvm_prmt, {carries, carries, b_.getInt32(kSignOfEachHalf)});
      return b_.CreateAnd(valueOf(operands[0]), b_.CreateOr(normal, 0x8000'8000));
    }
    // PTX's own forms need not keep the bits of what is no number.
    case Op::FNeg: return usedAsBits_[indexOf(value)] ? with("xor.b32 $0, $1, 0x80000000;") : nullptr;
    case Op::FAbs: return usedAsBits_[indexOf(value)] ? with("and.b32 $0, $1, 0x7fffffff;") : nullptr;
    case Op::Dot4S:
    case Op::Dot4U:
    case Op::Dot4US: return dot(value, b_.getInt32(0), valueOf);
    case Op::Add:
      if (isDot(f_[operands[0]].op)) return dot(operands[0], valueOf(operands[1]), valueOf);
      return isDot(f_[operands[1]].op) ? dot(operands[1], valueOf(operands[0]), valueOf) : nullptr;
    case Op::S32FromFloat: return with("cvt.rzi.s32.f32 $0, $1;");
    case Op::U32FromFloat: return with("cvt.rzi.u32.f32 $0, $1;");
    case Op::PermuteBytes:
      return b_.CreateIntrinsic(llvm::Intrinsic::nvvm_prmt,
                                {valueOf(operands[0]), valueOf(operands[1]), nibblesOf(valueOf(operands[2]))});
    case Op::FMin:
    case Op::FMax: {
      // PTX lets a signalling NaN lose like a quiet one. A number paired with itself is only being quieted, and
      // ptxas drops the multiplication that does so unless it names its rounding.
      const char* flushes = f_.traits.flushDenormals ? ".ftz" : "";
      if (operands[0] == operands[1]) return with(fmt::format("mul.rn{}.f32 $0, $1, 0f3F800000;", flushes));
      if (signalling_[indexOf(operands[0])] || signalling_[indexOf(operands[1])]) return nullptr;
      return with(fmt::format("{}{}.f32 $0, $1, $2;", f_[value].op == Op::FMin ? "min" : "max", flushes));
    }
    default: return nullptr;
  }
}

Value* Arithmetic::dot(ir::Value product, Value* sum, lanes::ValueOf valueOf) {
  const Op op = f_[product].op;
  const std::string text =
      fmt::format("dp4a.{}32.{}32 $0, $1, $2, $3;", op == Op::Dot4S ? 's' : 'u', op == Op::Dot4U ? 'u' : 's');
  return inlinePtx(b_, Purity::Pure, text, 1,
                   {valueOf(f_.operand(product, 0)), valueOf(f_.operand(product, 1)), sum})[0];
}

/// prmt takes a selector in each nibble, where the IR has one in each byte.
Value* Arithmetic::nibblesOf(Value* selectors) {
  Value* bytes = b_.CreateAnd(selectors, 0x07070707);
  Value* pairs = b_.CreateAnd(b_.CreateOr(bytes, b_.CreateLShr(bytes, 4)), 0x00770077);
  return b_.CreateAnd(b_.CreateOr(pairs, b_.CreateLShr(pairs, 8)), 0x7777);
}

}  // namespace gfxrun::translator::nvptx
