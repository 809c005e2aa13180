#include "doctor/isa.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "doctor/text.h"
#include "gpus/target_id.h"

namespace gfxrun::doctor {
namespace {

std::optional<bool> feature(const std::string& targetId, const std::string& name) {
  const size_t at = targetId.find(name);
  if (at == std::string::npos || at + name.size() == targetId.size()) return std::nullopt;
  return targetId[at + name.size()] == '+';
}

std::optional<Isa> chip(unsigned major, unsigned minor, unsigned stepping) {
  if (major < 6 || major > 19 || minor > 9 || stepping > 15) return std::nullopt;
  return Isa{.major = major, .minor = minor, .stepping = stepping};
}

}  // namespace

std::optional<Isa> Isa::parse(std::string_view targetId) {
  static const RE2 kChip(R"(gfx([6-9]|1\d)(\d)([0-9a-f])(?:[:-](?:xnack|sramecc)[+-]?)*)");
  static const RE2 kGeneric(R"((gfx(9|1\d)(?:-(\d))?-generic)(?::(?:xnack|sramecc)[+-])*)");
  const std::string text = toLowerCase(targetId);
  Isa isa;
  if (std::string minor; RE2::FullMatch(text, kGeneric, &isa.generic, &isa.major, &minor)) {
    isa.minor = parseUnsigned(minor).value_or(0);
  } else if (!RE2::FullMatch(text, kChip, &isa.major, &isa.minor, RE2::Hex(&isa.stepping))) {
    return std::nullopt;
  }
  isa.xnack = feature(text, "xnack");
  isa.sramEcc = feature(text, "sramecc");
  return isa;
}

std::optional<Isa> Isa::fromOverride(std::string_view value) {
  const auto version = gpus::parseGfxVersion(value);
  return version ? chip(version->major, version->minor, version->stepping) : std::nullopt;
}

std::optional<Isa> Isa::fromKfdVersion(unsigned version) {
  return chip(version / 10000, version / 100 % 100, version % 100);
}

std::string Isa::name() const { return generic.empty() ? fmt::format("gfx{}{}{:x}", major, minor, stepping) : generic; }

std::string Isa::targetId() const {
  std::string id = name();
  if (sramEcc) id += *sramEcc ? ":sramecc+" : ":sramecc-";
  if (xnack) id += *xnack ? ":xnack+" : ":xnack-";
  return id;
}

std::string Isa::overrideValue() const { return fmt::format("{}.{}.{}", major, minor, stepping); }

std::string Isa::family() const {
  if (major < 9) return fmt::format("GCN gfx{}", major);
  if (major == 9 && minor == 0) {
    return stepping == 6 ? "Vega 20" : stepping == 8 ? "CDNA 1" : stepping == 10 ? "CDNA 2" : "Vega";
  }
  if (major == 9) return minor == 4 ? "CDNA 3" : "CDNA 4";
  if (major == 10) return minor == 1 ? "RDNA 1" : "RDNA 2";
  if (major == 11 && minor <= 5) return minor == 0 ? "RDNA 3" : "RDNA 3.5";
  if (major == 12 && minor == 0) return "RDNA 4";
  return fmt::format("gfx{}{}x", major, minor);
}

bool Isa::executesOn(const Isa& chip) const {
  const gpus::Target* code = gpus::findTarget(name());
  const gpus::Target* silicon = gpus::findTarget(chip.name());
  return code != nullptr && silicon != nullptr ? gpus::executesOn(*code, *silicon) : sameFamily(chip);
}

bool Isa::covers(const Isa& gpu) const {
  if (generic.empty()) return sameChip(gpu);
  if (major != gpu.major) return false;
  if (generic == "gfx9-generic") return gpu.family().starts_with("Vega");
  if (generic == "gfx9-4-generic") return gpu.minor >= 4;
  return generic == "gfx11-generic" || minor == gpu.minor;
}

bool Isa::loadsOn(const Isa& gpu) const {
  const auto agree = [](std::optional<bool> code, std::optional<bool> mode) { return !code || !mode || code == mode; };
  return covers(gpu) && agree(xnack, gpu.xnack) && agree(sramEcc, gpu.sramEcc);
}

}  // namespace gfxrun::doctor
