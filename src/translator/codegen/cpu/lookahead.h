#pragma once

#include <set>
#include <unordered_map>

#include "translator/codegen/cpu/vectors.h"

namespace gfxrun::translator {

class Emitter;

/// Prefetches what a later group will touch. A card hides the wait for memory by running other waves, and a CPU by
/// running ahead in a loop. A wave on a CPU has neither: it touches a few cache lines and ends. But a thread takes its
/// groups in order, and an address mostly moves by a fixed step from one group to the next. In a long loop, as over the
/// tiles of a matrix product, it prefetches for the next turn instead.
class Lookahead {
 public:
  /// The steps are computed before `entry`, an instruction at the function's start.
  Lookahead(Emitter& emitter, llvm::Instruction* entry);

  /// How far to look ahead of an access, or null. `address` stands for its lanes' addresses, and leads to `pointer`.
  llvm::Value* stepFor(ir::Value access, ir::Value address, llvm::Value* pointer);
  /// Likewise, but only in a long loop.
  llvm::Value* stepInLoop(ir::Value access, llvm::Value* pointer);
  /// Whether no earlier access of the block has prefetched the line at this distance from the address.
  bool isNewLine(ir::Value access, ir::Value address, int64_t distance);

 private:
  /// How much a value grows with GroupIdX, in 64 bits. Null if that is zero or unknown. It need not be exact.
  llvm::Value* stepOf(ir::Value value);
  llvm::Value* deriveStep(ir::Value value);
  /// The value itself if it is the same in the whole launch, else null.
  llvm::Value* invariant(ir::Value value);
  llvm::Value* sum(llvm::Value* x, llvm::Value* y);

  Emitter& e_;
  llvm::Instruction* entry_;
  unsigned groupsAhead_;
  std::vector<bool> inLongLoop_;  ///< By block.
  std::unordered_map<ir::Value, llvm::Value*> steps_;
  std::unordered_map<ir::Value, llvm::Value*> invariants_;
  std::set<std::tuple<ir::BlockId, ir::Value, ir::Value, int64_t>> prefetchedLines_;
};

}  // namespace gfxrun::translator
