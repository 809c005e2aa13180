#pragma once

#include <functional>

#include "ir/core/expr.h"
#include "ir/core/matrix.h"
#include "ir/pipeline/options.h"

namespace gfxrun::ir {

/// What will run the function.
enum class Backend : uint8_t { Interpreter, HostCode, Ptx };

struct PipelineOptions {
  Backend backend = Backend::Interpreter;
  PassSet leftOut;
  Variant variant;
  bool wavesAreFull = false;  ///< Every lane of every wave holds a work-item.
  /// Adds what tools want to watch. It sees optimised code whose composite operations are still whole, and may leave
  /// Inst::perLane out of date.
  std::function<void(Function&)> instrument;
  /// Whether the back end has an instruction of its own for a composite operation.
  std::function<bool(Expr)> isNative;
  std::function<bool(const MatrixProduct&)> wantsProduct;  ///< If set, it limits the chains of matrix products.
};

/// Takes a function as it was lifted, and leaves it compact and verified, ready for its back end. Throws Error.
void runPipeline(Function& function, const PipelineOptions& options);

}  // namespace gfxrun::ir
