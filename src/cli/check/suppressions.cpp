#include "cli/check/suppressions.h"

#include <fnmatch.h>

#include <algorithm>

#include "cli/check/harmless.h"
#include "doctor/log/lines.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"
#include "tools/check/core/registry.h"

namespace gfxrun::cli {

Suppressions::Suppressions(std::span<const std::string> files, bool withDefaults) : withDefaults_(withDefaults) {
  constexpr uint64_t kLargestFile = 1 << 20;
  std::vector<std::string_view> kinds;
  for (const check::CheckInfo& check : check::allChecks())
    std::ranges::remove_copy(check.kinds, std::back_inserter(kinds), std::string_view());
  for (const std::string& file : files) {
    std::string text = doctor::decodeText(readFile(file, kLargestFile));
    if (constexpr std::string_view kMark = "\xef\xbb\xbf"; text.starts_with(kMark)) text.erase(0, kMark.size());
    size_t number = 0;
    for (std::string_view line : splitText(text, '\n')) {
      ++number;
      line = trimBlanks(line.substr(0, line.find('#')));
      if (line.empty()) continue;
      const size_t colon = line.find(':');
      const std::string_view name = trimBlanks(line.substr(0, colon));
      Rule rule{.kind = std::string(name),
                .pattern = std::string(colon == std::string_view::npos ? "" : trimBlanks(line.substr(colon + 1)))};
      if (rule.pattern.empty()) fail("{}:{}: a suppression is KIND:PATTERN, as in `lds-race:my_kernel`", file, number);
      if (name != "*" && std::ranges::count(kinds, name) == 0) {
        fail("{}:{}: no finding is of the kind '{}'; did you mean {}?", file, number, name, nearestText(name, kinds));
      }
      rules_.push_back(std::move(rule));
    }
  }
}

std::string Suppressions::text() const {
  std::string text;
  for (const Rule& rule : rules_) text += fmt::format("{}:{}\n", rule.kind, rule.pattern);
  return text;
}

std::string_view Suppressions::defaultFor(const check::Finding& finding) const {
  return withDefaults_ ? whyHarmless(finding) : std::string_view();
}

bool Suppressions::covers(const check::Finding& finding) const {
  if (!defaultFor(finding).empty()) return true;
  std::vector<std::string> files;
  for (const check::Place& place : finding.places) {
    for (const check::SourceFrame& frame : place.frames) files.push_back(frame.file);
  }
  if (!finding.traces.empty()) {
    for (const check::HostFrame& frame : finding.traces.front().frames) files.push_back(frame.module);
  }
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    // A file's name must match whole, lest a kernel's name silence all the kernels of a folder that is named after it.
    const auto matches = [&](const std::filesystem::path& file) {
      return fnmatch(rule.pattern.c_str(), file.c_str(), 0) == 0 ||
             fnmatch(rule.pattern.c_str(), file.filename().c_str(), 0) == 0;
    };
    return (rule.kind == "*" || rule.kind == finding.kind) &&
           (matchesSymbol(rule.pattern, finding.kernel) || std::ranges::any_of(files, matches));
  });
}

}  // namespace gfxrun::cli
