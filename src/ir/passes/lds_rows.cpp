// When each lane walks along its own row of a tile in LDS, every load is a gather. Four words of each row are fetched
// as cheaply as one, and then transposed in registers. So neighbouring loads become one of 16 bytes. That may read more
// than the program did, which is harmless in LDS.

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "ir/passes/passes.h"

namespace gfxrun::ir {
namespace {

constexpr unsigned kRowBytes = 16;

/// Whether it has one class, and its first 16 lanes lie in too many cache lines for shuffles.
bool isSparse(const Shape& shape) {
  constexpr size_t kMostLinesToShuffle = 6;
  std::set<int64_t> lines;
  for (unsigned lane = 0; lane < 16; ++lane) lines.insert(shape.distance[lane] >> 6);
  return lines.size() > kMostLinesToShuffle && std::ranges::max(shape.leader) == 0;
}

class RowJoiner {
 public:
  explicit RowJoiner(Function& function) : function_(function) {}

  void run() {
    for (const Block& block : function_.blocks) {
      for (size_t order = 0; order < block.body.size(); ++order) {
        const Value value = block.body[order];
        const Op op = function_[value].op;
        if (op == Op::Load) note(value, order);
        if (op == Op::Service || (op != Op::Load && accessesMemory(op) && mayBeInLds(value))) joinNoted();
      }
      joinNoted();
    }
    if (moves_.empty()) return;
    for (const Block& block : function_.blocks) {
      for (const Value value : block.body) {
        const auto move = function_[value].op == Op::Extract ? moves_.find(function_.operand(value, 0)) : moves_.end();
        if (move == moves_.end()) continue;
        function_.operands(value)[0] = move->second.row;
        function_[value].imm += move->second.firstWord;
      }
    }
    removeDeadCode(function_);
  }

 private:
  struct Load {
    int64_t position;  ///< In bytes, from an address that it shares with its neighbours.
    size_t order;
    Value value;
  };
  struct Move {
    Value row;
    unsigned firstWord;
  };

  [[nodiscard]] bool mayBeInLds(Value access) const {
    return function_.access(access).space == Space::Lds || function_.access(access).space == Space::Flat;
  }

  void note(Value load, size_t order) {
    const MemoryAccess access = function_.access(load);
    const uint32_t shape = function_[load].shape;
    if (access.space != Space::Lds || (access.bytes != 4 && access.bytes != 8) || shape == kNoShape ||
        function_.constantOf(function_.operand(load, kData)) != 1 || !isSparse(function_.shapes[shape]))
      return;
    Value address = function_.operand(load, kData + 1);
    int64_t position = access.offset;
    for (; function_[address].op == Op::Add; address = function_.operand(address, 0)) {
      const auto amount = function_.constantOf(function_.operand(address, 1));
      if (!amount) break;
      position += static_cast<int32_t>(*amount);
    }
    noted_[{shape, address, position & 3}].push_back({position, order, load});
  }

  void joinNoted() {
    for (auto& [place, loads] : noted_) {
      std::ranges::sort(loads, {}, &Load::position);
      for (auto first = loads.begin(); first != loads.end();) {
        const auto end = std::find_if(first, loads.end(), [&](const Load& load) {
          return load.position + function_.access(load.value).bytes > first->position + kRowBytes;
        });
        if (end - first > 1 || function_.access(first->value).bytes > 4) join({first, end});
        first = end;
      }
    }
    noted_.clear();
  }

  /// The earliest of the loads grows to serve them all.
  void join(std::span<const Load> loads) {
    const Load row = std::ranges::min(loads, {}, &Load::order);
    MemoryAccess access = function_.access(row.value);
    access.bytes = kRowBytes;
    access.offset -= static_cast<int32_t>(row.position - loads.front().position);
    function_[row.value].imm = access.encode();
    const Value everyLane = function_.constant(Type::B1, 1);
    function_.operands(row.value)[kMask] = everyLane;
    for (const Load& load : loads)
      moves_[load.value] = {row.value, static_cast<unsigned>(load.position - loads.front().position) / 4};
  }

  Function& function_;
  /// The loads since LDS may last have changed, by their shape, shared address and alignment.
  std::map<std::tuple<uint32_t, Value, int64_t>, std::vector<Load>> noted_;
  std::unordered_map<Value, Move> moves_;
};

}  // namespace

void joinLdsRows(Function& function) { RowJoiner(function).run(); }

}  // namespace gfxrun::ir
