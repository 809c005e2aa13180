#include "doctor/facts.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "doctor/text.h"

namespace gfxrun::doctor {
namespace {

/// As in ROCr and HIP, the list ends at its first entry that names no GPU.
std::vector<unsigned> select(const std::vector<unsigned>& offered, std::string_view mask) {
  std::vector<unsigned> chosen;
  for (const std::string& entry : splitWords(mask, ", ")) {
    if (entry.starts_with("GPU-")) return offered;  // Serial numbers are not read, so assume that it names one.
    const auto index = parseUnsigned(entry);
    if (!index || *index >= offered.size() || std::ranges::count(chosen, offered[*index]) != 0) break;
    chosen.push_back(offered[*index]);
  }
  return chosen;
}

}  // namespace

std::string Gpu::describe() const {
  const auto& target = chip ? chip : reported;
  if (!target) return name.empty() ? "the GPU" : name;
  if (name.empty()) return target->name();
  return fmt::format(fmt::runtime(name.ends_with(')') ? "{}, {}" : "{} ({})"), name, target->name());
}

void Code::add(const Isa& target) {
  if (std::ranges::count(targets, target.targetId(), &Isa::targetId) == 0) targets.push_back(target);
}

bool Code::covers(const Isa& gpu) const {
  return portable || std::ranges::any_of(targets, [&](const Isa& target) { return target.covers(gpu); });
}

bool Code::loadsOn(const Isa& gpu) const {
  return portable || std::ranges::any_of(targets, [&](const Isa& target) { return target.loadsOn(gpu); });
}

std::string Code::targetList() const {
  std::vector<std::string> names(targets.size());
  std::ranges::transform(targets, names.begin(), &Isa::targetId);
  return joinText(names, ", ");
}

void Facts::note(Sign sign, std::string evidence) {
  if (!has(sign)) order.push_back(sign);
  Evidence& known = signs[sign];
  if (std::ranges::count(known, evidence) == 0) known.push_back(std::move(evidence));
}

bool Facts::hasAny(std::initializer_list<Sign> any) const {
  return std::ranges::any_of(any, [this](Sign sign) { return has(sign); });
}

bool Facts::cameBefore(Sign first, Sign second) const {
  return std::ranges::find(order, first) < std::ranges::find(order, second);
}

Evidence Facts::evidence(std::initializer_list<Sign> of) const {
  Evidence all;
  for (const Sign sign : of) {
    if (const auto found = signs.find(sign); found != signs.end()) {
      all.insert(all.end(), found->second.begin(), found->second.end());
    }
  }
  return all;
}

const Known<std::string>* Facts::variable(std::string_view name) const {
  const auto found = variables.find(name);
  return found == variables.end() ? nullptr : &found->second;
}

std::optional<Isa> Facts::overrideTarget() const {
  const auto* setting = variable(kOverride);
  return setting != nullptr ? Isa::fromOverride(setting->value) : std::nullopt;
}

std::optional<Isa> Facts::effectiveTarget(const Gpu& gpu) const {
  if (gpu.reported) return gpu.reported;
  const auto forced = overrideTarget();
  return forced && !(gpu.chip && gpu.chip->sameChip(*forced)) ? forced : gpu.chip;
}

std::vector<const Gpu*> Facts::workingGpus() const {
  std::vector<const Gpu*> working;
  for (const bool integrated : {false, true}) {
    for (const Gpu& gpu : gpus) {
      if (!gpu.hidden && gpu.integrated == integrated) working.push_back(&gpu);
    }
    if (!working.empty()) break;
  }
  return working;
}

Visibility applyMasks(const Facts& facts, unsigned count) {
  Visibility result{.indices = std::vector<unsigned>(count)};
  std::iota(result.indices.begin(), result.indices.end(), 0);
  // HIP reads CUDA_VISIBLE_DEVICES only in the absence of its own variable, and takes an empty one as absent.
  const auto* hip = facts.variable("HIP_VISIBLE_DEVICES");
  const char* hipMask = hip != nullptr && !hip->value.empty() ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
  for (const char* name : {"ROCR_VISIBLE_DEVICES", hipMask}) {
    const auto* mask = facts.variable(name);
    if (mask == nullptr || result.indices.empty() || (name == hipMask && mask->value.empty())) continue;
    result.offered = result.indices.size();
    result.indices = select(result.indices, mask->value);
    if (result.indices.empty()) result.emptiedBy = name;
  }
  return result;
}

}  // namespace gfxrun::doctor
