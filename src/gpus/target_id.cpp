#include "gpus/target_id.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace gfxrun::gpus {
namespace {

std::string featureText(std::string_view name, FeatureSetting setting) {
  if (setting == FeatureSetting::Any) return {};
  return fmt::format(":{}{}", name, setting == FeatureSetting::On ? '+' : '-');
}

bool isProcessorCharacter(char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || c == '-'; }

bool satisfies(FeatureSetting device, FeatureSetting code) { return code == FeatureSetting::Any || code == device; }

}  // namespace

std::string TargetId::toString() const {
  return processor + featureText("sramecc", sramEcc) + featureText("xnack", xnack);
}

std::string TargetId::isaName() const { return "amdgcn-amd-amdhsa--" + toString(); }

std::optional<TargetId> parseTargetId(std::string_view text) {
  if (!text.starts_with("gfx")) {
    const size_t dash = text.find("-gfx");
    if (dash == std::string_view::npos) return std::nullopt;
    text.remove_prefix(dash + 1);
  }
  const auto parts = splitText(text, ':');
  TargetId id{.processor = std::string(parts.front())};
  if (id.processor == "gfx" || !std::ranges::all_of(id.processor, isProcessorCharacter)) return std::nullopt;
  for (const std::string_view part : std::span(parts).subspan(1)) {
    if (!part.ends_with('+') && !part.ends_with('-')) return std::nullopt;
    const std::string_view name = part.substr(0, part.size() - 1);
    if (name != "xnack" && name != "sramecc") return std::nullopt;
    FeatureSetting& setting = name == "xnack" ? id.xnack : id.sramEcc;
    if (setting != FeatureSetting::Any) return std::nullopt;
    setting = part.ends_with('+') ? FeatureSetting::On : FeatureSetting::Off;
  }
  return id;
}

bool loadsOn(const TargetId& code, const TargetId& device) {
  const Target* codeTarget = code.target();
  const Target* chip = device.target();
  const bool processorsAgree =
      codeTarget != nullptr && chip != nullptr ? loadsOn(*codeTarget, *chip) : code.processor == device.processor;
  return processorsAgree && satisfies(device.xnack, code.xnack) && satisfies(device.sramEcc, code.sramEcc);
}

std::string GfxVersion::processor() const { return fmt::format("gfx{}{:x}{:x}", major, minor, stepping); }

std::string GfxVersion::toString() const { return fmt::format("{}.{}.{}", major, minor, stepping); }

std::optional<GfxVersion> parseGfxVersion(std::string_view text) {
  // ROCm reads it with scanf, which skips blanks before a number but not after the last.
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  const auto parts = splitText(text, '.');
  if (parts.size() != 3) return std::nullopt;
  const auto major = parseUnsigned(parts[0]);
  const auto minor = parseUnsigned(parts[1]);
  const auto stepping = parseUnsigned(parts[2]);
  if (!major || !minor || !stepping || *major > 63 || *minor > 255 || *stepping > 255) return std::nullopt;
  return GfxVersion{static_cast<unsigned>(*major), static_cast<unsigned>(*minor), static_cast<unsigned>(*stepping)};
}

}  // namespace gfxrun::gpus
