#pragma once

#include <map>
#include <optional>
#include <vector>

#include "translator/codegen/lanes/target.h"

namespace gfxrun::translator::nvptx {

/// Wave IR widens 16-bit floats, computes, and narrows again. That rounds as PTX's own f16 arithmetic does, which also
/// takes both halves of a packed instruction at once.
class Halves {
 public:
  Halves(const ir::Function& function, llvm::IRBuilder<>& builder);

  /// Null unless `value` narrows a sum, a product or a fused one of 16-bit floats.
  llvm::Value* emit(ir::Value value, unsigned slot, lanes::ValueOf valueOf);

 private:
  /// One half of a word, or of a constant.
  struct Source {
    ir::Value word = ir::Value::None;
    uint16_t constant = 0;
    bool high = false;
    bool absolute = false;
    bool negated = false;
  };
  struct Operation {
    ir::Op op;
    std::vector<Source> sources;
    ir::Value lower = ir::Value::None;  ///< The operation that this one is the upper half of.
    ir::Value upper = ir::Value::None;
  };

  [[nodiscard]] std::optional<Source> sourceOf(ir::Value widened) const;
  [[nodiscard]] std::optional<Operation> operationOf(ir::Value value) const;
  llvm::Value* join(Source lower, Source upper, unsigned slot, lanes::ValueOf valueOf);

  const ir::Function& f_;
  llvm::IRBuilder<>& b_;
  std::map<ir::Value, Operation> operations_;
  std::map<std::pair<ir::Value, unsigned>, llvm::Value*> results_;  ///< Both halves, by the lower one and its slot.
};

}  // namespace gfxrun::translator::nvptx
