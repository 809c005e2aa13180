#pragma once

#include <vector>

#include "ir/core/expr.h"

namespace gfxrun::translator {

/// Walks a function in order and gives its values companions: values of one type that say something about them, and
/// that follow them through phis.
class CompanionWalk {
 public:
  CompanionWalk(ir::Function& function, ir::Type type, bool perLane)
      : function_(function),
        builder_(function),
        companions_(function.insts.size(), ir::Value::None),
        type_(type),
        perLane_(perLane) {}
  CompanionWalk(const CompanionWalk&) = delete;
  CompanionWalk& operator=(const CompanionWalk&) = delete;
  virtual ~CompanionWalk() = default;

  void run();

 protected:
  [[nodiscard]] virtual bool needsCompanion(ir::Value phi) const = 0;
  /// Must put the instruction back into the builder's block, with whatever goes before and after it.
  virtual void visit(ir::Expr e) = 0;
  virtual void visitEnd(const ir::Terminator& /*end*/) {}

  /// Zero for a value that has none.
  ir::Expr companionOf(ir::Expr e);

  ir::Function& function_;
  ir::Builder builder_;
  std::vector<ir::Value> companions_;

 private:
  ir::Type type_;
  bool perLane_;
};

}  // namespace gfxrun::translator
