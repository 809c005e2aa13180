// A report as the terminal shows it.

#include <algorithm>

#include "cli/check/report.h"
#include "support/error.h"
#include "support/text.h"

namespace gfxrun::cli {
namespace {

using check::Finding;
using check::SourceFrame;

std::string styled(const std::string& text, std::string_view style, bool colour) {
  return colour ? fmt::format("\033[{}m{}\033[0m", style, text) : text;
}

}  // namespace

std::string toText(const CheckReport& report, const Finding& finding, bool colour) {
  const bool note = finding.isNote;
  std::string text =
      fmt::format("gfxrun: {}: {}\n",
                  styled(fmt::format("{}{}", note ? "note: " : "", finding.kind), note ? "1;33" : "1;31", colour),
                  styled(terminalSafe(finding.message), "1", colour));
  const auto line = [&](const std::string& content, std::string_view style = {}) {
    text += styled(terminalSafe("  " + content), style, colour && !style.empty()) + "\n";
  };
  if (!finding.ranks.empty()) {
    std::vector<std::string> ranks;
    std::ranges::transform(finding.ranks, std::back_inserter(ranks),
                           [](uint64_t rank) { return std::to_string(rank); });
    line(fmt::format("in {} {}", ranks.size() == 1 ? "rank" : "ranks", joinText(ranks, ", ")));
  }
  if (!finding.kernel.empty()) line("in kernel " + demangle(finding.kernel));
  if (const auto& item = finding.workItem; item && finding.kind != "hang") {
    line(fmt::format("by work-item ({}, {}, {}) of group ({}, {}, {}): wave {}, lane {}", item->localId[0],
                     item->localId[1], item->localId[2], item->group[0], item->group[1], item->group[2], item->wave,
                     item->lane));
  }
  for (const check::Place& place : finding.places) {
    line(fmt::format("{} {:#x}: {}", place.role, place.pc, place.instruction));
    for (const SourceFrame& frame : place.frames) line(lineOf(frame), "36");
  }
  if (!finding.places.empty() && report.sourceOf(finding).line == 0) line("    (build with -g to see the source line)");
  for (const check::Trace& trace : finding.traces) {
    for (const std::string& call : report.calls.linesOf(trace))
      line(call, call.find(" at ") != std::string::npos ? "36" : "");
  }
  for (const std::string& detail : finding.details) line(detail, "32");
  if (finding.count > 1) line(fmt::format("It happened {} times.", finding.count));
  return text + "\n";
}

std::string toText(const CheckReport& report, bool colour) {
  std::string text;
  std::map<std::string, size_t> counts;
  size_t notes = 0;
  for (const Finding& finding : report.findings) {
    text += toText(report, finding, colour);
    ++(finding.isNote ? notes : counts[finding.kind]);
  }
  for (const std::string_view reason : report.harmless)
    text += fmt::format("gfxrun: suppressed as harmless: {} (see --no-default-suppressions)\n", reason);
  if (!report.notChecked.empty()) {
    const bool needsTimeout = std::ranges::count(report.notChecked, "timeouts") != 0;
    const char* cure = !needsTimeout                   ? "--all or --also"
                       : report.notChecked.size() == 1 ? "--timeout"
                                                       : "--all and --timeout";
    text += fmt::format("gfxrun: not checked: {} (see {})\n", joinText(report.notChecked, ", "), cure);
  }
  if (report.kernelsChecked == 0 && report.isComplete) {
    text += fmt::format(
        "gfxrun: {}: no kernel {}ran, so none was checked\n", styled("warning", "1;33", colour),
        report.otherKernelsRan ? fmt::format("that matches '{}' ", terminalSafe(report.kernelPattern)) : "");
  }
  if (!report.programsEnd.empty() && counts.empty() && report.collected.empty()) {
    text += fmt::format("gfxrun: {}: the program {}, and these checks do not explain why\n",
                        styled("warning", "1;33", colour), report.programsEnd);
  }
  std::vector<std::string> kinds;
  kinds.reserve(counts.size());
  for (const auto& [kind, count] : counts) kinds.push_back(fmt::format("{} {}", count, kind));
  const size_t shownEarlier = std::ranges::count(report.collected, false, &Finding::isNote);
  std::string summary =
      fmt::format("{} ({})", countOf(report.findings.size() - notes, "finding"), joinText(kinds, ", "));
  if (kinds.empty())
    summary = !report.isComplete ? "incomplete" : shownEarlier == 0 ? "no findings" : "no more findings";
  if (shownEarlier != 0) summary += fmt::format(", {} collected by the program", shownEarlier);
  if (notes != 0) summary += ", " + countOf(notes, "note");
  if (report.suppressed != 0) summary += fmt::format(", {} suppressed", report.suppressed);
  const bool isClean = kinds.empty() && report.isComplete;
  return text + fmt::format("gfxrun: {}; {} checked\n", styled(summary, isClean ? "1;32" : "1;31", colour),
                            countOf(report.kernelsChecked, "kernel"));
}

}  // namespace gfxrun::cli
