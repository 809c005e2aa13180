// A product as tiles of mma.sync, each 16 rows by 8 columns by 4 words of depth. In a tile, thread t holds word t % 4
// of row t / 4 of A and of the row 8 below, that word of column t / 4 of B, and two adjacent columns of those rows of
// D.

#include "translator/codegen/nvptx/tensor_cores.h"

#include <fmt/core.h>

#include "ir/ptx_protocol.h"
#include "translator/codegen/lanes/exchange.h"
#include "translator/codegen/nvptx/inline_ptx.h"

namespace gfxrun::translator::nvptx::tensor_cores {
namespace {

using ir::MatrixElement;
using lanes::Words;

constexpr unsigned kRows = 16;
constexpr unsigned kColumns = 8;
constexpr unsigned kDepthWords = 4;

std::string instructionFor(const ir::MatrixProduct& product) {
  const auto name = [](MatrixElement e) {
    return e == MatrixElement::F16 ? "f16" : e == MatrixElement::Bf16 ? "bf16" : e == MatrixElement::I8 ? "s8" : "u8";
  };
  return fmt::format(
      "mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1} {{$0, $1, $2, $3}}, {{$4, $5}}, {{$6}}, {{$7, $8, $9, $10}};",
      product.isInteger() ? 16 : 8, product.isInteger() ? "s32" : "f32", name(product.a), name(product.b));
}

}  // namespace

bool accept(const ir::MatrixProduct& product) {
  const unsigned perWord = 32 / ir::bitWidth(product.a);
  return perWord >= 2 && product.size >= kRows && product.depth % (kDepthWords * perWord) == 0 && product.blocks == 1;
}

lanes::TilePlace placeOfSum(const ir::MatrixProduct& product, unsigned row, unsigned column) {
  const unsigned tile = row / kRows * (product.size / kColumns) + column / kColumns;
  return {.thread = row % 8 * 4 + column % 8 / 2, .word = 4 * tile + row / 8 % 2 * 2 + column % 2};
}

Words multiply(const ir::MatrixProduct& product, const lanes::WordsBySlot& operands, lanes::Exchange& exchange) {
  const unsigned perWord = 32 / ir::bitWidth(product.a);
  llvm::IRBuilder<>& b = exchange.builder;
  const unsigned waveSize = ir::kWarpSize * operands.size();
  const unsigned factorWords = product.factorWords(waveSize);
  const auto factor = [&](unsigned firstWord, unsigned index, unsigned k) {
    return exchange.gather([&](unsigned t) {
      return exchange.find(operands, firstWord, product.factorSlot(waveSize, 0, index + t / 4, k + t % 4 * perWord));
    });
  };

  Words tiles;
  for (unsigned row = 0; row < product.size; row += kRows) {
    for (unsigned column = 0; column < product.size; column += kColumns) {
      Words sums(4, b.getInt32(0));
      for (unsigned k = 0; k < product.depth; k += kDepthWords * perWord) {
        Words inputs{factor(0, row, k), factor(0, row + kRows / 2, k), factor(factorWords, column, k)};
        inputs.append(sums);
        sums = inlinePtx(b, Purity::Ordered, instructionFor(product), 4, inputs);
      }
      tiles.append(sums);
    }
  }
  return tiles;
}

}  // namespace gfxrun::translator::nvptx::tensor_cores
