// Each file in cases/ is a log under a header that gives its cause and what the fix must and must not say.

#include <gtest/gtest.h>

#include <functional>
#include <set>
#include <sstream>

#include "doctor/chips.h"
#include "doctor/json.h"
#include "doctor/log/reader.h"
#include "doctor/machine/sysfs.h"
#include "doctor/report.h"
#include "doctor/text.h"
#include "gpus/card.h"
#include "support/error.h"
#include "support/files.h"

namespace gfxrun::doctor {
namespace {

struct Case {
  std::string name;
  std::multimap<std::string, std::string> header;
  std::string log;

  [[nodiscard]] std::string cause() const { return header.find("cause")->second; }
};

std::vector<Case> allCases() {
  std::vector<Case> cases;
  for (const auto& path : listFolder(DOCTOR_CASES)) {
    const std::string text = readFile(path);
    const size_t rule = text.find("---\n");
    Case& entry = cases.emplace_back(Case{.name = path.stem(), .log = text.substr(rule + 4)});
    for (const std::string& line : splitWords(text.substr(0, rule), "\n")) {
      entry.header.emplace(line.substr(0, line.find(':')), line.substr(line.find(':') + 2));
    }
  }
  return cases;
}

Facts factsOf(const std::string& log) {
  std::istringstream input(log);
  return readLog(input);
}

std::string verdictOn(const std::string& log) {
  std::string verdict;
  for (const Finding& finding : diagnose(factsOf(log))) verdict += fmt::format("{}: {}\n", finding.cause, finding.fix);
  return verdict;
}

TEST(Log, GivesEachCaseItsCauseAndFix) {
  for (const Case& entry : allCases()) {
    SCOPED_TRACE(entry.name);
    const auto findings = diagnose(factsOf(entry.log));
    EXPECT_EQ(findings.empty() ? "none" : findings[0].cause, entry.cause());
    if (findings.empty()) continue;
    EXPECT_FALSE(findings[0].evidence.empty());
    for (const auto& [key, words] : entry.header) {
      if (key == "advises")
        EXPECT_NE(findings[0].fix.find(words), std::string::npos) << words << "\n" << findings[0].fix;
      if (key == "avoids") EXPECT_EQ(verdictOn(entry.log).find(words), std::string::npos) << words;
    }
  }
}

TEST(Log, EveryCauseHasACaseAndARowInTheManual) {
  std::set<std::string, std::less<>> covered;
  for (const Case& entry : allCases()) covered.insert(entry.cause());
  const std::string page = readFile(DOCTOR_PAGE);
  for (const std::string_view cause : allCauses()) {
    EXPECT_TRUE(covered.contains(cause)) << cause;
    EXPECT_NE(page.find(fmt::format("| `{}` |", cause)), std::string::npos) << cause;
  }
}

using Disguise = std::function<std::string(const std::string&)>;

Disguise eachLine(const Disguise& change) {
  return [=](const std::string& log) {
    std::string result;
    for (const std::string& line : splitWords(log, "\n")) result += change(line) + "\n";
    return result;
  };
}

Disguise between(const std::string& before, const std::string& after = "") {
  return eachLine([=](const std::string& line) { return before + line + after; });
}

Disguise wrapped(size_t width, bool atSpaces) {
  return eachLine([=](std::string line) {
    for (size_t start = 0; line.size() - start > width;) {
      const size_t space = line.rfind(' ', start + width);
      const bool hasSpace = atSpaces && space != std::string::npos && space > start;
      const size_t end = hasSpace ? space : start + width;
      line.replace(end, hasSpace ? 1 : 0, "\n");
      start = end + 1;
    }
    return line;
  });
}

Disguise utf16(const std::string& mark, bool bigEndian) {
  return [=](const std::string& log) {
    std::string result = mark;
    for (const char c : log) result += bigEndian ? std::string{'\0', c} : std::string{c, '\0'};
    return result;
  };
}

TEST(Log, ReadsThroughEveryDisguise) {
  const std::map<std::string, Disguise> disguises{
      {"CRLF", between("", "\r")},
      {"colour", between("\x1b[1;31m", "\x1b[0m")},
      {"pasted colour", between("^[[31m", "^[[0m")},
      {"Markdown", between("> > ")},
      {"compose", between("worker-1  | 2025-06-01T10:20:30.123456Z ")},
      {"journal", between("Jun 01 10:20:30 box job[77]: ")},
      {"CI", between("test\tRun it\t2025-06-01T10:20:30.1234567Z ")},
      {"terminal of 80", wrapped(80, false)},
      {"terminal of 100", wrapped(100, false)},
      {"mail", wrapped(72, true)},
      {"quoted mail", [](const std::string& log) { return between("> ")(wrapped(78, true)(log)); }},
      {"UTF-8 mark", [](const std::string& log) { return "\xef\xbb\xbf" + log; }},
      {"UTF-16", utf16("\xff\xfe", false)},
      {"UTF-16 big-endian", utf16("\xfe\xff", true)},
      {"UTF-16 with no mark", utf16("", false)},
  };
  for (const Case& entry : allCases()) {
    const std::string plain = verdictOn(entry.log);
    for (const auto& [name, disguise] : disguises) {
      EXPECT_EQ(verdictOn(disguise(entry.log)), plain) << entry.name << " as " << name;
    }
  }
}

TEST(Log, FindsAnErrorAnywhereInAVeryLongLine) {
  for (size_t lead = 8150; lead < 8200; lead += 7) {
    const Facts facts = factsOf(std::string(lead, '.') + " ROCk module is NOT loaded " + std::string(100'000, '.'));
    ASSERT_TRUE(facts.has(Sign::DriverNotLoaded)) << lead;
    EXPECT_LT(facts.evidence({Sign::DriverNotLoaded})[0].size(), 300U);
  }
}

TEST(Log, KeepsLittleOfALogThatRepeatsItself) {
  std::string log;
  for (int i = 0; i < 20'000; ++i)
    log += fmt::format("Memory access fault by GPU node-1 on address {:#x}. Device 0: AMD Radeon VII\n", i);
  const Facts facts = factsOf(log + "HSA_OVERRIDE_GFX_VERSION=10.3.0\n");
  EXPECT_EQ(facts.gpus.size(), 1U);
  EXPECT_EQ(facts.evidence({Sign::MemoryFault}).size(), 2U);
  EXPECT_EQ(diagnose(facts).at(0).cause, "override-wrong");
}

TEST(Log, QuotedTextCannotDriveTheTerminal) {
  const Facts facts = factsOf(
      "\x1b]0;title\x07ROCk module is NOT loaded \x1b[2J\x1b"
      "c\xc2\x9b"
      "2J\x9b\xe2\x80\xae\x08\x7f\n");
  const auto findings = diagnose(facts);
  ASSERT_EQ(findings.size(), 1U);
  for (const std::string& report : {formatReport(facts, findings, false), reportAsJson(facts, findings)}) {
    for (const char c : report) ASSERT_TRUE(c == '\n' || (c >= ' ' && c <= '~')) << report;
  }
}

TEST(Log, RefusesArchives) { EXPECT_THROW(factsOf("\x1f\x8b\x08"), Error); }

TEST(Log, SaysWhatToCollectForAnUnexplainedFailure) {
  EXPECT_NE(whatToCollect(factsOf("Segmentation fault (core dumped)\n")).find("AMD_LOG_LEVEL"), std::string::npos);
  EXPECT_EQ(whatToCollect(factsOf("done\n")), "");
}

TEST(Chips, AgreeWithTheCatalogue) {
  for (const gpus::Card& card : gpus::allCards()) {
    const Chip* chip = findChipByPciId(card.pciDeviceId);
    ASSERT_NE(chip, nullptr) << card.name;
    if (card.targetName == "gfx909") continue;  // Raven 2 shares its id with Picasso.
    EXPECT_EQ(chip->target, card.targetName) << card.name;
    const auto mentions = findChipsByName(card.marketingName);
    ASSERT_FALSE(mentions.empty()) << card.marketingName;
    EXPECT_EQ(mentions[0].chip->target, card.targetName) << card.marketingName;
  }
}

TEST(Chips, TellLookalikeNamesApart) {
  for (const auto& [name, target] : std::map<std::string, std::string>{{"RX 6800M", "gfx1031"},
                                                                       {"Radeon RX 6800S", "gfx1032"},
                                                                       {"Ryzen 7 6800U", "gfx1035"},
                                                                       {"rx7700s", "gfx1102"},
                                                                       {"RX 570", "gfx803"},
                                                                       {"RX 5700", "gfx1010"},
                                                                       {"Ryzen 9 7900X", "gfx1036"}}) {
    EXPECT_EQ(findChipsByName(name).at(0).chip->target, target) << name;
  }
}

}  // namespace
}  // namespace gfxrun::doctor
