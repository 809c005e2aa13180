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
  class Product;

  Emitter& e_;
  /// Memory that holds a factor, by the product's call, what its words were xor-ed with, and those words.
  std::map<std::tuple<uint64_t, uint32_t, std::vector<ir::Value>>, llvm::Value*> widened_;
};

}  // namespace gfxrun::translator
