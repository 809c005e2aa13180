#pragma once

#include <llvm/IR/IRBuilder.h>

#include <span>
#include <unordered_map>
#include <vector>

#include "abi/protocol.h"
#include "ir/core/function.h"

namespace gfxrun::translator {

using Values = std::vector<llvm::Value*>;

/// An IRBuilder that knows the width of the wave and that of the host's registers.
class VectorBuilder : public llvm::IRBuilder<> {
 public:
  VectorBuilder(llvm::LLVMContext& context, unsigned lanes, abi::HostIsa host)
      : IRBuilder(context), waveSize(lanes), isa(host), registerBytes(host == abi::HostIsa::Avx2 ? 32 : 64) {}

  const unsigned waveSize;
  const abi::HostIsa isa;
  const unsigned registerBytes;

  static constexpr unsigned kPacketLanes = 8;

  [[nodiscard]] bool hasAvx512() const { return isa >= abi::HostIsa::Avx512; }
  /// See packets.cpp.
  [[nodiscard]] bool usesPackets() const { return !hasAvx512(); }
  [[nodiscard]] unsigned packets() const { return waveSize / kPacketLanes; }
  llvm::FixedVectorType* vectorOf(unsigned count, unsigned bits) {
    return llvm::FixedVectorType::get(getIntNTy(bits), count);
  }
  llvm::Value* splat(llvm::Value* scalar) { return CreateVectorSplat(waveSize, scalar); }
  llvm::Value* offset(llvm::Value* pointer, int64_t bytes) { return CreatePtrAdd(pointer, getInt64(bytes)); }
  llvm::Value* loadUnaligned(llvm::Type* type, llvm::Value* pointer) {
    return CreateAlignedLoad(type, pointer, llvm::Align(1));
  }
  void prefetch(llvm::Value* pointer) {
    CreateIntrinsic(llvm::Intrinsic::prefetch, {getPtrTy()}, {pointer, getInt32(0), getInt32(3), getInt32(1)});
  }
  llvm::Value* ballot(llvm::Value* mask) { return CreateBitCast(mask, getIntNTy(waveSize)); }
  llvm::Value* toMask(llvm::Value* bits);
  llvm::Value* signsOfBits(llvm::Value* bits, unsigned packet);
  llvm::Value* bitsOfSigns(const Values& signs);

  template <typename ValueOf>
  llvm::Value* constantVector(unsigned count, unsigned bits, ValueOf valueOf) {
    std::vector<llvm::Constant*> elements;
    elements.reserve(count);
    for (unsigned index = 0; index < count; ++index)
      elements.push_back(getIntN(bits, static_cast<uint64_t>(valueOf(index)) & (~uint64_t{0} >> (64 - bits))));
    return llvm::ConstantVector::get(elements);
  }

  /// A vector as host registers or packets, and back.
  Values split(llvm::Value* vector);
  llvm::Value* join(Values parts);
  /// The low (0) or the high (1) word of each lane, and back. One shuffle fills a register, where LLVM's own narrowing
  /// and widening take five.
  llvm::Value* halves(llvm::Value* wide, unsigned which);
  llvm::Value* pairs(llvm::Value* low, llvm::Value* high);
  /// The same words. If halves() made them, it makes them again, since LLVM merges shuffles only within a block.
  llvm::Value* takenHere(llvm::Value* words);
  /// Has the vector computed here. LLVM would otherwise move the work down to the block that uses it.
  void pin(llvm::Value* vector);
  /// The same vector, of whose making LLVM then knows nothing.
  llvm::Value* opaque(llvm::Value* vector);
  llvm::Value* opaqueScalar(llvm::Value* scalar) { return throughRegister(scalar, "=r,0"); }

 private:
  llvm::Value* throughRegister(llvm::Value* value, const char* constraints);

  std::unordered_map<llvm::Value*, Values> parts_;                              ///< Of the vectors that join() made.
  std::unordered_map<llvm::Value*, std::pair<llvm::Value*, unsigned>> wholes_;  ///< The arguments of halves().
};

/// For each lane, the word at its index in a table, which is a power of two of host registers. Indices wrap around.
llvm::Value* lookUp(VectorBuilder& b, const Values& table, llvm::Value* indices);

/// For one host register: adds the four products of each word's unsigned and signed bytes. It needs VNNI.
llvm::Value* addByteProducts(VectorBuilder& b, llvm::Value* sum, llvm::Value* unsignedBytes, llvm::Value* signedBytes);

/// VNNI multiplies unsigned by signed bytes, so a signed factor has 128 added, and the sum is `biased - bias`. Kept
/// apart along a chain of products, the bias depends on one factor only, and is shared by every chain with that factor.
struct DotSum {
  llvm::Value* biased;
  llvm::Value* bias;
};
DotSum addDotProduct(VectorBuilder& b, const DotSum& sum, bool firstIsSigned, llvm::Value* x, llvm::Value* y);

/// The host's own instruction for a per-lane operation, or null if LLVM finds the best code by itself.
llvm::Value* emitHostInstruction(VectorBuilder& b, ir::Op op, std::span<llvm::Value* const> operands);

}  // namespace gfxrun::translator
