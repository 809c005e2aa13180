#pragma once

#include <optional>
#include <vector>

#include "abi/protocol.h"
#include "ir/core/function.h"

namespace gfxrun::translator {

/// How a large function is cut into pieces, which are compiled one at a time. That bounds LLVM's memory, and lets a
/// later run go on where an earlier one ended.
///
/// A piece is a run of *stretches*, each a block or a part of one. No value stays in a register from one stretch to the
/// next: it has a slot in a frame that all pieces share, and so has each phi. Code of this size would keep most of its
/// values in memory anyway.
class Pieces {
 public:
  struct Stretch {
    ir::BlockId block = 0;
    std::span<const ir::Value> body;
    bool endsBlock = true;
    uint32_t piece = 0;
    bool isEntry = false;  ///< Another piece leads here.
  };

  /// None if the function is small enough to compile whole.
  static std::optional<Pieces> of(const ir::Function& function, const abi::Request& request);

  [[nodiscard]] uint32_t count() const { return stretches.back().piece + 1; }
  [[nodiscard]] uint32_t firstStretchOf(ir::BlockId block) const { return firstStretches_[block]; }
  [[nodiscard]] uint32_t stretchOf(ir::Value value) const { return lives_[indexOf(value)].first; }
  /// Where a value lies in the frame, if it does. A mask lies there as its bits.
  [[nodiscard]] std::optional<uint32_t> slotOf(ir::Value value) const { return slots_[indexOf(value)]; }

  std::vector<Stretch> stretches;
  uint32_t frameBytes = 0;

 private:
  /// From the stretch that defines a value to the last one through which it must last.
  struct Life {
    uint32_t first = 0;
    uint32_t last = 0;
  };

  Pieces(const ir::Function& function, size_t size);
  void cut(const ir::Function& function, size_t size);
  void findLives(const ir::Function& function);
  void assignSlots(const ir::Function& function);

  std::vector<uint32_t> firstStretches_;  ///< By block, and one past the last.
  std::vector<Life> lives_;
  std::vector<std::optional<uint32_t>> slots_;
};

}  // namespace gfxrun::translator
