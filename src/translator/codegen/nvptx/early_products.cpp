#include "translator/codegen/nvptx/early_products.h"

#include <algorithm>
#include <unordered_map>

#include "translator/codegen/nvptx/tensor_cores.h"

namespace gfxrun::translator::nvptx {
namespace {

bool isOnTensorCores(const ir::Inst& inst) {
  const auto call = ir::LibraryCall::decode(inst.imm);
  return inst.op == ir::Op::Library && call.function == ir::LibraryFunction::MatrixProduct &&
         tensor_cores::accept(ir::MatrixProduct::of(call));
}

}  // namespace

void multiplyEarly(ir::Function& function) {
  for (ir::Block& block : function.blocks) {
    if (std::ranges::none_of(block.body, [&](ir::Value value) { return isOnTensorCores(function[value]); })) continue;
    // For each instruction, the position of the one that it follows or is, and then its own.
    std::unordered_map<ir::Value, std::pair<size_t, size_t>> places;
    for (size_t position = 1; const ir::Value value : block.body) {
      const ir::Op op = function[value].op;
      const bool moves =
          isOnTensorCores(function[value]) || op == ir::Op::Extract || op == ir::Op::FlushHalves || op == ir::Op::Flush;
      size_t after = moves ? 0 : position;
      for (const ir::Value operand : function.operands(value))
        after = std::max(after, places.contains(operand) ? places[operand].first : 0);
      places[value] = {after, position++};
    }
    std::ranges::sort(block.body, {}, [&](ir::Value value) { return places.at(value); });
  }
}

}  // namespace gfxrun::translator::nvptx
