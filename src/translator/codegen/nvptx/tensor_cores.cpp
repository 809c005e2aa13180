// A product as tiles of mma.sync, each 16 by 8 sums with 4 words of depth. In a tile, thread t gives word t % 4 of
// lines t / 4 and t / 4 + 8 of the first factor and of line t / 4 of the second. It gets two adjacent sums of each of
// its two lines. An AMD lane holds one column, so the product is transposed: a column then spreads over few threads.

#include "translator/codegen/nvptx/tensor_cores.h"

#include <fmt/core.h>

#include "abi/ptx_protocol.h"
#include "translator/codegen/lanes/exchange.h"
#include "translator/codegen/nvptx/inline_ptx.h"

namespace gfxrun::translator::nvptx::tensor_cores {
namespace {

using abi::kWarpSize;
using ir::MatrixElement;
using lanes::Words;

constexpr unsigned kTileColumns = 16;
constexpr unsigned kTileRows = 8;
constexpr unsigned kDepthWords = 4;
constexpr unsigned kSumsPerThread = 4;

/// It goes one tile deep, or two, which is twice as fast.
std::string instructionFor(const ir::MatrixProduct& product, unsigned steps) {
  const auto name = [](MatrixElement e) {
    return e == MatrixElement::F16 ? "f16" : e == MatrixElement::Bf16 ? "bf16" : e == MatrixElement::I8 ? "s8" : "u8";
  };
  const char* factorsAndStart =
      steps == 1 ? "{$4, $5}, {$6}, {$7, $8, $9, $10}" : "{$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13}";
  return fmt::format("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1} {{$0, $1, $2, $3}}, {4};",
                     steps * (product.isInteger() ? 16 : 8), product.isInteger() ? "s32" : "f32", name(product.b),
                     name(product.a), factorsAndStart);
}

/// How many tiles deep the product is.
unsigned stepsOf(const ir::MatrixProduct& product) {
  return product.depth * ir::bitWidth(product.a) / (32 * kDepthWords);
}

/// Where a row goes among the tiles' rows: so that what AMD keeps in one register comes from one register.
unsigned positionOf(const ir::MatrixProduct& product, unsigned waveSize, unsigned row) {
  const ir::MatrixSlot place = product.sumSlot(waveSize, 0, row, 0);
  const unsigned inThread = place.lane / kWarpSize * product.sumWords(waveSize) + place.word;
  const unsigned rank = place.lane % kWarpSize * product.size / kWarpSize + inThread;
  const unsigned share = product.size / 4;
  return rank % share / 2 * kTileRows + rank / share * 2 + rank % 2;
}

}  // namespace

bool accept(const ir::MatrixProduct& product) {
  const unsigned perWord = 32 / ir::bitWidth(product.a);
  return perWord >= 2 && product.size >= kTileColumns && product.depth % (kDepthWords * perWord) == 0 &&
         product.blocks == 1;
}

lanes::TilePlace placeOfSum(const ir::MatrixProduct& product, unsigned waveSize, unsigned row, unsigned column) {
  const unsigned position = positionOf(product, waveSize, row);
  const unsigned tile = column / kTileColumns * (product.size / kTileRows) + position / kTileRows;
  return {.thread = column % 8 * 4 + position % kTileRows / 2,
          .word = kSumsPerThread * tile + column / 8 % 2 * 2 + position % 2};
}

unsigned fragmentCount(const ir::MatrixProduct& product) { return product.size / kTileRows * stepsOf(product); }

ir::MatrixSlot sourceOfFragment(const ir::MatrixProduct& product, unsigned waveSize, bool ofA, unsigned fragment,
                                unsigned thread) {
  const unsigned position = fragment / stepsOf(product) * kTileRows + thread / kDepthWords;
  unsigned line = ofA ? 0 : position;
  while (ofA && positionOf(product, waveSize, line) != position) ++line;
  const unsigned word = fragment % stepsOf(product) * kDepthWords + thread % kDepthWords;
  return product.factorSlot(waveSize, 0, line, word * 32 / ir::bitWidth(product.a));
}

Words multiply(const ir::MatrixProduct& product, const lanes::WordsBySlot& factors, AreFragments areFragments,
               std::span<llvm::Value* const> start, lanes::Exchange& exchange) {
  const unsigned waveSize = kWarpSize * factors.size();
  const auto factor = [&](bool ofA, unsigned firstLine, unsigned step) {
    const unsigned fragment = firstLine / kTileRows * stepsOf(product) + step;
    const unsigned firstWord = ofA ? 0 : product.factorWords(waveSize);
    if (ofA ? areFragments.a : areFragments.b)
      return factors[fragment % factors.size()][firstWord + fragment / factors.size()];
    return exchange.gather([&](unsigned thread) {
      return exchange.find(factors, firstWord, sourceOfFragment(product, waveSize, ofA, fragment, thread));
    });
  };

  const unsigned together = stepsOf(product) % 2 == 0 ? 2 : 1;
  Words tiles;
  for (unsigned column = 0; column < product.size; column += kTileColumns) {
    for (unsigned position = 0; position < product.size; position += kTileRows) {
      const auto own = start.subspan(tiles.size(), kSumsPerThread);
      Words sums(own.begin(), own.end());
      for (unsigned first = 0; first < stepsOf(product); first += together) {
        Words inputs;
        for (unsigned k = first; k < first + together; ++k)
          inputs.append({factor(false, column, k), factor(false, column + kTileColumns / 2, k)});
        for (unsigned k = first; k < first + together; ++k) inputs.push_back(factor(true, position, k));
        inputs.append(sums);
        sums = inlinePtx(exchange.builder, Purity::Ordered, instructionFor(product, together), kSumsPerThread, inputs);
      }
      tiles.append(sums);
    }
  }
  return tiles;
}

}  // namespace gfxrun::translator::nvptx::tensor_cores
