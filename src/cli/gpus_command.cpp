#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/output.h"
#include "gpus/card.h"
#include "support/text.h"

namespace gfxrun::cli {
namespace {

std::string catalogueAsText() {
  Table table("<<<>><", {"CARD", "TARGET", "FAMILY", "MEMORY", "CUS", "NAME"});
  for (const gpus::Card& card : gpus::allCards()) {
    table.addRow({std::string(card.name), std::string(card.targetName),
                  std::string(gpus::familyName(card.target().family)), formatByteSize(card.vramBytes()),
                  std::to_string(card.computeUnits),
                  fmt::format("{}{}", card.marketingName, card.integrated ? " (integrated)" : "")});
  }
  std::vector<std::string> genericTargets;
  for (const gpus::Target& target : gpus::allTargets()) {
    if (target.generic) genericTargets.emplace_back(target.name);
  }
  return fmt::format(
      "{}\n--gpu takes a card or a target; a target means its first card. These generic targets work too:\n{}\n",
      table.toString(), joinText(genericTargets, ", "));
}

std::string catalogueAsJson() {
  using Json = nlohmann::ordered_json;
  Json cards = Json::array();
  for (const gpus::Card& card : gpus::allCards()) {
    cards.push_back({{"name", card.name},
                     {"aliases", card.aliases.empty() ? Json::array() : Json(splitText(card.aliases, ' '))},
                     {"marketing_name", card.marketingName},
                     {"target", card.targetName},
                     {"family", gpus::familyName(card.target().family)},
                     {"pci_device_id", fmt::format("{:#06x}", card.pciDeviceId)},
                     {"vram_bytes", card.vramBytes()},
                     {"compute_units", card.computeUnits},
                     {"wave_size", card.target().defaultWaveSize()},
                     {"integrated", card.integrated}});
  }
  return Json{{"version", 1}, {"gpus", cards}}.dump(2) + "\n";
}

class GpusCommand final : public Command {
 public:
  void declare(Options& options) override { options.flag("--json", json_, "Print JSON"); }

  ExitStatus execute() override {
    printOutput(json_ ? catalogueAsJson() : catalogueAsText());
    return 0;
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> makeGpusCommand() { return std::make_unique<GpusCommand>(); }

}  // namespace gfxrun::cli
