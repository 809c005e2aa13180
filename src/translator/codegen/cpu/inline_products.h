#pragma once

#include <map>

#include "ir/core/matrix.h"
#include "translator/codegen/cpu/vectors.h"

namespace gfxrun::translator {

class Emitter;

/// The matrix products of a GEMM's loop, as short loops of their own in place of calls to the engine. The sums then
/// need no copying, and a factor that several products share is widened only once. The arithmetic is the engine's, in
/// the same order.
class InlineProducts {
 public:
  explicit InlineProducts(Emitter& emitter) : e_(emitter) {}

  [[nodiscard]] bool takes(ir::Value call) const;
  /// Gives the words of the result.
  Values emit(ir::Value call);
  /// For the start of a block.
  void forgetFactors() { widened_.clear(); }

 private:
  llvm::Value* widen(const ir::MatrixProduct& product, std::span<const ir::Value> words, uint32_t flipped);
  void multiplyRows(const ir::MatrixProduct& product, llvm::Value* left, llvm::Value* right, Values& sums);

  Emitter& e_;
  std::map<std::tuple<uint64_t, uint32_t, std::vector<ir::Value>>, llvm::Value*> widened_;
};

}  // namespace gfxrun::translator
