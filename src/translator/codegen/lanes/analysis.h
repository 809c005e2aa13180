#pragma once

// What a GPU that runs one thread for each lane must know of a function beyond its meaning.

#include <cstdint>
#include <span>
#include <vector>

#include "ir/core/function.h"

namespace gfxrun::translator::lanes {

/// The offsets of the kernel arguments that addresses are computed from.
std::vector<uint32_t> pointerArguments(const ir::Function& function);

/// Whether it may wake the host, as printf and malloc do to have their requests served.
bool interruptsHost(const ir::Function& function);

/// AMD's GPUs load and store at any address; others need to know what each address is a multiple of.
class Alignments {
 public:
  /// The arguments at `pointerOffsets` are taken to be multiples of `pointerAlignment`.
  Alignments(const ir::Function& function, std::span<const uint32_t> pointerOffsets, uint32_t pointerAlignment);

  /// In bytes, of a Load, Store or Atomic.
  [[nodiscard]] unsigned of(ir::Value access) const;

 private:
  [[nodiscard]] unsigned derive(ir::Value value) const;
  [[nodiscard]] unsigned deriveInRange(ir::Value value) const;

  const ir::Function& function_;
  std::vector<uint8_t> zeros_;  ///< How many low bits of each value are zero.
  /// Likewise, but for the all-ones offset with which a lane is sent out of every buffer.
  std::vector<uint8_t> zerosInRange_;
};

/// What must come before an instruction for memory to look as it does to a wave that runs in lockstep.
struct Ordering {
  bool lanes = false;    ///< It may meet an earlier access of another lane of this wave.
  bool release = false;  ///< It may publish earlier stores to other waves.
};

/// By value.
std::vector<Ordering> findOrderings(const ir::Function& function);

/// By value: the masks to hold as the wave's bits, as AMD does, because there are more of them than a thread has
/// predicate registers. None is made where threads are apart (partings.h).
std::vector<bool> findMasksToKeepAsBits(const ir::Function& function, unsigned slots, const std::vector<bool>& isApart);

/// By value: whether a constant may put it, as an address, beyond any LDS. Assembly kernels load zeros that way.
std::vector<bool> findAddressesPastLds(const ir::Function& function);

/// By value: whether anything but float arithmetic uses it.
std::vector<bool> findUsesAsBits(const ir::Function& function);

/// By value: whether it may be a signalling NaN.
std::vector<bool> findSignallingNans(const ir::Function& function);

}  // namespace gfxrun::translator::lanes
