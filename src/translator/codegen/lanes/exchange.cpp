#include "translator/codegen/lanes/exchange.h"

#include <llvm/IR/Module.h>

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace gfxrun::translator::lanes {
namespace {

using ir::MatrixElement;
using llvm::Value;

WordsBySlot pushPermute(const WordsBySlot& operands, Exchange& exchange) {
  llvm::IRBuilder<>& b = exchange.builder;
  const unsigned width = exchange.target.width();
  WordsBySlot received(operands.size(), Words{b.getInt32(0)});
  for (const Words& sender : operands) {
    Value* receiver = b.CreateSelect(b.CreateIsNull(sender[2]), b.getInt32(~0U), sender[1]);
    for (unsigned thread = 0; thread < width; ++thread) {
      Value* value = exchange.target.shuffle(sender[0], b.getInt32(thread));
      Value* distance =
          b.CreateSub(exchange.target.shuffle(receiver, b.getInt32(thread)), exchange.target.threadInBundle());
      for (unsigned slot = 0; slot < received.size(); ++slot) {
        received[slot][0] =
            b.CreateSelect(b.CreateICmpEQ(distance, b.getInt32(slot * width)), value, received[slot][0]);
      }
    }
  }
  return received;
}

/// An element as the type that its products are summed in. `word` gives its words.
Value* numberOf(llvm::IRBuilder<>& b, MatrixElement element, unsigned bit, llvm::function_ref<Value*(unsigned)> word) {
  Value* bits = b.CreateTrunc(b.CreateLShr(word(0), bit), b.getIntNTy(std::min(ir::bitWidth(element), 32U)));
  switch (element) {
    case MatrixElement::I8: return b.CreateSExt(bits, b.getInt32Ty());
    case MatrixElement::U8: return b.CreateZExt(bits, b.getInt32Ty());
    case MatrixElement::F16: return b.CreateFPExt(b.CreateBitCast(bits, b.getHalfTy()), b.getFloatTy());
    case MatrixElement::Bf16:
      return b.CreateBitCast(b.CreateShl(b.CreateZExt(bits, b.getInt32Ty()), 16), b.getFloatTy());
    case MatrixElement::F32: return b.CreateBitCast(bits, b.getFloatTy());
    case MatrixElement::F64: break;
  }
  Value* high = b.CreateShl(b.CreateZExt(word(1), b.getInt64Ty()), 32);
  return b.CreateBitCast(b.CreateOr(high, b.CreateZExt(bits, b.getInt64Ty())), b.getDoubleTy());
}

/// One fused multiply-add for each product, in order of depth, as on the CPU.
WordsBySlot matrixProduct(const ir::MatrixProduct& product, const WordsBySlot& operands, Exchange& exchange) {
  llvm::IRBuilder<>& b = exchange.builder;
  const unsigned width = exchange.target.width();
  const unsigned waveSize = width * operands.size();
  const unsigned factorWords = product.factorWords(waveSize);
  const auto indices = sumIndices(product, waveSize);
  WordsBySlot results(operands.size());
  for (unsigned word = 0; word < indices.size(); word += product.wordsPerSum()) {
    for (unsigned slot = 0; slot < operands.size(); ++slot) {
      const auto factor = [&](bool ofA, unsigned k) {
        return numberOf(b, ofA ? product.a : product.b, product.factorSlot(waveSize, 0, 0, k).bit, [&](unsigned part) {
          return exchange.gather([&](unsigned thread) {
            const auto [block, row, column] = indices[word][slot * width + thread];
            return exchange.find(operands, (ofA ? 0 : factorWords) + part,
                                 product.factorSlot(waveSize, block, ofA ? row : column, k));
          });
        });
      };
      const auto start = [&](unsigned part) { return operands[slot][2 * factorWords + word + part]; };
      const MatrixElement sumElement = product.wordsPerSum() == 2 ? MatrixElement::F64 : MatrixElement::F32;
      Value* sum = product.isInteger() ? start(0) : numberOf(b, sumElement, 0, start);
      for (unsigned k = 0; k < product.depth; ++k) {
        Value* x = factor(true, k);
        Value* y = factor(false, k);
        sum = product.isInteger() ? b.CreateAdd(sum, b.CreateMul(x, y)) : b.CreateFMA(x, y, sum);
      }
      sum = b.CreateBitCast(sum, b.getIntNTy(32 * product.wordsPerSum()));
      results[slot].push_back(b.CreateTrunc(sum, b.getInt32Ty()));
      if (product.wordsPerSum() == 2) results[slot].push_back(b.CreateTrunc(b.CreateLShr(sum, 32), b.getInt32Ty()));
    }
  }
  return results;
}

}  // namespace

Value* Exchange::bitOfThread(Value* bits) {
  Value* thread = builder.CreateZExt(target.threadInBundle(), bits->getType());
  return builder.CreateIsNotNull(
      builder.CreateAnd(bits, builder.CreateShl(builder.getIntN(target.width(), 1), thread)));
}

/// Null unless each value is the first with some bits flipped, each by one bit of the thread's number.
Value* Exchange::movedBits(Value* thread, std::span<const uint64_t> values) {
  std::map<int, uint64_t> bitsByShift;
  for (size_t t = 1; t < values.size(); ++t) {
    const size_t lowest = t & -t;
    const uint64_t flipped = values[lowest] ^ values[0];
    if (std::popcount(flipped) > 1 || values[t] != (values[t - lowest] ^ flipped)) return nullptr;
    if (flipped != 0) bitsByShift[std::countr_zero(flipped) - std::countr_zero(lowest)] |= lowest;
  }
  Value* flips = llvm::ConstantInt::get(thread->getType(), 0);
  for (const auto& [shift, bits] : bitsByShift) {
    Value* kept = builder.CreateAnd(thread, bits);
    flips = builder.CreateXor(shift < 0 ? builder.CreateLShr(kept, -shift) : builder.CreateShl(kept, shift), flips);
  }
  return builder.CreateXor(flips, values[0]);
}

Value* Exchange::constant(llvm::IntegerType* type, std::span<const uint64_t> values) {
  const auto literal = [&](uint64_t bits) { return llvm::ConstantInt::get(type, bits & type->getBitMask()); };
  if (std::ranges::count(values, values[0]) == std::ssize(values)) return literal(values[0]);
  if (type->isIntegerTy(1)) {
    uint64_t bits = 0;
    for (size_t thread = 0; thread < values.size(); ++thread) bits |= values[thread] << thread;
    return bitOfThread(builder.getIntN(target.width(), bits));
  }
  Value* thread = builder.CreateZExt(target.threadInBundle(), type);
  const uint64_t step = values[1] - values[0];
  for (const uint64_t kept : {type->getBitMask(), uint64_t{target.width() - 1}}) {
    size_t t = 0;
    while (t < values.size() && ((t * step + values[0]) & kept) == values[t]) ++t;
    if (t < values.size()) continue;
    return builder.CreateAnd(builder.CreateAdd(builder.CreateMul(thread, literal(step)), literal(values[0])), kept);
  }
  if (Value* moved = movedBits(thread, values)) return moved;

  std::vector<llvm::Constant*> entries;
  for (const uint64_t value : values) entries.push_back(literal(value));
  llvm::Function& kernel = *builder.GetInsertBlock()->getParent();
  auto* tableType = llvm::ArrayType::get(type, entries.size());
  auto* table = new llvm::GlobalVariable(*kernel.getParent(), tableType, true, llvm::GlobalValue::InternalLinkage,
                                         llvm::ConstantArray::get(tableType, entries),
                                         kernel.getName() + "_table" + std::to_string(tables_++), nullptr,
                                         llvm::GlobalValue::NotThreadLocal, kGlobalAddressSpace);
  return builder.CreateLoad(type, builder.CreateGEP(type, table, thread));
}

Value* Exchange::gather(llvm::function_ref<Source(unsigned)> sourceOf) {
  if (std::exchange(block_, builder.GetInsertBlock()) != builder.GetInsertBlock()) reads_.clear();
  std::vector<Value*> values;
  std::vector<uint64_t> threads;
  for (unsigned thread = 0; thread < target.width(); ++thread) {
    const Source source = sourceOf(thread);
    values.push_back(source.value);
    threads.push_back(source.thread);
  }
  Value* result = nullptr;
  for (auto value = values.begin(); value != values.end(); ++value) {
    if (std::ranges::find(values, *value) != value) continue;
    Value*& read = reads_[{*value, threads}];
    if (read == nullptr) read = target.shuffle(*value, constant(builder.getInt32Ty(), threads));
    std::vector<uint64_t> wanted(values.size());
    std::ranges::transform(values, wanted.begin(), [&](Value* other) { return other == *value ? 1 : 0; });
    result = result != nullptr ? builder.CreateSelect(constant(builder.getInt1Ty(), wanted), read, result) : read;
  }
  return result;
}

std::vector<std::vector<MatrixIndex>> sumIndices(const ir::MatrixProduct& product, unsigned waveSize) {
  std::vector indices(product.sumWords(waveSize), std::vector<MatrixIndex>(waveSize));
  for (unsigned block = 0; block < product.blocks; ++block) {
    for (unsigned row = 0; row < product.size; ++row) {
      for (unsigned column = 0; column < product.size; ++column) {
        const ir::MatrixSlot place = product.sumSlot(waveSize, block, row, column);
        indices[place.word][place.lane] = {block, row, column};
      }
    }
  }
  return indices;
}

WordsBySlot emitLibraryCall(ir::LibraryCall call, const WordsBySlot& operands, Exchange& exchange) {
  if (call.function == ir::LibraryFunction::PushPermute) return pushPermute(operands, exchange);
  if (call.function != ir::LibraryFunction::MatrixProduct) fail("it needs a routine that only the CPU engines have");
  return matrixProduct(ir::MatrixProduct::of(call), operands, exchange);
}

}  // namespace gfxrun::translator::lanes
