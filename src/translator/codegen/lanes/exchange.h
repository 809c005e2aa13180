#pragma once

#include <map>
#include <utility>
#include <vector>

#include "translator/codegen/lanes/target.h"

namespace gfxrun::translator::lanes {

/// Values that depend on a thread's place in its bundle.
class Exchange {
 public:
  Exchange(llvm::IRBuilder<>& irBuilder, Target& gpu) : builder(irBuilder), target(gpu) {}

  llvm::Value* bitOfThread(llvm::Value* bits);
  /// One value for each thread: a formula in its number if a simple one fits, else a table.
  llvm::Value* constant(llvm::IntegerType* type, std::span<const uint64_t> values);

  struct Source {
    llvm::Value* value;
    unsigned thread;
  };
  /// Gives each thread the value of another, by a pattern that is known now. Equal reads in one block are made once.
  llvm::Value* gather(llvm::function_ref<Source(unsigned thread)> sourceOf);
  /// The operand word that holds an element of a matrix, whose words start at `firstWord`.
  [[nodiscard]] Source find(const WordsBySlot& operands, unsigned firstWord, ir::MatrixSlot place) const {
    return {operands[place.lane / target.width()][firstWord + place.word], place.lane % target.width()};
  }

  llvm::IRBuilder<>& builder;
  Target& target;

 private:
  llvm::Value* movedBits(llvm::Value* thread, std::span<const uint64_t> values);

  unsigned tables_ = 0;
  llvm::BasicBlock* block_ = nullptr;
  std::map<std::pair<llvm::Value*, std::vector<uint64_t>>, llvm::Value*> reads_;
};

struct MatrixIndex {
  unsigned block;
  unsigned row;
  unsigned column;
};

/// Which element of D each lane holds in each word: the inverse of MatrixProduct::sumSlot, by word and then lane.
std::vector<std::vector<MatrixIndex>> sumIndices(const ir::MatrixProduct& product, unsigned waveSize);

/// With no help from a matrix unit.
WordsBySlot emitLibraryCall(ir::LibraryCall call, const WordsBySlot& operands, Exchange& exchange);

}  // namespace gfxrun::translator::lanes
