#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "ir/core/function.h"

namespace gfxrun::ir {

/// A value as `base[class of the lane] + constant[lane]`, where nothing is known of the bases but their alignment.
/// For `tile + 4 * threadIdx.x` the whole wave is one class, with the constants 0, 4, 8 and so on.
struct LaneOffsets {
  /// The claim holds only if, in each class, operand 0 does not wrap in its low `bits` bits from lane to lane.
  struct NoWrap {
    unsigned bits;
    bool isSigned = false;
  };

  std::array<uint8_t, kMaxWaveSize> leader{};  ///< The first lane of each lane's class.
  std::array<int64_t, kMaxWaveSize> constant{};
  unsigned alignment = 0;  ///< The bases' trailing zero bits.
  std::optional<NoWrap> assumes;
  bool conditional = false;  ///< It, or something that it is computed from, assumes.
};

/// Finds how the lanes of each address, and of all that addresses are computed from, relate to each other.
class LaneOffsetAnalysis {
 public:
  enum class Mode : uint8_t {
    Certain,
    /// Supposes that no lane is clamped, wrapped or sent elsewhere, as holds away from an array's edges. Its facts are
    /// guesses, which must be compared with the real addresses.
    Hopeful,
  };

  explicit LaneOffsetAnalysis(const Function& function, Mode how = Mode::Certain);

  const Mode mode;

  /// Null for a value that no address depends on.
  [[nodiscard]] const LaneOffsets* of(Value value) const { return facts_[indexOf(value)].get(); }
  /// How far a lane lies from its class's first.
  [[nodiscard]] int64_t distance(Value value, unsigned lane) const;
  /// None if the lanes of the access's address fall into too many classes, or lie too far apart.
  [[nodiscard]] std::optional<Shape> shapeOf(Value access) const;

 private:
  bool update(Value value);

  const Function& function_;
  std::vector<std::unique_ptr<LaneOffsets>> facts_;
};

}  // namespace gfxrun::ir
