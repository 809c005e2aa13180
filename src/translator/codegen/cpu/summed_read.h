#pragma once

#include "translator/codegen/cpu/emitter.h"

namespace gfxrun::translator {

/// Adds a wave's read to abi::ReadSums without a call, as the engine's SummedReads would.
class SummedRead {
 public:
  SummedRead(Emitter& emitter, uint8_t range, uint32_t pc);

  /// The read covers so many bytes from a pointer, which `withRepeats` counts once for each word of a lane that has
  /// them.
  void include(llvm::Value* pointer, int64_t bytes, int64_t withRepeats);
  [[nodiscard]] llvm::Value* isAllowed() const { return isAllowed_; }
  void add();

 private:
  struct Piece {
    llvm::Value* address;
    llvm::Value* block;
    int64_t bytes;
  };

  llvm::Value* load(llvm::Type* type, llvm::Value* base, size_t field) {
    return b_.CreateLoad(type, b_.offset(base, field));
  }
  void combineInto(llvm::Value* place, llvm::Intrinsic::ID how, llvm::Value* value);
  void orInto(llvm::Value* place, llvm::Value* bits);
  void mark(const Piece& piece);

  VectorBuilder& b_;
  uint32_t pc_;
  llvm::Value* sums_;
  llvm::Value* site_;
  llvm::Value* isAllowed_;
  std::vector<Piece> pieces_;
  int64_t withRepeats_ = 0;
};

}  // namespace gfxrun::translator
