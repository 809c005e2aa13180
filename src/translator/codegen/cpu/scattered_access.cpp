#include "translator/codegen/cpu/scattered_access.h"

#include <algorithm>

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
      b.CreateMaskedScatter(pair ? joinWords(b, access.stored[word], access.stored[word + 1]) : access.stored[word],
                            places, llvm::Align(1), access.active);
      continue;
    }
    llvm::Type* gathered = pair ? b.vectorOf(b.waveSize, 64) : type;
    Value* value =
        b.CreateMaskedGather(gathered, places, llvm::Align(1), access.active, llvm::Constant::getNullValue(gathered));
    loaded.push_back(access.bytes < 4 ? b.CreateAnd(value, (1U << 8 * access.bytes) - 1) : b.CreateTrunc(value, type));
    if (pair) loaded.push_back(b.CreateTrunc(b.CreateLShr(value, 32), type));
  }
  return loaded;
}

Values loadPacket(VectorBuilder& b, const ScatteredAccess& access, const Values& pointers) {
  if (access.stride == 4 && access.bytes >= 8 && access.bytes <= 16) return loadRows(b, pointers, access.bytes / 4);
  Values loaded;
  llvm::Type* type = b.vectorOf(VectorBuilder::kPacketLanes, 8 * std::min(access.bytes, 4U));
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

/// AVX2 has no scatters, and its gathers are no faster than this.
Values moveLaneByLane(VectorBuilder& b, const ScatteredAccess& access) {
  std::vector<Values> words((access.bytes + 3) / 4);
  const Values places = b.split(b.CreateSelect(access.active, access.pointers, b.splat(access.idle)));
  for (unsigned packet = 0; packet < places.size(); ++packet) {
    Values pointers(VectorBuilder::kPacketLanes);
    for (unsigned lane = 0; lane < pointers.size(); ++lane)
      pointers[lane] = b.CreateExtractElement(places[packet], lane);
    if (!access.stored.empty()) {
      storePacket(b, access, pointers, packet);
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

Values loadRows(VectorBuilder& b, const Values& pointers, unsigned words) {
  constexpr unsigned kHalf = VectorBuilder::kPacketLanes / 2;
  Values rows;
  for (unsigned lane = 0; lane < kHalf; ++lane) {
    const auto load = [&](unsigned which) { return b.loadUnaligned(b.vectorOf(words, 32), pointers[which]); };
    std::vector<int> indices(VectorBuilder::kPacketLanes, -1);
    for (unsigned word = 0; word < words; ++word) {
      indices[word] = static_cast<int>(word);
      indices[kHalf + word] = static_cast<int>(words + word);
    }
    rows.push_back(b.CreateShuffleVector(load(lane), load(kHalf + lane), indices));
  }
  Values loaded;
  for (int word = 0; word < static_cast<int>(words); ++word) {
    const int pair = word & 2;
    const int odd = 2 * (word & 1);
    const auto interleave = [&](Value* x, Value* y) {
      return b.CreateShuffleVector(x, y,
                                   {pair, 8 + pair, 1 + pair, 9 + pair, 4 + pair, 12 + pair, 5 + pair, 13 + pair});
    };
    loaded.push_back(b.CreateShuffleVector(interleave(rows[0], rows[1]), interleave(rows[2], rows[3]),
                                           {odd, 1 + odd, 8 + odd, 9 + odd, 4 + odd, 5 + odd, 12 + odd, 13 + odd}));
  }
  return loaded;
}

Values emitScattered(VectorBuilder& b, const ScatteredAccess& access) {
  return b.hasAvx512() ? gatherOrScatter(b, access) : moveLaneByLane(b, access);
}

}  // namespace gfxrun::translator
