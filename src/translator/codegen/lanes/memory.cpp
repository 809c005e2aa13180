// Range checks, unaligned addresses and atomics, in terms of the aligned transfers that every target has.

#include "translator/codegen/lanes/memory.h"

#include <algorithm>
#include <optional>

namespace gfxrun::translator::lanes {
namespace {

using ir::AtomicOp;
using ir::Space;
using llvm::Value;
using Rmw = llvm::AtomicRMWInst;

constexpr unsigned kWidestTransfer = 16;
constexpr auto kRelaxed = llvm::AtomicOrdering::Monotonic;

std::optional<Rmw::BinOp> nativeForm(AtomicOp op) {
  switch (op) {
    case AtomicOp::Swap: return Rmw::Xchg;
    case AtomicOp::Add: return Rmw::Add;
    case AtomicOp::Sub: return Rmw::Sub;
    case AtomicOp::SubClamp: return Rmw::USubSat;
    case AtomicOp::SubIfFits: return Rmw::USubCond;
    case AtomicOp::MinS: return Rmw::Min;
    case AtomicOp::MinU: return Rmw::UMin;
    case AtomicOp::MaxS: return Rmw::Max;
    case AtomicOp::MaxU: return Rmw::UMax;
    case AtomicOp::And: return Rmw::And;
    case AtomicOp::Or: return Rmw::Or;
    case AtomicOp::Xor: return Rmw::Xor;
    case AtomicOp::Increment: return Rmw::UIncWrap;
    case AtomicOp::Decrement: return Rmw::UDecWrap;
    case AtomicOp::FMin: return Rmw::FMin;
    case AtomicOp::FMax: return Rmw::FMax;
    case AtomicOp::FAdd:
    case AtomicOp::FAddFlushing:  // As the native form does in global memory.
    case AtomicOp::PackedAddF16:
    case AtomicOp::PackedAddBf16: return Rmw::FAdd;
    default: return std::nullopt;
  }
}

class AccessEmitter {
 public:
  AccessEmitter(llvm::IRBuilder<>& builder, Target& target, const LaneAccess& access)
      : b_(builder),
        target_(target),
        access_(access),
        data_(std::span(access.operands).subspan(ir::kData)),
        whole_{.space = access.what.space,
               .address = access.operands[ir::kAddress],
               .offset = access.what.offset,
               .bytes = access.what.bytes,
               .enabled = access.operands[ir::kMask],
               .coherent = access.what.isCoherent()} {
    locate();
  }

  Words emit() {
    if (checksRange_ && (whole_.bytes <= 4 || access_.op == ir::Op::Atomic)) {
      whole_.enabled = both(whole_.enabled, hasRoomFor(whole_.bytes));
      checksRange_ = false;
    }
    if (access_.op == ir::Op::Atomic) return onlyIf(b_, whole_.enabled, zeros(), [&] { return atomic(); });

    const unsigned natural = std::min(whole_.bytes & -whole_.bytes, kWidestTransfer);
    // Another wave may be watching a flag, and must not see half of it. Those of 16 bytes never lie in buffers.
    const bool mayBeFlag = (whole_.bytes <= 8 || access_.what.space <= Space::Flat) && whole_.space != Space::Lds &&
                           (!isLoad() || whole_.coherent);
    // More pieces than two cost more than a test of the address.
    const bool splits =
        !mayBeFlag && 2 * access_.alignment >= natural && (access_.alignment >= 4 || (isLoad() && whole_.bytes == 2));
    const unsigned piece = splits ? std::min(natural, access_.alignment) : natural;
    const bool aligned = access_.alignment >= piece;
    if (aligned && !checksRange_) return inPieces(whole_, piece, data_);
    if (isLoad() && whole_.bytes == 4) return loadUnaligned(whole_);

    Value* easy = aligned ? b_.getTrue() : isMultiple(whole_, piece);
    if (checksRange_) easy = both(easy, hasRoomFor(whole_.bytes));
    Value* hard = both(whole_.enabled, b_.CreateNot(easy));
    if (checksRange_) hard = both(hard, hasRoomFor(4));
    // The rare way comes first. Merging with its result afterwards would make the thread wait for the usual load at
    // once.
    const Words rare = onlyIf(b_, hard, zeros(), [&] { return wordByWord(); });
    Transfer usual = limitedTo(whole_, easy);
    usual.otherwise = rare;
    return inPieces(usual, piece, data_);
  }

 private:
  [[nodiscard]] bool isLoad() const { return access_.op == ir::Op::Load; }
  Value* both(Value* a, Value* c) { return a == b_.getTrue() ? c : b_.CreateAnd(a, c); }
  Value* plus(Value* a, int64_t n) { return b_.CreateAdd(a, llvm::ConstantInt::getSigned(a->getType(), n)); }
  Value* widened(Value* a) { return b_.CreateZExt(a, b_.getInt64Ty()); }
  Value* isMultiple(const Transfer& t, unsigned bytes) {
    return b_.CreateIsNull(b_.CreateAnd(plus(b_.CreateTrunc(t.address, b_.getInt32Ty()), t.offset), bytes - 1));
  }
  Words zeros() { return Words(access_.what.words(), b_.getInt32(0)); }

  /// In a buffer. All but one comparison is the same for every lane.
  Value* hasRoomFor(unsigned bytes) {
    Value* offset = access_.operands[ir::kAddress];
    Value* limit = access_.operands[ir::kLimit];
    const int64_t last = int64_t{access_.what.offset} + bytes - 1;
    if (last < 0) return b_.CreateICmpSLT(widened(offset), plus(widened(limit), -last));
    return b_.CreateICmpULT(offset, b_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, limit, b_.getInt32(last)));
  }

  Transfer limitedTo(Transfer transfer, Value* condition) {
    transfer.enabled = both(transfer.enabled, condition);
    return transfer;
  }

  void locate() {
    Value* guest = whole_.address;
    if (whole_.space == Space::Buffer) {
      checksRange_ = true;
      whole_.address = b_.CreateAdd(access_.operands[ir::kBase], widened(guest));
      whole_.space = Space::Global;
    } else if (whole_.space != Space::Global) {
      whole_.address = target_.address(whole_.space, guest, access_.slot);
    }
    if (whole_.space == Space::Lds && (!isLoad() || access_.checksLdsLoads)) {
      // Assembly kernels turn a lane's store off by sending it out of range.
      whole_.enabled = both(whole_.enabled, b_.CreateICmpULT(plus(guest, whole_.offset), target_.ldsSize()));
    }
  }

  Words inPieces(const Transfer& transfer, unsigned piece, std::span<Value* const> data) {
    Words words;
    for (unsigned done = 0; done < transfer.bytes; done += piece) {
      Transfer part = transfer;
      part.offset += static_cast<int32_t>(done);
      part.bytes = piece;
      if (!part.otherwise.empty()) part.otherwise = part.otherwise.subspan(done / 4);
      const uint64_t shift = uint64_t{8} * (done % 4);
      if (isLoad() && shift != 0) {
        words.back() = b_.CreateOr(words.back(), b_.CreateShl(target_.load(part)[0], shift));
      } else if (isLoad()) {
        words.append(target_.load(part));
      } else if (shift != 0) {
        target_.store(part, Words{b_.CreateLShr(data[done / 4], shift)});
      } else {
        target_.store(part, data.subspan(done / 4, (piece + 3) / 4));
      }
    }
    return words;
  }

  Value* shiftRight(Value* high, Value* low, Value* count) {
    return b_.CreateIntrinsic(llvm::Intrinsic::fshr, {b_.getInt32Ty()}, {high, low, count});
  }

  /// From the aligned words that hold it. The last is loaded only if it holds a part, so it cannot fault.
  Words loadUnaligned(const Transfer& transfer) {
    Value* exact = plus(transfer.address, transfer.offset);
    Value* skipped = b_.CreateAnd(b_.CreateTrunc(exact, b_.getInt32Ty()), 3);
    Transfer first = transfer;
    first.address = b_.CreateAnd(exact, llvm::ConstantInt::getSigned(exact->getType(), -4));
    first.offset = 0;
    Transfer last = limitedTo(first, b_.CreateIsNotNull(skipped));
    last.offset = static_cast<int32_t>(transfer.bytes);
    last.bytes = 4;
    Words words = inPieces(first, 4, {});
    words.append(target_.load(last));
    for (size_t word = 0; word + 1 < words.size(); ++word)
      words[word] = shiftRight(words[word + 1], words[word], b_.CreateShl(skipped, 3));
    words.pop_back();
    return words;
  }

  /// In a loop, since this is rare, and spelling it out would make many kernels twice as long.
  void storeByteByByte(const Transfer& transfer) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    auto* again = llvm::BasicBlock::Create(b_.getContext(), "", before->getParent());
    auto* done = llvm::BasicBlock::Create(b_.getContext(), "", before->getParent());
    Value* end = plus(transfer.address, transfer.bytes);
    b_.CreateBr(again);
    b_.SetInsertPoint(again);
    Words state{transfer.address};
    state.append(data_.begin(), data_.begin() + access_.what.words());
    llvm::SmallVector<llvm::PHINode*> phis;
    for (Value* start : state) {
      phis.push_back(b_.CreatePHI(start->getType(), 2));
      phis.back()->addIncoming(start, before);
    }
    Transfer part = transfer;
    part.address = phis[0];
    part.bytes = access_.alignment;
    target_.store(part, Words{phis[1]});
    Value* next = plus(phis[0], part.bytes);
    phis[0]->addIncoming(next, again);
    for (size_t word = 1; word < phis.size(); ++word) {
      phis[word]->addIncoming(
          shiftRight(phis[std::min(word + 1, phis.size() - 1)], phis[word], b_.getInt32(8 * part.bytes)), again);
    }
    forbidUnrolling(*b_.CreateCondBr(b_.CreateICmpEQ(next, end), done, again));
    b_.SetInsertPoint(done);
  }

  Words wordByWord() {
    if (access_.alignment < 4 && whole_.bytes > 4 && !checksRange_) {
      Transfer all = whole_;
      all.enabled = b_.getTrue();
      if (isLoad()) return loadUnaligned(all);
      Value* aligned = isMultiple(all, 4);
      inPieces(limitedTo(all, aligned), 4, data_);
      return onlyIf(b_, b_.CreateNot(aligned), {}, [&] {
        storeByteByByte(all);
        return Words{};
      });
    }
    Words words;
    for (unsigned word = 0; word < access_.what.words(); ++word) {
      Transfer part = whole_;
      part.offset += static_cast<int32_t>(4 * word);
      part.bytes = std::min(whole_.bytes, 4U);
      part.enabled = checksRange_ ? hasRoomFor(4 * word + 4) : b_.getTrue();
      const auto data = isLoad() ? data_ : data_.subspan(word, 1);
      if (access_.alignment >= 4 || part.bytes < 4) {
        words.append(inPieces(part, std::min(access_.alignment, part.bytes), data));
      } else if (isLoad()) {
        words.append(loadUnaligned(part));
      } else {
        Value* aligned = isMultiple(part, 4);
        inPieces(limitedTo(part, aligned), 4, data);
        inPieces(limitedTo(part, b_.CreateNot(aligned)), access_.alignment, data);
      }
    }
    return words;
  }

  Value* operand(size_t index) {
    if (whole_.bytes == 4) return data_[index];
    return b_.CreateOr(widened(data_[2 * index]), b_.CreateShl(widened(data_[2 * index + 1]), 32));
  }

  Value* asNumber(Value* bits) {
    switch (access_.what.atomic) {
      case AtomicOp::PackedAddF16: return b_.CreateBitCast(bits, llvm::FixedVectorType::get(b_.getHalfTy(), 2));
      case AtomicOp::PackedAddBf16: return b_.CreateBitCast(bits, llvm::FixedVectorType::get(b_.getBFloatTy(), 2));
      case AtomicOp::FAdd:
      case AtomicOp::FAddFlushing:
      case AtomicOp::FMin:
      case AtomicOp::FMax:
      case AtomicOp::CompareSwapFloat:
        return b_.CreateBitCast(bits, whole_.bytes == 4 ? b_.getFloatTy() : b_.getDoubleTy());
      default: return bits;
    }
  }

  Value* updated(Value* old) {
    if (access_.what.atomic == AtomicOp::FAdd) {
      return b_.CreateBitCast(b_.CreateFAdd(asNumber(old), asNumber(operand(0))), old->getType());
    }
    if (access_.what.atomic == AtomicOp::ReverseSub) return b_.CreateSub(operand(0), old);
    if (access_.what.atomic == AtomicOp::MaskOr) {
      return b_.CreateOr(b_.CreateAnd(old, b_.CreateNot(operand(0))), operand(1));
    }
    return b_.CreateSelect(b_.CreateFCmpOEQ(asNumber(old), asNumber(operand(1))), operand(0), old);
  }

  Value* retryUntilUnchanged(Value* pointer, llvm::Type* type) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    auto* again = llvm::BasicBlock::Create(b_.getContext(), "", before->getParent());
    auto* done = llvm::BasicBlock::Create(b_.getContext(), "", before->getParent());
    b_.CreateBr(again);
    b_.SetInsertPoint(again);
    llvm::PHINode* guess = b_.CreatePHI(type, 2);
    Value* old = target_.compareSwap(pointer, guess, updated(guess));
    guess->addIncoming(llvm::Constant::getNullValue(type), before);
    guess->addIncoming(old, again);
    b_.CreateCondBr(b_.CreateOr(b_.CreateICmpEQ(old, guess), b_.CreateICmpEQ(updated(old), old)), done, again);
    b_.SetInsertPoint(done);
    return old;
  }

  /// A denormal cannot change the rounded sum with a term of 2^-100 or more, nor can that sum be one.
  Value* addKeepingDenormals(Value* pointer) {
    constexpr uint32_t kSafeTerm = (127 - 100) << 23;
    Value* isTiny = b_.CreateICmpULT(b_.CreateAnd(operand(0), INT32_MAX), b_.getInt32(kSafeTerm));
    const Words usual = onlyIf(b_, b_.CreateNot(isTiny), zeros(), [&] { return Words{natively(Rmw::FAdd, pointer)}; });
    return onlyIf(b_, isTiny, usual, [&] { return Words{retryUntilUnchanged(pointer, b_.getInt32Ty())}; })[0];
  }

  Value* natively(Rmw::BinOp form, Value* pointer) {
    Value* old = b_.CreateAtomicRMW(form, pointer, asNumber(operand(0)), {}, kRelaxed);
    return b_.CreateBitCast(old, b_.getIntNTy(8 * whole_.bytes));
  }

  Words atomic() {
    Value* pointer = target_.pointer(whole_.space, plus(whole_.address, whole_.offset));
    Value* old = nullptr;
    if (access_.what.atomic == AtomicOp::FAdd && whole_.bytes == 4 && target_.losesDenormalSums(whole_.space)) {
      old = addKeepingDenormals(pointer);
    } else if (const auto form = nativeForm(access_.what.atomic)) {
      old = natively(*form, pointer);
    } else if (access_.what.atomic == AtomicOp::CompareSwap) {
      Value* expected = operand(1);
      old = target_.compareSwap(pointer, expected, operand(0));
    } else {
      old = retryUntilUnchanged(pointer, b_.getIntNTy(8 * whole_.bytes));
    }
    if (whole_.bytes == 4) return {old};
    return {b_.CreateTrunc(old, b_.getInt32Ty()), b_.CreateTrunc(b_.CreateLShr(old, 32), b_.getInt32Ty())};
  }

  llvm::IRBuilder<>& b_;
  Target& target_;
  const LaneAccess& access_;
  std::span<Value* const> data_;
  Transfer whole_;
  bool checksRange_ = false;  ///< Each word is still to be compared with a buffer's end.
};

}  // namespace

void forbidUnrolling(llvm::Instruction& backEdge) {
  llvm::LLVMContext& context = backEdge.getContext();
  llvm::MDNode* loop = llvm::MDNode::getDistinct(
      context, {nullptr, llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"))});
  loop->replaceOperandWith(0, loop);
  backEdge.setMetadata(llvm::LLVMContext::MD_loop, loop);
}

Words onlyIf(llvm::IRBuilder<>& builder, Value* condition, const Words& otherwise, llvm::function_ref<Words()> body) {
  llvm::BasicBlock* before = builder.GetInsertBlock();
  auto* inside = llvm::BasicBlock::Create(builder.getContext(), "", before->getParent());
  auto* after = llvm::BasicBlock::Create(builder.getContext(), "", before->getParent());
  builder.CreateCondBr(condition, inside, after);
  builder.SetInsertPoint(inside);
  Words words = body();
  llvm::BasicBlock* last = builder.GetInsertBlock();
  builder.CreateBr(after);
  builder.SetInsertPoint(after);
  for (size_t word = 0; word < words.size(); ++word) {
    llvm::PHINode* phi = builder.CreatePHI(words[word]->getType(), 2);
    phi->addIncoming(words[word], last);
    phi->addIncoming(otherwise[word], before);
    words[word] = phi;
  }
  return words;
}

Words emitAccess(llvm::IRBuilder<>& builder, Target& target, const LaneAccess& access) {
  return AccessEmitter(builder, target, access).emit();
}

}  // namespace gfxrun::translator::lanes
