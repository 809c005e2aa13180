#include "translator/codegen/cpu/vectors.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <numeric>

#include "translator/codegen/cpu/emit.h"

#include "ir/core/expr.h"

namespace gfxrun::translator {
namespace {

using ir::Op;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kCurrentRounding = 4;

bool isCompositeOfAvx512(Op op) {
  return op == Op::Ldexp || op == Op::FmaToOdd || op == Op::FrexpMantissa || op == Op::FrexpExponent;
}

std::vector<int> sequence(unsigned first, unsigned count) {
  std::vector<int> indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

/// Calls an intrinsic with its operands cast to the types that it wants, and gives the result as `type`.
Value* call(VectorBuilder& b, intrinsic::ID id, llvm::Type* type, Values operands) {
  const llvm::FunctionType* signature = intrinsic::getType(b.getContext(), id);
  for (unsigned index = 0; index < operands.size(); ++index)
    operands[index] = b.CreateBitCast(operands[index], signature->getParamType(index));
  return b.CreateBitCast(b.CreateIntrinsic(id, operands), type);
}

Value* allLanes(VectorBuilder& b, Value* like) {
  return llvm::Constant::getAllOnesValue(b.getIntNTy(512 / like->getType()->getScalarSizeInBits()));
}

Value* dot4(VectorBuilder& b, Op op, Value* x, Value* y) {
  llvm::Type* words = x->getType();
  const auto products = [&](unsigned shift) {
    const auto bytes = [&](Value* v, bool isSigned) {
      Value* top = b.CreateShl(b.CreateBitCast(v, b.vectorOf(b.registerBytes / 2, 16)), shift);
      return isSigned ? b.CreateAShr(top, 8) : b.CreateLShr(top, 8);
    };
    return call(b, b.hasAvx512() ? intrinsic::x86_avx512_pmaddw_d_512 : intrinsic::x86_avx2_pmadd_wd, words,
                {bytes(x, op == Op::Dot4S), bytes(y, op != Op::Dot4U)});
  };
  return b.CreateAdd(products(0), products(8));
}

Value* permuteBytes(VectorBuilder& b, Value* lower, Value* upper, Value* selectors) {
  llvm::Type* bytes = b.vectorOf(b.registerBytes, 8);
  Value* choices = b.CreateBitCast(selectors, bytes);
  Value* places = b.CreateOr(b.CreateAnd(choices, 3),
                             b.constantVector(b.registerBytes, 8, [](unsigned byte) { return byte & 12; }));
  const auto from = [&](Value* source) {
    return call(b, b.hasAvx512() ? intrinsic::x86_avx512_pshuf_b_512 : intrinsic::x86_avx2_pshuf_b, bytes,
                {source, places});
  };
  return b.CreateBitCast(b.CreateSelect(b.CreateIsNull(b.CreateAnd(choices, 4)), from(lower), from(upper)),
                         lower->getType());
}

Value* frexp(VectorBuilder& b, Op op, Value* x) {
  constexpr unsigned kNanZeroOrInfinity = 0x9f;
  constexpr unsigned kFromHalfToOne = 2;
  llvm::Type* type = x->getType();
  Value* isSpecial =
      call(b, intrinsic::x86_avx512_fpclass_ps_512, type->getWithNewBitWidth(1), {x, b.getInt32(kNanZeroOrInfinity)});
  if (op == Op::FrexpMantissa) {
    return call(b, intrinsic::x86_avx512_mask_getmant_ps_512, type,
                {x, b.getInt32(kFromHalfToOne), x, b.CreateNot(isSpecial), b.getInt32(kCurrentRounding)});
  }
  Value* exponent = call(b, intrinsic::x86_avx512_mask_getexp_ps_512, type->getWithNewType(b.getFloatTy()),
                         {x, llvm::ConstantFP::get(type->getWithNewType(b.getFloatTy()), -1), b.CreateNot(isSpecial),
                          b.getInt32(kCurrentRounding)});
  return b.CreateAdd(b.CreateFPToSI(exponent, type), llvm::ConstantInt::get(type, 1));
}

Value* lookUpRegister(VectorBuilder& b, std::span<Value* const> table, Value* indices) {
  llvm::Type* type = indices->getType();
  if (table.size() == 1)
    return call(b, b.hasAvx512() ? intrinsic::x86_avx512_permvar_si_512 : intrinsic::x86_avx2_permd, type,
                {table[0], indices});
  if (table.size() == 2 && b.hasAvx512())
    return call(b, intrinsic::x86_avx512_vpermi2var_d_512, type, {table[0], indices, table[1]});
  const size_t half = table.size() / 2;
  Value* inFirst = b.CreateIsNull(b.CreateAnd(indices, half * b.registerBytes / 4));
  Value* first = lookUpRegister(b, table.first(half), indices);
  return b.CreateSelect(inFirst, first, lookUpRegister(b, table.subspan(half), indices));
}

Value* emitOnRegisters(VectorBuilder& b, Op op, const Values& operands) {
  Value* x = operands[0];
  llvm::Type* type = x->getType();
  const bool wide = type->getScalarSizeInBits() == 64;
  switch (op) {
    case Op::FMin:
    case Op::FMax: {
      // vrange has IEEE 754-2008's rules for NaNs and zeros.
      constexpr unsigned kSignOfResult = 4;
      return call(b, wide ? intrinsic::x86_avx512_mask_range_pd_512 : intrinsic::x86_avx512_mask_range_ps_512, type,
                  {x, operands[1], b.getInt32(kSignOfResult + (op == Op::FMax ? 1 : 0)), x, allLanes(b, x),
                   b.getInt32(kCurrentRounding)});
    }
    case Op::Ldexp:
      return call(b, intrinsic::x86_avx512_mask_scalef_ps_512, type,
                  {x, b.CreateSIToFP(operands[1], type->getWithNewType(b.getFloatTy())), x, allLanes(b, x),
                   b.getInt32(kCurrentRounding)});
    case Op::FmaToOdd: {
      constexpr unsigned kDown = 9;
      constexpr unsigned kUp = 10;
      const auto rounded = [&](unsigned direction) {
        return call(b, intrinsic::x86_avx512_vfmadd_ps_512, type, {x, operands[1], operands[2], b.getInt32(direction)});
      };
      Value* below = rounded(kDown);
      return b.CreateSelect(b.CreateIsNull(b.CreateAnd(below, 1)), rounded(kUp), below);
    }
    case Op::FlushHalves: {
      llvm::Type* halves = b.vectorOf(type->getPrimitiveSizeInBits() / 16, 16);
      Value* each = b.CreateBitCast(x, halves);
      Value* isDenormal = b.CreateIsNull(b.CreateAnd(each, b.CreateBitCast(operands[1], halves)));
      return b.CreateBitCast(b.CreateSelect(isDenormal, b.CreateAnd(each, ir::kHalf.signBit()), each), type);
    }
    case Op::FrexpMantissa:
    case Op::FrexpExponent: return frexp(b, op, x);
    case Op::S32FromFloat: {
      // The conversion gives the least integer for all that does not fit.
      Value* real = b.CreateBitCast(x, type->getWithNewType(b.getFloatTy()));
      Value* converted =
          call(b, intrinsic::x86_avx512_mask_cvttps2dq_512, type,
               {x, llvm::Constant::getNullValue(type), b.CreateFCmpORD(real, real), b.getInt32(kCurrentRounding)});
      return b.CreateSelect(b.CreateFCmpOGE(real, llvm::ConstantFP::get(real->getType(), 0x1p31)),
                            llvm::ConstantInt::get(type, INT32_MAX), converted);
    }
    case Op::PermuteBytes: return permuteBytes(b, x, operands[1], operands[2]);
    default: return dot4(b, op, x, operands[1]);
  }
}

}  // namespace

Values VectorBuilder::split(Value* vector) {
  if (const auto known = parts_.find(vector); known != parts_.end()) return known->second;
  const auto* type = llvm::cast<llvm::FixedVectorType>(vector->getType());
  const unsigned each = usesPackets() ? kPacketLanes : registerBytes * 8 / type->getScalarSizeInBits();
  if (type->getNumElements() == each) return {vector};
  Values parts;
  for (unsigned first = 0; first < waveSize; first += each)
    parts.push_back(CreateShuffleVector(vector, sequence(first, each)));
  return parts;
}

Value* VectorBuilder::join(Values parts) {
  const Values registers = parts;
  for (; parts.size() > 1; parts.resize(parts.size() / 2)) {
    const unsigned each = llvm::cast<llvm::FixedVectorType>(parts[0]->getType())->getNumElements();
    for (size_t index = 0; index < parts.size() / 2; ++index)
      parts[index] = CreateShuffleVector(parts[2 * index], parts[2 * index + 1], sequence(0, 2 * each));
  }
  parts_[parts[0]] = registers;
  return parts[0];
}

Value* VectorBuilder::halves(Value* wide, unsigned which) {
  Value* words =
      CreateShuffleVector(CreateBitCast(wide, vectorOf(2 * waveSize, 32)), llvm::createStrideMask(which, 2, waveSize));
  wholes_[words] = {wide, which};
  return words;
}

Value* VectorBuilder::pairs(Value* low, Value* high) {
  if (wholes_.contains(low) && wholes_.contains(high) && wholes_[low].second == 0 &&
      wholes_[high] == std::pair(wholes_[low].first, 1U))
    return wholes_[low].first;
  return CreateBitCast(CreateShuffleVector(low, high, llvm::createInterleaveMask(waveSize, 2)), vectorOf(waveSize, 64));
}

Value* VectorBuilder::takenHere(Value* words) {
  const auto whole = wholes_.find(words);
  return whole != wholes_.end() ? halves(whole->second.first, whole->second.second) : words;
}

void VectorBuilder::pin(Value* vector) {
  for (Value* part : split(vector))
    CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(getVoidTy(), {part->getType()}, false), "", "v", true),
               part);
}

Value* VectorBuilder::throughRegister(Value* value, const char* constraints) {
  auto* signature = llvm::FunctionType::get(value->getType(), {value->getType()}, false);
  return CreateCall(llvm::InlineAsm::get(signature, "", constraints, false), value);
}

Value* VectorBuilder::opaque(Value* vector) {
  Values parts = split(vector);
  for (Value*& part : parts) part = throughRegister(part, "=v,0");
  return join(parts);
}

Value* VectorBuilder::toMask(Value* bits) {
  if (!usesPackets()) return CreateBitCast(bits, vectorOf(waveSize, 1));
  Values signs(packets());
  for (unsigned packet = 0; packet < packets(); ++packet) signs[packet] = signsOfBits(bits, packet);
  return CreateIsNeg(join(signs));
}

Value* VectorBuilder::signsOfBits(Value* bits, unsigned packet) {
  const unsigned first = packet * kPacketLanes;
  Value* word = CreateTrunc(first < 32 ? bits : CreateLShr(bits, 32), getInt32Ty());
  return CreateShl(CreateVectorSplat(kPacketLanes, word),
                   constantVector(kPacketLanes, 32, [first](unsigned lane) { return 31 - (first + lane) % 32; }));
}

Value* VectorBuilder::bitsOfSigns(const Values& signs) {
  llvm::Type* words = signs[0]->getType();
  Value* bits = nullptr;
  for (unsigned first = 0; first < signs.size(); first += 4) {
    // Saturation keeps the signs. It works within each half of a register, so the words are then put in order.
    const auto halves = [&](unsigned packet) {
      return call(*this, intrinsic::x86_avx2_packssdw, words, {signs[packet], signs[packet + 1]});
    };
    Value* bytes = call(*this, intrinsic::x86_avx2_packsswb, words, {halves(first), halves(first + 2)});
    Value* word =
        call(*this, intrinsic::x86_avx2_pmovmskb, getInt32Ty(), {CreateShuffleVector(bytes, {0, 4, 1, 5, 2, 6, 3, 7})});
    word = CreateZExt(word, getIntNTy(waveSize));
    bits = first == 0 ? word : CreateOr(bits, CreateShl(word, 32));
  }
  return bits;
}

bool hasHostInstruction(ir::Expr e, abi::HostIsa isa) {
  if (e.op() == Op::FlushHalves) return true;
  return (isCompositeOfAvx512(e.op()) || (e.op() == Op::RoughRsqrt && e.perLane())) && !e[0].isWide() &&
         isa >= abi::HostIsa::Avx512;
}

Value* emitHostInstruction(VectorBuilder& b, Op op, std::span<Value* const> operands) {
  if (b.hasAvx512() && (op == Op::Low || op == Op::High)) return b.halves(operands[0], op == Op::High ? 1 : 0);
  if (b.hasAvx512() && op == Op::Pack) return b.pairs(operands[0], operands[1]);
  const bool everywhere =
      op == Op::Dot4S || op == Op::Dot4U || op == Op::Dot4US || op == Op::PermuteBytes || op == Op::FlushHalves;
  const bool withAvx512 = op == Op::FMin || op == Op::FMax || isCompositeOfAvx512(op) ||
                          (op == Op::S32FromFloat && operands[0]->getType()->getScalarSizeInBits() == 32);
  if (!everywhere && (!withAvx512 || !b.hasAvx512())) return nullptr;
  std::vector<Values> registers;
  for (Value* operand : operands) {
    const Values parts = b.split(operand);
    registers.resize(parts.size());
    for (size_t index = 0; index < parts.size(); ++index) registers[index].push_back(parts[index]);
  }
  Values results;
  for (const Values& parts : registers) results.push_back(emitOnRegisters(b, op, parts));
  return b.join(results);
}

Value* lookUp(VectorBuilder& b, const Values& table, Value* indices) {
  Values parts = b.split(indices);
  for (Value*& part : parts) part = lookUpRegister(b, table, part);
  return b.join(parts);
}

Value* addByteProducts(VectorBuilder& b, Value* sum, Value* unsignedBytes, Value* signedBytes) {
  return call(b, intrinsic::x86_avx512_vpdpbusd_512, sum->getType(), {sum, unsignedBytes, signedBytes});
}

DotSum addDotProduct(VectorBuilder& b, const DotSum& sum, bool firstIsSigned, Value* x, Value* y) {
  const auto accumulate = [&](Value* total, Value* unsignedBytes) {
    Values totals = b.split(total);
    const Values first = b.split(unsignedBytes);
    const Values second = b.split(y);
    for (size_t index = 0; index < totals.size(); ++index)
      totals[index] = addByteProducts(b, totals[index], first[index], second[index]);
    return b.join(totals);
  };
  if (!firstIsSigned) return {accumulate(sum.biased, x), sum.bias};
  Value* offset = llvm::ConstantInt::get(x->getType(), 0x80808080);
  return {accumulate(sum.biased, b.CreateXor(x, offset)), accumulate(sum.bias, offset)};
}

}  // namespace gfxrun::translator
