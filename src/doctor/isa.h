#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gfxrun::doctor {

/// A target ID such as `gfx906:sramecc+:xnack-`. Unlike gpus::Target, it can name any chip that turns up on a user's
/// machine, including those too old or too new for gfxrun to emulate.
struct Isa {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned stepping = 0;
  std::string generic;          ///< The name of a generic target; empty for a chip.
  std::optional<bool> xnack;    ///< Unset: code runs in either mode, or the GPU's mode is unknown.
  std::optional<bool> sramEcc;  ///< Likewise.

  static std::optional<Isa> parse(std::string_view targetId);
  /// From a value of HSA_OVERRIDE_GFX_VERSION. Fails where ROCr would refuse it.
  static std::optional<Isa> fromOverride(std::string_view value);
  /// From KFD's gfx_target_version, such as 90010 for gfx90a.
  static std::optional<Isa> fromKfdVersion(unsigned version);

  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::string targetId() const;
  [[nodiscard]] std::string overrideValue() const;
  /// Chips of one family run each other's code under an override.
  [[nodiscard]] std::string family() const;

  [[nodiscard]] bool sameChip(const Isa& other) const { return name() == other.name(); }
  [[nodiscard]] bool sameFamily(const Isa& other) const { return family() == other.family(); }
  /// Whether that chip understands this target's code when an override forces it on the chip.
  [[nodiscard]] bool executesOn(const Isa& chip) const;
  /// Whether code built for this target is meant for that GPU's chip, features aside.
  [[nodiscard]] bool covers(const Isa& gpu) const;
  /// Whether the runtime loads code built for this target on that GPU.
  [[nodiscard]] bool loadsOn(const Isa& gpu) const;
};

}  // namespace gfxrun::doctor
