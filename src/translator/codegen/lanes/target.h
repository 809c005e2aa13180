#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/IRBuilder.h>

#include <span>

#include "ir/core/function.h"
#include "ir/core/matrix.h"

namespace gfxrun::translator::lanes {

using Words = llvm::SmallVector<llvm::Value*, 4>;
using WordsBySlot = llvm::SmallVector<Words, 2>;
using ValueOf = llvm::function_ref<llvm::Value*(ir::Value)>;

class Exchange;

struct TilePlace {
  unsigned thread;
  unsigned word;  ///< Counted through all of the thread's slots.
};

/// As LLVM numbers it for every GPU.
inline constexpr unsigned kGlobalAddressSpace = 1;

/// A load or store of 1, 2, 4, 8 or 16 bytes at a multiple of its size.
struct Transfer {
  ir::Space space;  ///< Never a buffer.
  llvm::Value* address;
  int32_t offset;
  unsigned bytes;
  llvm::Value* enabled;
  bool coherent;
  std::span<llvm::Value* const> otherwise{};  ///< What a load gives if it is not enabled. None stands for zeros.
};

/// A GPU whose threads run in bundles that can vote and exchange values. One bundle runs one wave. If the wave is
/// wider, each thread has several slots, and slot s of thread t holds lane s * width() + t.
///
/// Everything is emitted where the builder stands, and all values are integers.
class Target {
 public:
  virtual ~Target() = default;

  [[nodiscard]] virtual unsigned width() const = 0;
  virtual llvm::Value* threadInBundle() = 0;
  virtual llvm::Value* input(ir::Input which) = 0;
  virtual llvm::Value* localId(unsigned dimension, unsigned slot) = 0;
  virtual llvm::Value* kernargWord(uint32_t offset) = 0;
  virtual llvm::Value* packetWord(uint32_t offset) = 0;

  virtual llvm::Value* ballot(llvm::Value* condition) = 0;
  virtual llvm::Value* any(llvm::Value* condition) = 0;
  /// `thread` counts modulo the width.
  virtual llvm::Value* shuffle(llvm::Value* value, llvm::Value* thread) = 0;

  /// The target's own form of a lane-wise instruction, or null for the portable one.
  virtual llvm::Value* laneWise(ir::Value value, unsigned slot, ValueOf valueOf) = 0;

  [[nodiscard]] virtual bool hasMatrixUnitFor(const ir::MatrixProduct& product) const = 0;
  [[nodiscard]] virtual TilePlace placeOfSum(const ir::MatrixProduct& product, unsigned row, unsigned column) const = 0;
  /// A times B plus `start`, on the matrix unit. Both that and the result are in the order that placeOfSum gives.
  virtual Words multiply(ir::Value call, const WordsBySlot& factors, std::span<llvm::Value* const> start,
                         Exchange& exchange) = 0;

  /// The target's address for the guest's, which is in LDS, in scratch or flat.
  virtual llvm::Value* address(ir::Space space, llvm::Value* guestAddress, unsigned slot) = 0;
  virtual llvm::Value* pointer(ir::Space space, llvm::Value* address) = 0;
  virtual llvm::Value* ldsSize() = 0;
  /// Whether its atomic f32 addition flushes denormals there, though the kernel keeps them.
  [[nodiscard]] virtual bool losesDenormalSums(ir::Space space) const = 0;
  virtual Words load(const Transfer& transfer) = 0;
  virtual void store(const Transfer& transfer, std::span<llvm::Value* const> data) = 0;
  /// Gives the old value.
  virtual llvm::Value* compareSwap(llvm::Value* pointer, llvm::Value* expected, llvm::Value* wanted) = 0;
  /// Each thread's earlier accesses come before the later ones of the bundle's other threads.
  virtual void orderThreads() = 0;
  /// Other waves see earlier stores before later ones.
  virtual void release() = 0;

  virtual llvm::Value* service(ir::Service which, llvm::Value* operand) = 0;
  virtual void trap(const ir::Terminator& end) = 0;
};

void forbidUnrolling(llvm::Instruction& backEdge);

/// Emits `body` to run only if `condition` holds. Gives what it gave, or else `otherwise`.
Words onlyIf(llvm::IRBuilder<>& builder, llvm::Value* condition, const Words& otherwise,
             llvm::function_ref<Words()> body);

}  // namespace gfxrun::translator::lanes
