#include "cli/check/report.h"

#include <algorithm>
#include <set>

#include "cli/check/hung_ranks.h"
#include "support/error.h"
#include "support/text.h"
#include "tools/check/core/registry.h"

namespace gfxrun::cli {
namespace {

using check::Finding;
using check::Identity;
using check::SourceFrame;

/// Shows a cause instead of its symptoms.
void dropSymptoms(std::vector<Finding>& findings) {
  std::set<std::pair<std::string, std::string>> present;
  std::set<std::pair<std::string, std::string>> explained;
  for (const Finding& finding : findings) {
    present.emplace(finding.kernel, finding.kind);
    explained.emplace(finding.kernel, finding.explains);
  }
  std::erase_if(findings, [&](const Finding& finding) {
    return explained.contains({finding.kernel, finding.kind}) ||
           (finding.needsSymptom && !present.contains({finding.kernel, finding.explains}));
  });
}

}  // namespace

CheckReport::CheckReport(check::Results results, const Suppressions& suppressions, const check::Options& options)
    : kernelsChecked(results.checkedKernels.size()),
      otherKernelsRan(!results.otherKernels.empty()),
      kernelPattern(options.kernel) {
  joinHungRanks(results);
  findings = merge(std::move(results.findings), suppressions);
  collected = merge(std::move(results.collectedFindings), suppressions);
  for (const check::CheckInfo& check : check::allChecks()) {
    if (!options.enables(check)) notChecked.emplace_back(check.name);
  }
  std::ranges::sort(notChecked);
}

std::vector<Finding> CheckReport::merge(std::vector<Finding> all, const Suppressions& suppressions) {
  std::vector<Finding> merged;
  std::map<std::string, size_t> positions;
  for (Finding& finding : all) {
    const bool silent = suppressions.covers(finding);
    const auto [position, isNew] = positions.try_emplace((silent ? "-" : "") + keyOf(finding), merged.size());
    if (silent) {
      if (const std::string_view reason = suppressions.defaultFor(finding); !reason.empty()) harmless.insert(reason);
      suppressed += isNew && !finding.needsSymptom ? 1 : 0;
    } else if (isNew) {
      merged.push_back(std::move(finding));
    } else {
      merged[position->second].count += finding.count;
      merged[position->second].ranks.merge(finding.ranks);
    }
  }
  dropSymptoms(merged);
  return merged;
}

// Unrolling and inlining make many instructions of one line, and they are one place.
std::string CheckReport::keyOf(const Finding& finding) const {
  std::vector<std::string> places;
  for (const check::Place& place : finding.places) {
    std::string& key = places.emplace_back(place.frames.empty() ? std::to_string(place.pc) : "");
    for (const SourceFrame& frame : place.frames) key += fmt::format("{}:{} ", frame.file, frame.line);
    if (finding.identity == Identity::FirstPlace) break;
  }
  for (const check::Trace& trace : finding.traces) {
    if (finding.identity != Identity::PlacesAndStacks) break;
    const SourceFrame source = calls.sourceOf(trace);
    std::string& key = places.emplace_back(fmt::format("{}:{}", source.file, source.line));
    for (const check::HostFrame& frame : trace.frames) key += source.line == 0 ? fmt::format(" {}", frame.address) : "";
  }
  std::ranges::sort(places);
  return fmt::format("{}\n{}\n{}", finding.kind, finding.identity == Identity::PlacesAndStacks ? "" : finding.kernel,
                     places.empty() ? finding.message : joinText(places, "\n"));
}

SourceFrame CheckReport::sourceOf(const Finding& finding) const {
  // For a finding between pieces of work, the host's line is the one to change.
  if (finding.identity == Identity::PlacesAndStacks && !finding.traces.empty())
    return calls.sourceOf(finding.traces.front());
  const SourceFrame* frame = finding.places.empty() ? nullptr : usersFrameOf(finding.places.front().frames);
  return frame != nullptr ? *frame : SourceFrame{};
}

bool CheckReport::hasFindings() const { return !std::ranges::all_of(findings, &Finding::isNote); }

}  // namespace gfxrun::cli
