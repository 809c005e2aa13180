// A GEMM adds product after product to the same sums. One deeper product does the same arithmetic in the same order,
// and moves the sums in and out once.

#include <vector>

#include "ir/core/matrix.h"
#include "ir/passes/passes.h"

namespace gfxrun::ir {
namespace {

bool isProduct(const Inst& inst) {
  return inst.op == Op::Library && LibraryCall::decode(inst.imm).function == LibraryFunction::MatrixProduct;
}

MatrixProduct productOf(const Inst& inst) { return MatrixProduct::of(LibraryCall::decode(inst.imm)); }

/// The product in the same block whose results are `sums`, in order, and are used nowhere else.
Value soleSource(const Function& function, std::span<const Value> sums, BlockId block,
                 const std::vector<uint32_t>& uses) {
  if (function[sums[0]].op != Op::Extract) return Value::None;
  const Value source = function.operand(sums[0], 0);
  if (!isProduct(function[source]) || function[source].block != block || uses[indexOf(source)] != sums.size())
    return Value::None;
  for (size_t word = 0; word < sums.size(); ++word) {
    const Inst& sum = function[sums[word]];
    if (sum.op != Op::Extract || sum.imm != word || function.operand(sums[word], 0) != source ||
        uses[indexOf(sums[word])] != 1)
      return Value::None;
  }
  return source;
}

void absorbEarlierProduct(Function& function, Value later, const std::vector<uint32_t>& uses,
                          const ProductFilter& isWanted) {
  const unsigned waveSize = function.waveSize();
  MatrixProduct product = productOf(function[later]);
  const std::span<const Value> own = function.operands(later);
  const unsigned ownWords = product.factorWords(waveSize);
  const Value earlier = soleSource(function, own.subspan(2 * ownWords), function[later].block, uses);
  if (earlier == Value::None) return;
  MatrixProduct first = productOf(function[earlier]);
  const std::span<const Value> taken = function.operands(earlier);
  const unsigned takenWords = first.factorWords(waveSize);
  const unsigned depth = first.depth + product.depth;
  first.depth = product.depth;
  if (first != product || depth > MatrixProduct::kMostDepth) return;
  product.depth = depth;
  if (product.factorsPerLane(waveSize) > MatrixProduct::kMostFactorsPerLane || (isWanted && !isWanted(product))) return;

  std::vector<Value> operands;
  for (const auto part : {taken.first(takenWords), own.first(ownWords), taken.subspan(takenWords, takenWords),
                          own.subspan(ownWords, ownWords), taken.subspan(2 * takenWords)}) {
    operands.insert(operands.end(), part.begin(), part.end());
  }
  function.setOperands(later, operands);
  function[later].imm = product.call(waveSize).encode();
}

}  // namespace

void chainMatrixProducts(Function& function, const ProductFilter& isWanted) {
  std::vector<uint32_t> uses(function.insts.size());
  function.forEachUse([&](Value& used) { ++uses[indexOf(used)]; });
  for (const Block& block : function.blocks) {
    for (const Value value : block.body) {
      if (isProduct(function[value])) absorbEarlierProduct(function, value, uses, isWanted);
    }
  }
  removeDeadCode(function);
}

}  // namespace gfxrun::ir
