#include "doctor/rules/advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "doctor/chips.h"

namespace gfxrun::doctor {
namespace {

bool onWindows(const Facts& facts) { return facts.has(Sign::Windows) && !facts.has(Sign::Wsl); }

bool allCodeLoadsOn(const Facts& facts, const Isa& target) {
  return std::ranges::all_of(facts.code, [&](const Code& code) { return code.loadsOn(target); });
}

}  // namespace

std::string command(std::string_view text) { return fmt::format("\n  {}\n", text); }

std::string setVariable(const Facts& facts, std::string_view name, std::string_view value) {
  const std::string setting = fmt::format("{}={}", name, value);
  if (onWindows(facts)) return command("set " + setting);
  std::string text = command("export " + setting);
  if (facts.has(Sign::Container) && !facts.fromMachine) text += fmt::format("For a container, pass `-e {}`. ", setting);
  if (facts.has(Sign::Ollama)) {
    text += fmt::format("For the ollama service, add Environment=\"{}\" with `sudo systemctl edit ollama`. ", setting);
  }
  return text;
}

std::string addKernelOption(std::string_view option) {
  return fmt::format("add {} to GRUB_CMDLINE_LINUX_DEFAULT in /etc/default/grub, then:{}", option,
                     command("sudo update-grub && sudo reboot"));
}

std::string rebuildFor(const Facts& facts, const Isa& target) {
  const std::string name = target.name();
  if (facts.has(Sign::PyTorch)) {
    return fmt::format(
        "install a PyTorch whose torch.cuda.get_arch_list() has {}, or build it and its extensions with:{}", name,
        command("export PYTORCH_ROCM_ARCH=" + name));
  }
  if (facts.has(Sign::LlamaCpp)) {
    return fmt::format("rebuild for {}:{}", name,
                       command(fmt::format("cmake -B build -DGGML_HIP=ON -DGPU_TARGETS={0} -DAMDGPU_TARGETS={0} && "
                                           "cmake --build build",
                                           name)));
  }
  return fmt::format("rebuild for {0}, or install a build that has it:\n  hipcc --offload-arch={0} ...{1}", name,
                     command(fmt::format("cmake -DGPU_TARGETS={0} -DCMAKE_HIP_ARCHITECTURES={0} ...", name)));
}

bool isStockTarget(const Isa& target) {
  const std::string name = target.name();
  return name == "gfx908" || name == "gfx90a" || name == "gfx942" || name == "gfx1030" || name == "gfx1100";
}

std::optional<Isa> stockSibling(const Isa& chip) {
  for (const char* name : {"gfx900", "gfx1030", "gfx1100", "gfx1151"}) {
    auto stock = Isa::parse(name);
    if (stock->sameFamily(chip) && !stock->sameChip(chip)) return stock;
  }
  return std::nullopt;
}

std::optional<Isa> safeOverride(const Facts& facts, const Isa& chip) {
  // The Windows runtime ignores the variable, and elsewhere it applies to every GPU at once.
  const auto isForeign = [&](const Gpu* gpu) { return gpu->chip && !gpu->chip->sameFamily(chip); };
  if (onWindows(facts) || std::ranges::any_of(facts.workingGpus(), isForeign)) return std::nullopt;
  std::vector<Isa> candidates;
  // The small RDNA 3 chips have the register file of gfx1102, not of gfx1100.
  if (chip.name() == "gfx1103" && !facts.code.empty()) candidates.push_back(*Isa::parse("gfx1102"));
  if (const auto stock = stockSibling(chip)) candidates.push_back(*stock);
  for (const Chip& other : allChips()) {
    if (!facts.code.empty() && other.isa().sameFamily(chip) && chip.major >= 9) candidates.push_back(other.isa());
  }
  for (Isa& candidate : candidates) {
    candidate.xnack = chip.xnack;
    if (!candidate.sameChip(chip) && allCodeLoadsOn(facts, candidate)) return candidate;
  }
  return std::nullopt;
}

std::string getCodeFor(const Facts& facts, const Isa& chip) {
  if (const auto sibling = safeOverride(facts, chip)) {
    return fmt::format("Run the {} code, which is of the same family ({}):{}Or {}", sibling->name(), chip.family(),
                       setVariable(facts, kOverride, sibling->overrideValue()), rebuildFor(facts, chip));
  }
  // A build for the chip itself is of no use while rocBLAS lacks it.
  Facts librariesOnly = facts;
  std::erase_if(librariesOnly.code, [](const Code& code) { return code.kind == Code::Kind::Program; });
  if (!allCodeLoadsOn(librariesOnly, chip)) {
    if (const auto sibling = safeOverride(librariesOnly, chip)) {
      return fmt::format("The libraries have {} code but none for {}, so {}and run with:{}", sibling->name(),
                         chip.name(), rebuildFor(facts, *sibling),
                         setVariable(facts, kOverride, sibling->overrideValue()));
    }
  }
  std::string text = "To get code for this GPU, " + rebuildFor(facts, chip);
  if (chip.family() == "RDNA 1" && chip.name() != "gfx1010") {
    text += "A build for gfx1010 also serves, with the override set to 10.1.0. ";
  }
  if (chip.family() == "RDNA 1" || chip.major < 9) {
    text +=
        "Stock packages for recent ROCm versions leave this family out, and no override into another family is safe. ";
  }
  return text;
}

Evidence gpuEvidence(const Facts& facts) {
  constexpr size_t kMostQuoted = 4;
  Evidence evidence;
  for (const Gpu& gpu : facts.gpus) {
    if (evidence.size() < kMostQuoted) evidence.push_back(gpu.evidence);
  }
  return evidence;
}

Evidence variableEvidence(const Facts& facts, std::initializer_list<std::string_view> names) {
  Evidence evidence;
  for (const std::string_view name : names) {
    if (const auto* setting = facts.variable(name)) evidence.push_back(setting->evidence);
  }
  return evidence;
}

}  // namespace gfxrun::doctor
