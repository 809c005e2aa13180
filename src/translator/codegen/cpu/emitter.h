#pragma once

#include <functional>
#include <unordered_map>

#include "ir/wave_context.h"
#include "translator/codegen/cpu/vectors.h"

namespace gfxrun::translator {

/// Turns one function of wave IR into LLVM IR.
class Emitter {
 public:
  Emitter(llvm::Module& module, const ir::Function& source, const ir::Request& wanted);

  void emitFunction();

  const ir::Function& function;
  const ir::Request& request;
  VectorBuilder b;

  /// A value as it is: a scalar if it is uniform.
  llvm::Value* get(ir::Value value);
  /// As a vector.
  llvm::Value* lanes(ir::Value value);

  llvm::Value* context() { return target_->getArg(0); }
  /// A field of the ir::WaveContext that stays the same while the wave runs.
  llvm::Value* field(llvm::Type* type, size_t offset);
  /// Aligned memory on the stack for vectors that the engine reads or writes. Each `which` has its own.
  llvm::Value* buffer(unsigned which, size_t bytes);
  /// Calls a function of the context's. A rare call goes through a stub that keeps every register, so that the code
  /// around it need not.
  llvm::Value* callEngine(size_t functionField, const Values& arguments, bool rare);
  /// The results of `usual` if `condition` holds, else those of `rare`.
  Values either(llvm::Value* condition, const std::function<Values()>& usual, const std::function<Values()>& rare);
  /// The number of the next access's ir::Range.
  uint16_t nextRange() { return ranges_++ % ir::kRangesPerKernel; }

  /// Whether an access of no known shape is worth the long code of a gather or a scatter.
  [[nodiscard]] bool deservesInlining(const ir::Inst& access) const {
    constexpr unsigned kMostInlinedOutsideLoops = 48;
    return inCycle_[access.block] || shapelessOutsideLoops_ <= kMostInlinedOutsideLoops;
  }

 private:
  void findRarelyNeeded();
  llvm::Type* typeOf(const ir::Inst& inst);
  llvm::Value* emitLeaf(ir::Value value);
  llvm::Value* emit(ir::Value value);
  llvm::Value* emitDotChain(ir::Value value);
  llvm::Value* emitPermute(ir::Value value);
  Values emitLibraryCall(ir::Value value);
  llvm::Value* emitService(ir::Value value);
  void emitEnd(ir::BlockId id);

  llvm::Function* target_;
  std::vector<llvm::Value*> values_;
  std::unordered_map<ir::Value, Values> tuples_;
  /// Per-lane addresses that only an access's rare path needs. They are computed there.
  std::vector<bool> rarelyNeeded_;
  std::unordered_map<ir::Value, DotSum> dotSums_;
  std::vector<llvm::BasicBlock*> starts_;
  std::vector<llvm::AllocaInst*> buffers_;
  unsigned ranges_ = 0;
  std::vector<bool> inCycle_;
  unsigned shapelessOutsideLoops_ = 0;
};

/// Emits a Load, Store or Atomic, and gives the words of its result.
Values emitAccess(Emitter& emitter, ir::Value access);

}  // namespace gfxrun::translator
