#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace gfxrun::gpus {

/// Chips of one family run each other's code; chips of different families do not.
enum class Family : uint8_t { Gcn5, Vega20, Cdna1, Cdna2, Cdna3, Rdna1, Rdna2, Rdna3, Rdna35, Rdna4 };

/// An instruction set as LLVM names it: a chip (`gfx1030`) or a generic target (`gfx10-3-generic`).
struct Target {
  std::string_view name;
  Family family;
  uint8_t major;
  uint8_t minor;
  uint8_t stepping;
  uint8_t elfMachine;  ///< The EF_AMDGPU_MACH field of a code object's ELF flags.
  bool generic;
  bool supportsXnack;
  bool supportsSramEcc;

  [[nodiscard]] constexpr unsigned defaultWaveSize() const { return major >= 10 ? 32 : 64; }
};

/// Every target that gfxrun can run.
std::span<const Target> allTargets();
const Target* findTarget(std::string_view name);
const Target* findTargetByElfMachine(unsigned elfMachine);

}  // namespace gfxrun::gpus
