#pragma once

// What a user of the pipeline may choose. The engine includes this, and knows nothing else of the passes.

#include <array>
#include <cstdint>
#include <string_view>

namespace gfxrun::ir {

/// Facts about a launch that code may be specialised for. Zero means unknown.
struct Variant {
  std::array<uint16_t, 3> groupSize{};  ///< Every group has this size.
  uint16_t groupSizeArgument = 0;       ///< The offset of three 16-bit arguments that hold it too.
  uint32_t leastLdsSize = 0;            ///< Every group has at least this many bytes of LDS.

  auto operator<=>(const Variant&) const = default;
};

/// The passes that only make a kernel faster. Leaving any of them out changes no result.
enum class OptionalPass : uint8_t {
  Simplify,
  Specialize,
  FoldPhiCycles,
  PromoteScratch,
  JoinWidePhis,
  ConvertMaskPhis,
  SimplifyMasks,
  DropInactiveLanes,
  ChainMatrixProducts,
  FindLaneShapes,
};

/// As GFXRUN_WITHOUT_PASS spells them, in the same order.
inline constexpr auto kOptionalPassNames = std::to_array<std::string_view>(
    {"simplify", "specialize", "foldPhiCycles", "promoteScratch", "joinWidePhis", "convertMaskPhis", "simplifyMasks",
     "dropInactiveLanes", "chainMatrixProducts", "findLaneShapes"});

class PassSet {
 public:
  static constexpr PassSet all() {
    PassSet set;
    set.bits_ = (1U << kOptionalPassNames.size()) - 1;
    return set;
  }

  constexpr void add(OptionalPass pass) { bits_ |= 1U << static_cast<unsigned>(pass); }
  [[nodiscard]] constexpr bool has(OptionalPass pass) const { return (bits_ >> static_cast<unsigned>(pass) & 1) != 0; }
  constexpr bool operator==(const PassSet&) const = default;

 private:
  uint32_t bits_ = 0;
};

}  // namespace gfxrun::ir
