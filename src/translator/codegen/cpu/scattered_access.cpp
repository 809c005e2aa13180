#include "translator/codegen/cpu/scattered_access.h"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <numeric>

namespace gfxrun::translator {
namespace {

using llvm::Value;

/// Words that lie side by side go in pairs, which halves the work.
unsigned wordsAt(const ScatteredAccess& access, unsigned word) {
  return access.stride == 4 && 4 * word + 8 <= access.bytes ? 2 : 1;
}

Value* joinWords(VectorBuilder& b, Value* low, Value* high) {
  llvm::Type* type = low->getType()->getWithNewBitWidth(64);
  return b.CreateOr(b.CreateZExt(low, type), b.CreateShl(b.CreateZExt(high, type), 32));
}

Values gatherOrScatter(VectorBuilder& b, const ScatteredAccess& access) {
  llvm::Type* type = b.vectorOf(b.waveSize, 32);
  Values loaded;
  for (unsigned word = 0; 4 * word < access.bytes; word += wordsAt(access, word)) {
    Value* places = b.offset(access.pointers, word * access.stride);
    const bool pair = wordsAt(access, word) == 2;
    if (!access.stored.empty()) {
      b.CreateMaskedScatter(pair ? b.pairs(access.stored[word], access.stored[word + 1]) : access.stored[word], places,
                            llvm::Align(1), access.active);
      continue;
    }
    llvm::Type* gathered = pair ? b.vectorOf(b.waveSize, 64) : type;
    Value* value =
        b.CreateMaskedGather(gathered, places, llvm::Align(1), access.active, llvm::Constant::getNullValue(gathered));
    if (pair) {
      loaded.insert(loaded.end(), {b.halves(value, 0), b.halves(value, 1)});
    } else {
      loaded.push_back(access.bytes < 4 ? b.CreateAnd(value, (1U << 8 * access.bytes) - 1) : value);
    }
  }
  return loaded;
}

Values loadPacket(VectorBuilder& b, const ScatteredAccess& access, const Values& pointers) {
  if (access.stride == 4 && access.bytes >= 8 && access.bytes <= 16) return loadRows(b, pointers, access.bytes / 4);
  Values loaded;
  llvm::Type* type = b.vectorOf(pointers.size(), 8 * std::min(access.bytes, 4U));
  for (unsigned word = 0; 4 * word < access.bytes; ++word) {
    Value* result = llvm::PoisonValue::get(type);
    for (unsigned lane = 0; lane < pointers.size(); ++lane)
      result = b.CreateInsertElement(
          result, b.loadUnaligned(type->getScalarType(), b.offset(pointers[lane], word * access.stride)), lane);
    loaded.push_back(b.CreateZExt(result, type->getWithNewBitWidth(32)));
  }
  return loaded;
}

void storePacket(VectorBuilder& b, const ScatteredAccess& access, const Values& pointers, unsigned packet) {
  Values pieces;
  for (unsigned word = 0; 4 * word < access.bytes; word += wordsAt(access, word)) {
    Value* first = b.split(access.stored[word])[packet];
    pieces.push_back(wordsAt(access, word) == 2 ? joinWords(b, first, b.split(access.stored[word + 1])[packet])
                                                : first);
  }
  for (unsigned lane = 0; lane < pointers.size(); ++lane) {
    unsigned word = 0;
    for (Value* piece : pieces) {
      Value* value = b.CreateExtractElement(piece, lane);
      b.CreateAlignedStore(access.bytes < 4 ? b.CreateTrunc(value, b.getIntNTy(8 * access.bytes)) : value,
                           b.offset(pointers[lane], word * access.stride), llvm::Align(1));
      word += wordsAt(access, word);
    }
  }
}

/// AVX2 has no scatters, and its gathers are no faster than this. Nor are AVX-512's for three or four words.
Values moveLaneByLane(VectorBuilder& b, const ScatteredAccess& access) {
  std::vector<Values> words((access.bytes + 3) / 4);
  Value* all = b.CreateSelect(access.active, access.pointers, b.splat(access.idle));
  const Values places = b.usesPackets() ? b.split(all) : Values();
  // Taking 64-bit lanes out of wide registers is slower than reading them back from memory.
  if (!b.usesPackets()) b.CreateAlignedStore(all, access.spare, llvm::Align(64));
  const unsigned lanes = b.registerBytes / 4;
  for (unsigned part = 0; part < b.waveSize / lanes; ++part) {
    Values pointers(lanes);
    for (unsigned lane = 0; lane < lanes; ++lane) {
      pointers[lane] = b.usesPackets()
                           ? b.CreateExtractElement(places[part], lane)
                           : b.CreateLoad(b.getPtrTy(), b.offset(access.spare, 8 * (part * lanes + lane)), true);
      if (access.prefetchStep != nullptr) b.prefetch(b.CreatePtrAdd(pointers[lane], access.prefetchStep));
    }
    if (!access.stored.empty()) {
      storePacket(b, access, pointers, part);
      continue;
    }
    const Values loaded = loadPacket(b, access, pointers);
    for (size_t word = 0; word < words.size(); ++word) words[word].push_back(loaded[word]);
  }
  Values loaded;
  for (size_t word = 0; word < words.size() && access.stored.empty(); ++word) loaded.push_back(b.join(words[word]));
  return loaded;
}

}  // namespace

// Row i holds the words of lanes i, 4 + i, 8 + i and so on, one lane in each quarter or half of a register. Transposing
// four by four within those parts then needs no shuffle that crosses them.
Values loadRows(VectorBuilder& b, const Values& pointers, unsigned words) {
  const auto lanes = static_cast<int>(pointers.size());
  std::vector<int> widened(4, -1);
  std::iota(widened.begin(), widened.begin() + words, 0);
  Values rows;
  for (int row = 0; row < 4; ++row) {
    Values parts;
    for (int lane = row; lane < lanes; lane += 4)
      parts.push_back(b.CreateShuffleVector(b.loadUnaligned(b.vectorOf(words, 32), pointers[lane]), widened));
    rows.push_back(llvm::concatenateVectors(b, parts));
  }
  const auto inEachPart = [&](Value* x, Value* y, std::array<int, 4> pattern) {
    std::vector<int> indices(lanes);
    for (int lane = 0; lane < lanes; ++lane) indices[lane] = lane / 4 * 4 + pattern.at(lane % 4);
    return b.CreateShuffleVector(x, y, indices);
  };
  Values loaded;
  for (int word = 0; word < static_cast<int>(words); ++word) {
    const int pair = word & 2;
    const int odd = 2 * (word & 1);
    const std::array interleaved{pair, lanes + pair, 1 + pair, lanes + 1 + pair};
    loaded.push_back(inEachPart(inEachPart(rows[0], rows[1], interleaved), inEachPart(rows[2], rows[3], interleaved),
                                {odd, 1 + odd, lanes + odd, lanes + 1 + odd}));
  }
  return loaded;
}

Values emitScattered(VectorBuilder& b, const ScatteredAccess& access) {
  const bool loadsRows = access.stored.empty() && access.stride == 4 && access.bytes > 8;
  return b.hasAvx512() && !loadsRows ? gatherOrScatter(b, access) : moveLaneByLane(b, access);
}

}  // namespace gfxrun::translator
