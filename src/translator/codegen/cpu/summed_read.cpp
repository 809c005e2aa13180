#include "translator/codegen/cpu/summed_read.h"

namespace gfxrun::translator {

using abi::ReadSums;
using llvm::Value;
using observe::ReadPage;
using observe::ReadTotal;

SummedRead::SummedRead(Emitter& emitter, uint8_t range, uint32_t pc)
    : b_(emitter.b),
      pc_(pc),
      sums_(load(b_.getPtrTy(), emitter.context(), offsetof(abi::WaveContext, readSums))),
      site_(b_.offset(sums_, offsetof(ReadSums, sites) + range * sizeof(ReadSums::Site))),
      isAllowed_(b_.CreateAnd(
          b_.CreateICmpEQ(load(b_.getInt32Ty(), site_, offsetof(ReadSums::Site, total.pc)), b_.getInt32(pc)),
          b_.CreateICmpUGE(load(b_.getInt32Ty(), site_, offsetof(ReadSums::Site, idleReads)),
                           b_.getInt32(observe::kIdleReadsShown)))) {}

void SummedRead::include(Value* pointer, int64_t bytes, int64_t withRepeats) {
  using Block = ReadSums::RecentBlock;
  const auto over = [this](Value* x, uint64_t divisor) { return b_.CreateUDiv(x, b_.getInt64(divisor)); };
  Value* address = b_.CreatePtrToInt(pointer, b_.getInt64Ty());
  Value* number = over(address, ReadSums::kBlockSize);
  Value* laps = b_.CreateMul(over(number, ReadSums::kRecentBlocks), b_.getInt64(ReadSums::kPlacesPerLap));
  Value* place = b_.CreateAnd(b_.CreateAdd(number, laps), ReadSums::kRecentBlocks - 1);
  Value* block =
      b_.CreatePtrAdd(b_.offset(sums_, offsetof(ReadSums, recent)), b_.CreateMul(place, b_.getInt64(sizeof(Block))));
  Value* page = b_.CreateTrunc(over(b_.CreateAnd(address, ReadSums::kBlockSize - 1), ReadPage::kSize), b_.getInt32Ty());
  Value* isWritten = load(b_.getInt8Ty(), load(b_.getPtrTy(), block, offsetof(Block, isWritten)), 0);
  isAllowed_ = b_.CreateAnd({
      isAllowed_,
      b_.CreateICmpEQ(load(b_.getInt64Ty(), block, offsetof(Block, number)), number),
      b_.CreateTrunc(b_.CreateLShr(load(b_.getInt32Ty(), block, offsetof(Block, allowedPages)), page), b_.getInt1Ty()),
      b_.CreateICmpULE(b_.CreateAnd(address, ReadPage::kSize - 1), b_.getInt64(ReadPage::kSize - bytes)),
      b_.CreateIsNull(isWritten),
  });
  pieces_.push_back({address, block, bytes});
  withRepeats_ += withRepeats;
}

void SummedRead::combineInto(Value* place, llvm::Intrinsic::ID how, Value* value) {
  b_.CreateStore(b_.CreateBinaryIntrinsic(how, load(value->getType(), place, 0), value), place);
}

void SummedRead::orInto(Value* place, Value* bits) {
  b_.CreateAlignedStore(b_.CreateOr(b_.loadUnaligned(bits->getType(), place), bits), place, llvm::Align(1));
}

void SummedRead::mark(const Piece& piece) {
  Value* marks = load(b_.getPtrTy(), piece.block, offsetof(ReadSums::RecentBlock, marks));
  Value* offset = b_.CreateAnd(piece.address, ReadSums::kBlockSize - 1);
  Value* bits = b_.CreatePtrAdd(marks, b_.CreateLShr(offset, 3));
  Value* shift = b_.CreateTrunc(b_.CreateAnd(offset, 7), b_.getInt16Ty());
  // The bitmap's bytes are all ones, but for the first and the last two.
  const int64_t whole = piece.bytes / 8;
  Value* tail = b_.CreateShl(b_.getInt16((1 << piece.bytes % 8) - 1), shift);
  if (whole != 0) {
    orInto(bits, b_.CreateTrunc(b_.CreateShl(b_.getInt16(0xff), shift), b_.getInt8Ty()));
    b_.CreateMemSetInline(b_.offset(bits, 1), llvm::Align(1), b_.getInt8(0xff), b_.getInt64(whole - 1));
    tail = b_.CreateOr(tail, b_.CreateLShr(b_.CreateShl(b_.getInt16(0xff), shift), 8));
  }
  orInto(b_.offset(bits, whole), piece.bytes % 8 == 0 ? b_.CreateTrunc(tail, b_.getInt8Ty()) : tail);

  const auto notePcAt = [&](int64_t byte) {
    Value* part = b_.CreateUDiv(b_.CreateAdd(offset, b_.getInt64(byte)), b_.getInt64(ReadPage::kBytesPerPc));
    b_.CreateStore(b_.getInt32(pc_),
                   b_.CreateGEP(b_.getInt32Ty(), b_.offset(marks, offsetof(ReadSums::Marks, pcs)), part));
  };
  for (int64_t byte = 0; byte < piece.bytes - 1; byte += ReadPage::kBytesPerPc) notePcAt(byte);
  notePcAt(piece.bytes - 1);
}

void SummedRead::add() {
  Value* total = b_.offset(site_, offsetof(ReadSums::Site, total));
  for (const Piece& piece : pieces_) {
    mark(piece);
    combineInto(b_.offset(total, offsetof(ReadTotal, range.first)), llvm::Intrinsic::umin, piece.address);
    combineInto(b_.offset(total, offsetof(ReadTotal, range.end)), llvm::Intrinsic::umax,
                b_.CreateAdd(piece.address, b_.getInt64(piece.bytes)));
  }
  Value* bytes = b_.offset(total, offsetof(ReadTotal, bytes));
  b_.CreateStore(b_.CreateAdd(load(b_.getInt64Ty(), bytes, 0), b_.getInt64(withRepeats_)), bytes);
}

}  // namespace gfxrun::translator
