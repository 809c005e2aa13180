#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gpus/target.h"

namespace gfxrun::gpus {

/// Code built with `Any` runs whichever way the chip is set. A chip that lacks the feature also says `Any`.
enum class FeatureSetting : uint8_t { Any, Off, On };

/// A processor with its feature settings, such as `gfx90a:sramecc+:xnack-`.
struct TargetId {
  std::string processor;  ///< May name a chip that gfxrun cannot run.
  FeatureSetting sramEcc = FeatureSetting::Any;
  FeatureSetting xnack = FeatureSetting::Any;

  /// Null if gfxrun cannot run this processor.
  [[nodiscard]] const Target* target() const { return findTarget(processor); }
  [[nodiscard]] std::string toString() const;
  /// `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-`, as HSA names an ISA.
  [[nodiscard]] std::string isaName() const;

  bool operator==(const TargetId&) const = default;
};

/// Reads a target id, alone or at the end of an ISA name or a bundle entry's id. Empty if it is malformed.
std::optional<TargetId> parseTargetId(std::string_view text);

/// Whether ROCm's loader accepts `code` for `device`: the processors agree, and so does every feature that the code
/// insists on.
bool loadsOn(const TargetId& code, const TargetId& device);

/// A processor's version, as HSA_OVERRIDE_GFX_VERSION gives it.
struct GfxVersion {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned stepping = 0;

  /// `gfx90a` for 9.0.10, whether or not such a chip exists.
  [[nodiscard]] std::string processor() const;
  /// `9.0.10`.
  [[nodiscard]] std::string toString() const;
  [[nodiscard]] const Target* target() const { return findChipByVersion(major, minor, stepping); }

  bool operator==(const GfxVersion&) const = default;
};

inline GfxVersion versionOf(const Target& target) { return {target.major, target.minor, target.stepping}; }

/// Reads a value of HSA_OVERRIDE_GFX_VERSION as ROCm does: three decimal numbers joined by dots, with nothing after
/// them. Empty if ROCm would refuse it.
std::optional<GfxVersion> parseGfxVersion(std::string_view text);

}  // namespace gfxrun::gpus
