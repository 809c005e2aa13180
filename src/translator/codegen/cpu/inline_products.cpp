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

llvm::Type* registerOfFloats(VectorBuilder& b) { return llvm::FixedVectorType::get(b.getFloatTy(), kRegisterLanes); }

/// Part `which` of each of a register's words.
Value* asFloats(VectorBuilder& b, MatrixElement element, Value* words, unsigned which) {
  if (element == MatrixElement::F16) {
    Value* halves = b.CreateShuffleVector(b.CreateBitCast(words, b.vectorOf(2 * kRegisterLanes, 16)),
                                          llvm::createStrideMask(which, 2, kRegisterLanes));
    return b.CreateFPExt(b.CreateBitCast(halves, halves->getType()->getWithNewType(b.getHalfTy())),
                         registerOfFloats(b));
  }
  if (element == MatrixElement::Bf16) words = which == 0 ? b.CreateShl(words, 16) : b.CreateAnd(words, 0xffff0000);
  return b.CreateBitCast(words, registerOfFloats(b));
}

}  // namespace

bool InlineProducts::takes(ir::Value call) const {
  const auto what = ir::LibraryCall::decode(e_.function[call].imm);
  if (what.function != ir::LibraryFunction::MatrixProduct) return false;
  const MatrixProduct product = MatrixProduct::of(what);
  return e_.b.hasAvx512() && e_.isInLoop(e_.function[call]) && product.blocks == 1 && product.size >= kRegisterLanes &&
         product.depth % kStepsInTurn == 0 && !product.isInteger() && product.a != MatrixElement::F64;
}

/// Gives memory that holds a column of A, or a row of B, for each step down the depth.
Value* InlineProducts::widen(const MatrixProduct& product, std::span<const ir::Value> words) {
  VectorBuilder& b = e_.b;
  const auto [known, isNew] = widened_.try_emplace({product.call(b.waveSize).encode(), {words.begin(), words.end()}});
  if (!isNew) return known->second;
  Value* memory = known->second = e_.buffer(kFirstBuffer + widened_.size(), 4 * product.size * product.depth);
  const unsigned lanes = product.layout == ir::MatrixLayout::Interleaved ? product.size : b.waveSize;
  int64_t filled = 0;
  for (const ir::Value word : words) {
    const Values registers = b.split(e_.lanes(word));
    for (unsigned part = 0; part < 32 / bitWidth(product.a); ++part) {
      for (unsigned index = 0; index < lanes / kRegisterLanes; ++index, filled += b.registerBytes) {
        b.CreateAlignedStore(asFloats(b, product.a, registers[index], part), b.offset(memory, filled), llvm::Align(64));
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
      Value* ofA = b.CreateLoad(b.getFloatTy(), b.offset(column, step * stepBytes + 4 * (index / perRow)));
      Value* ofB = b.CreateAlignedLoad(
          registerOfFloats(b), b.offset(row, step * stepBytes + index % perRow * b.registerBytes), llvm::Align(64));
      sums[index] = b.CreateFMA(b.CreateVectorSplat(kRegisterLanes, ofA), ofB, sums[index]);
    }
  }
  for (unsigned index = 0; index < sums.size(); ++index) phis[index]->addIncoming(sums[index], loop);
  // LLVM would count with one index, and an FMA whose address has an index takes two of the processor's slots.
  const auto advanced = [&](Value* pointer) { return b.opaqueScalar(b.offset(pointer, kStepsInTurn * stepBytes)); };
  column->addIncoming(advanced(column), loop);
  Value* nextRow = advanced(row);
  row->addIncoming(nextRow, loop);
  llvm::BasicBlock* after = e_.newBlock();
  b.CreateCondBr(b.CreateICmpNE(nextRow, b.offset(right, product.depth * stepBytes)), loop, after,
                 llvm::MDBuilder(b.getContext()).createBranchWeights(product.depth, 1));
  b.SetInsertPoint(after);
}

Values InlineProducts::emit(ir::Value call) {
  VectorBuilder& b = e_.b;
  const MatrixProduct product = MatrixProduct::of(ir::LibraryCall::decode(e_.function[call].imm));
  const std::span<const ir::Value> operands = e_.function.operands(call);
  const unsigned factorWords = product.factorWords(b.waveSize);
  if (widened_.size() + 2 > kMostFactorsKept) forgetFactors();
  Value* left = widen(product, operands.first(factorWords));
  Value* right = widen(product, operands.subspan(factorWords, factorWords));

  std::vector<Values> words;
  for (const ir::Value word : operands.subspan(2 * factorWords)) words.push_back(b.split(e_.lanes(word)));
  const unsigned perRow = product.size / kRegisterLanes;
  for (unsigned firstRow = 0; firstRow < product.size; firstRow += kRegistersOfSums / perRow) {
    const auto registerOf = [&](unsigned index) -> Value*& {
      const ir::MatrixSlot slot =
          product.sumSlot(b.waveSize, 0, firstRow + index / perRow, index % perRow * kRegisterLanes);
      return words[slot.word][slot.lane / kRegisterLanes];
    };
    Values sums(kRegistersOfSums);
    for (unsigned index = 0; index < sums.size(); ++index)
      sums[index] = b.CreateBitCast(registerOf(index), registerOfFloats(b));
    multiplyRows(product, b.offset(left, 4 * firstRow), right, sums);
    for (unsigned index = 0; index < sums.size(); ++index)
      registerOf(index) = b.CreateBitCast(sums[index], b.vectorOf(kRegisterLanes, 32));
  }
  Values results;
  for (const Values& registers : words) results.push_back(b.join(registers));
  return results;
}

}  // namespace gfxrun::translator
