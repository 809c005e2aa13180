#include "translator/codegen/cpu/inline_products.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>

#include "ir/core/expr.h"
#include "translator/codegen/cpu/emitter.h"

namespace gfxrun::translator {
namespace {

using ir::MatrixElement;
using ir::MatrixProduct;
using llvm::Value;

constexpr unsigned kRegistersOfSums = 16;
constexpr unsigned kStepsInTurn = 2;
/// The emitter's buffers below this serve accesses and calls.
constexpr unsigned kFirstBuffer = 2;
/// Each takes up to 16 KiB of the stack.
constexpr size_t kMostFactorsKept = 12;

/// One step down the depth takes one element of A and of B, or four bytes.
unsigned stepsOf(const MatrixProduct& product) { return product.depth / (product.isInteger() ? 4 : 1); }

}  // namespace

class InlineProducts::Product {
 public:
  Product(InlineProducts& owner, ir::Value call)
      : owner_(owner),
        e_(owner.e_),
        b_(e_.b),
        call_(e_.function[call].imm),
        product_(MatrixProduct::of(ir::LibraryCall::decode(call_))),
        operands_(e_.function.operands(call)),
        isDouble_(product_.a == MatrixElement::F64),
        elementBytes_(isDouble_ ? 8 : 4),
        registerLanes_(b_.registerBytes / elementBytes_),
        perRow_(product_.size / registerLanes_),
        stepBytes_(int64_t{product_.size} * elementBytes_),
        type_(llvm::FixedVectorType::get(product_.isInteger() ? b_.getInt32Ty()
                                         : isDouble_          ? b_.getDoubleTy()
                                                              : b_.getFloatTy(),
                                         registerLanes_)) {}

  Values emit() {
    const unsigned factorWords = product_.factorWords(b_.waveSize);
    // VNNI wants unsigned bytes of A. So signed ones have 128 added, and 128 times B's column is taken off each sum.
    const uint32_t bias = product_.a == MatrixElement::I8 ? 0x80808080 : 0;
    Value* left = widen(operands_.first(factorWords), bias);
    Value* right = widen(operands_.subspan(factorWords, factorWords), 0);
    Values excess(perRow_, llvm::Constant::getNullValue(type_));
    for (unsigned index = 0; bias != 0 && index < stepsOf(product_) * perRow_; ++index) {
      excess[index % perRow_] = addByteProducts(b_, excess[index % perRow_], llvm::ConstantInt::get(type_, bias),
                                                loadRegister(right, int64_t{index} * b_.registerBytes));
    }

    std::vector<Values> matrix = inRegisters(operands_.subspan(2 * factorWords));
    for (unsigned firstRow = 0; firstRow < product_.size; firstRow += kRegistersOfSums / perRow_) {
      const auto registerOf = [&](unsigned index) -> Value*& {
        const ir::MatrixSlot slot =
            product_.sumSlot(b_.waveSize, 0, firstRow + index / perRow_, index % perRow_ * registerLanes_);
        return matrix[slot.word / product_.wordsPerSum()][slot.lane / registerLanes_];
      };
      Values sums(kRegistersOfSums);
      for (unsigned index = 0; index < sums.size(); ++index) {
        sums[index] = b_.CreateBitCast(registerOf(index), type_);
        if (bias != 0) sums[index] = b_.CreateSub(sums[index], excess[index % perRow_]);
      }
      multiplyRows(b_.offset(left, int64_t{firstRow} * elementBytes_), right, sums);
      for (unsigned index = 0; index < sums.size(); ++index) registerOf(index) = bitsOf(sums[index]);
    }
    return inWords(matrix);
  }

 private:
  /// For each word, or each two that hold doubles, its lanes as host registers.
  std::vector<Values> inRegisters(std::span<const ir::Value> words) {
    std::vector<Values> registers;
    for (size_t word = 0; word < words.size(); word += product_.wordsPerSum()) {
      Value* first = e_.lanes(words[word]);
      registers.push_back(b_.split(isDouble_ ? b_.pairs(first, e_.lanes(words[word + 1])) : first));
    }
    return registers;
  }

  Values inWords(const std::vector<Values>& matrix) {
    Values words;
    for (const Values& registers : matrix) {
      Value* whole = b_.join(registers);
      if (isDouble_) {
        words.insert(words.end(), {b_.halves(whole, 0), b_.halves(whole, 1)});
      } else {
        words.push_back(whole);
      }
    }
    return words;
  }

  /// A double's NaN is made the canonical one here, as in the engine's routine.
  Value* bitsOf(Value* sum) {
    Value* bits = b_.CreateBitCast(sum, b_.vectorOf(registerLanes_, 8 * elementBytes_));
    if (!isDouble_) return bits;
    return b_.CreateSelect(b_.CreateFCmpUNO(sum, sum),
                           llvm::ConstantInt::get(bits->getType(), ir::kDouble.canonicalNan()), bits);
  }

  Value* loadRegister(Value* memory, int64_t offset) {
    return b_.CreateAlignedLoad(type_, b_.offset(memory, offset), llvm::Align(64));
  }

  /// What one step takes from each of a register's words.
  Value* factorsIn(Value* words, unsigned step) {
    if (product_.a == MatrixElement::Bf16) return step == 0 ? b_.CreateShl(words, 16) : b_.CreateAnd(words, 0xffff0000);
    if (product_.a != MatrixElement::F16) return words;
    Value* halves = b_.CreateShuffleVector(b_.CreateBitCast(words, b_.vectorOf(2 * registerLanes_, 16)),
                                           llvm::createStrideMask(step, 2, registerLanes_));
    return b_.CreateFPExt(b_.CreateBitCast(halves, type_->getWithNewType(b_.getHalfTy())), type_);
  }

  /// Gives memory that holds a column of A, or a row of B, for each step.
  Value* widen(std::span<const ir::Value> words, uint32_t flipped) {
    const auto [known, isNew] = owner_.widened_.try_emplace({call_, flipped, {words.begin(), words.end()}});
    if (!isNew) return known->second;
    Value* memory = known->second = e_.buffer(kFirstBuffer + owner_.widened_.size(), stepBytes_ * stepsOf(product_));
    const unsigned lanes = product_.layout == ir::MatrixLayout::Interleaved ? product_.size : b_.waveSize;
    int64_t filled = 0;
    for (const Values& registers : inRegisters(words)) {
      for (unsigned step = 0; step < (bitWidth(product_.a) == 16 ? 2 : 1); ++step) {
        for (Value* part : std::span(registers).first(lanes / registerLanes_)) {
          b_.CreateAlignedStore(factorsIn(b_.CreateXor(part, flipped), step), b_.offset(memory, filled),
                                llvm::Align(64));
          filled += b_.registerBytes;
        }
      }
    }
    return memory;
  }

  /// `sums` holds whole rows, and `left` points at the first one's element of A.
  void multiplyRows(Value* left, Value* right, Values& sums) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* loop = e_.newBlock();
    b_.CreateBr(loop);
    b_.SetInsertPoint(loop);
    const auto carried = [&](Value* first) {
      llvm::PHINode* phi = b_.CreatePHI(first->getType(), 2);
      phi->addIncoming(first, before);
      return phi;
    };
    llvm::PHINode* column = carried(left);
    llvm::PHINode* row = carried(right);
    std::vector<llvm::PHINode*> phis;
    for (Value*& sum : sums) sum = phis.emplace_back(carried(sum));

    for (int64_t start = 0; start < kStepsInTurn * stepBytes_; start += stepBytes_) {
      for (unsigned index = 0; index < sums.size(); ++index) {
        Value* place = b_.offset(column, start + index / perRow_ * elementBytes_);
        Value* ofA = b_.CreateVectorSplat(registerLanes_, b_.CreateLoad(type_->getScalarType(), place));
        Value* ofB = loadRegister(row, start + index % perRow_ * b_.registerBytes);
        sums[index] =
            product_.isInteger() ? addByteProducts(b_, sums[index], ofA, ofB) : b_.CreateFMA(ofA, ofB, sums[index]);
      }
    }
    for (unsigned index = 0; index < sums.size(); ++index) phis[index]->addIncoming(sums[index], loop);
    // LLVM would count with one index, and an FMA whose address has an index takes two of the processor's slots.
    const auto advanced = [&](Value* pointer) {
      return b_.opaqueScalar(b_.offset(pointer, kStepsInTurn * stepBytes_));
    };
    column->addIncoming(advanced(column), loop);
    Value* nextRow = advanced(row);
    row->addIncoming(nextRow, loop);
    llvm::BasicBlock* after = e_.newBlock();
    b_.CreateCondBr(b_.CreateICmpNE(nextRow, b_.offset(right, stepsOf(product_) * stepBytes_)), loop, after,
                    llvm::MDBuilder(b_.getContext()).createBranchWeights(stepsOf(product_), 1));
    b_.SetInsertPoint(after);
  }

  InlineProducts& owner_;
  Emitter& e_;
  VectorBuilder& b_;
  uint64_t call_;
  MatrixProduct product_;
  std::span<const ir::Value> operands_;
  bool isDouble_;
  unsigned elementBytes_;  ///< Of a sum, and of a factor once it is widened.
  unsigned registerLanes_;
  unsigned perRow_;  ///< The registers that one row of sums takes.
  int64_t stepBytes_;
  llvm::FixedVectorType* type_;  ///< Of a register of sums.
};

bool InlineProducts::takes(ir::Value call) const {
  const auto what = ir::LibraryCall::decode(e_.function[call].imm);
  if (what.function != ir::LibraryFunction::MatrixProduct) return false;
  const MatrixProduct product = MatrixProduct::of(what);
  return e_.b.hasAvx512() && e_.isInLoop(e_.function[call]) && product.blocks == 1 && product.size >= 16 &&
         stepsOf(product) % kStepsInTurn == 0 &&
         (!product.isInteger() || (product.b == MatrixElement::I8 && e_.b.isa == abi::HostIsa::Avx512Vnni));
}

Values InlineProducts::emit(ir::Value call) {
  if (widened_.size() + 2 > kMostFactorsKept) forgetFactors();
  return Product(*this, call).emit();
}

}  // namespace gfxrun::translator
