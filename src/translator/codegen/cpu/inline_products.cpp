#include "translator/codegen/cpu/inline_products.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>

#include "translator/codegen/cpu/emitter.h"

namespace gfxrun::translator {
namespace {

using ir::MatrixElement;
using ir::MatrixProduct;
using llvm::Value;

constexpr unsigned kRegisterLanes = 16;
constexpr unsigned kRegistersOfSums = 16;
constexpr unsigned kStepsInTurn = 2;
/// The emitter's buffers below this serve accesses and calls.
constexpr unsigned kFirstBuffer = 2;
/// Each takes up to 8 KiB of the stack.
constexpr size_t kMostFactorsKept = 12;

/// One step takes one element of A and of B, or four bytes.
unsigned stepsOf(const MatrixProduct& product) { return product.depth / (product.isInteger() ? 4 : 1); }

llvm::Type* registerOfFloats(VectorBuilder& b) { return llvm::FixedVectorType::get(b.getFloatTy(), kRegisterLanes); }

/// What one step takes from each of a register's words.
Value* factorsIn(VectorBuilder& b, MatrixElement element, Value* words, unsigned step) {
  if (element == MatrixElement::F16) {
    Value* halves = b.CreateShuffleVector(b.CreateBitCast(words, b.vectorOf(2 * kRegisterLanes, 16)),
                                          llvm::createStrideMask(step, 2, kRegisterLanes));
    return b.CreateFPExt(b.CreateBitCast(halves, halves->getType()->getWithNewType(b.getHalfTy())),
                         registerOfFloats(b));
  }
  if (element == MatrixElement::Bf16) return step == 0 ? b.CreateShl(words, 16) : b.CreateAnd(words, 0xffff0000);
  return words;
}

}  // namespace

bool InlineProducts::takes(ir::Value call) const {
  const auto what = ir::LibraryCall::decode(e_.function[call].imm);
  if (what.function != ir::LibraryFunction::MatrixProduct) return false;
  const MatrixProduct product = MatrixProduct::of(what);
  return e_.b.hasAvx512() && e_.isInLoop(e_.function[call]) && product.blocks == 1 && product.size >= kRegisterLanes &&
         stepsOf(product) % kStepsInTurn == 0 && product.a != MatrixElement::F64 &&
         (!product.isInteger() || (product.b == MatrixElement::I8 && e_.b.isa == abi::HostIsa::Avx512Vnni));
}

/// Gives memory that holds a column of A, or a row of B, for each step down the depth.
/// Each word is first xor-ed with `flipped`.
Value* InlineProducts::widen(const MatrixProduct& product, std::span<const ir::Value> words, uint32_t flipped) {
  VectorBuilder& b = e_.b;
  const auto [known, isNew] =
      widened_.try_emplace({product.call(b.waveSize).encode(), flipped, {words.begin(), words.end()}});
  if (!isNew) return known->second;
  Value* memory = known->second = e_.buffer(kFirstBuffer + widened_.size(), 4 * product.size * stepsOf(product));
  const unsigned lanes = product.layout == ir::MatrixLayout::Interleaved ? product.size : b.waveSize;
  int64_t filled = 0;
  for (const ir::Value word : words) {
    const Values registers = b.split(b.CreateXor(e_.lanes(word), flipped));
    for (unsigned part = 0; part < stepsOf(product) * product.size / lanes / words.size(); ++part) {
      for (unsigned index = 0; index < lanes / kRegisterLanes; ++index, filled += b.registerBytes) {
        b.CreateAlignedStore(factorsIn(b, product.a, registers[index], part), b.offset(memory, filled),
                             llvm::Align(64));
      }
    }
  }
  return memory;
}

/// `sums` holds whole rows, and `left` points at the first one's element of A.
void InlineProducts::multiplyRows(const MatrixProduct& product, Value* left, Value* right, Values& sums) {
  VectorBuilder& b = e_.b;
  llvm::BasicBlock* before = b.GetInsertBlock();
  llvm::BasicBlock* loop = e_.newBlock();
  b.CreateBr(loop);
  b.SetInsertPoint(loop);
  const auto carried = [&](Value* first) {
    llvm::PHINode* phi = b.CreatePHI(first->getType(), 2);
    phi->addIncoming(first, before);
    return phi;
  };
  llvm::PHINode* column = carried(left);
  llvm::PHINode* row = carried(right);
  std::vector<llvm::PHINode*> phis;
  for (Value*& sum : sums) sum = phis.emplace_back(carried(sum));

  const int64_t stepBytes = 4 * product.size;
  const unsigned perRow = product.size / kRegisterLanes;
  for (int64_t step = 0; step < kStepsInTurn; ++step) {
    for (unsigned index = 0; index < sums.size(); ++index) {
      llvm::Type* type = sums[index]->getType();
      Value* ofA = b.CreateVectorSplat(
          kRegisterLanes,
          b.CreateLoad(type->getScalarType(), b.offset(column, step * stepBytes + 4 * (index / perRow))));
      Value* ofB = b.CreateAlignedLoad(type, b.offset(row, step * stepBytes + index % perRow * b.registerBytes),
                                       llvm::Align(64));
      sums[index] =
          product.isInteger() ? addByteProducts(b, sums[index], ofA, ofB) : b.CreateFMA(ofA, ofB, sums[index]);
    }
  }
  for (unsigned index = 0; index < sums.size(); ++index) phis[index]->addIncoming(sums[index], loop);
  // LLVM would count with one index, and an FMA whose address has an index takes two of the processor's slots.
  const auto advanced = [&](Value* pointer) { return b.opaqueScalar(b.offset(pointer, kStepsInTurn * stepBytes)); };
  column->addIncoming(advanced(column), loop);
  Value* nextRow = advanced(row);
  row->addIncoming(nextRow, loop);
  llvm::BasicBlock* after = e_.newBlock();
  b.CreateCondBr(b.CreateICmpNE(nextRow, b.offset(right, stepsOf(product) * stepBytes)), loop, after,
                 llvm::MDBuilder(b.getContext()).createBranchWeights(stepsOf(product), 1));
  b.SetInsertPoint(after);
}

Values InlineProducts::emit(ir::Value call) {
  VectorBuilder& b = e_.b;
  const MatrixProduct product = MatrixProduct::of(ir::LibraryCall::decode(e_.function[call].imm));
  const std::span<const ir::Value> operands = e_.function.operands(call);
  const unsigned factorWords = product.factorWords(b.waveSize);
  if (widened_.size() + 2 > kMostFactorsKept) forgetFactors();
  // VNNI wants unsigned bytes of A. So signed ones have 128 added, and 128 times B's column is taken off each sum.
  const uint32_t bias = product.a == MatrixElement::I8 ? 0x80808080 : 0;
  Value* left = widen(product, operands.first(factorWords), bias);
  Value* right = widen(product, operands.subspan(factorWords, factorWords), 0);
  llvm::Type* integers = b.vectorOf(kRegisterLanes, 32);
  const unsigned perRow = product.size / kRegisterLanes;
  Values excess(perRow, llvm::Constant::getNullValue(integers));
  for (unsigned index = 0; bias != 0 && index < stepsOf(product) * perRow; ++index) {
    Value* ofB = b.CreateAlignedLoad(integers, b.offset(right, index * b.registerBytes), llvm::Align(64));
    excess[index % perRow] = addByteProducts(b, excess[index % perRow], llvm::ConstantInt::get(integers, bias), ofB);
  }

  std::vector<Values> words;
  for (const ir::Value word : operands.subspan(2 * factorWords)) words.push_back(b.split(e_.lanes(word)));
  for (unsigned firstRow = 0; firstRow < product.size; firstRow += kRegistersOfSums / perRow) {
    const auto registerOf = [&](unsigned index) -> Value*& {
      const ir::MatrixSlot slot =
          product.sumSlot(b.waveSize, 0, firstRow + index / perRow, index % perRow * kRegisterLanes);
      return words[slot.word][slot.lane / kRegisterLanes];
    };
    Values sums(kRegistersOfSums);
    for (unsigned index = 0; index < sums.size(); ++index)
      sums[index] = product.isInteger() ? b.CreateSub(registerOf(index), excess[index % perRow])
                                        : b.CreateBitCast(registerOf(index), registerOfFloats(b));
    multiplyRows(product, b.offset(left, 4 * firstRow), right, sums);
    for (unsigned index = 0; index < sums.size(); ++index) registerOf(index) = b.CreateBitCast(sums[index], integers);
  }
  Values results;
  for (const Values& registers : words) results.push_back(b.join(registers));
  return results;
}

}  // namespace gfxrun::translator
