#include "cli/check_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/output.h"
#include "engine/faults.h"
#include "support/error.h"
#include "support/text.h"

namespace gfxrun::cli {
namespace {

using check::Finding;
using check::SourceFrame;
using Json = nlohmann::ordered_json;

/// Unrolling and inlining make many instructions of one line, and they are one place.
std::string keyOf(const Finding& finding) {
  std::vector<std::string> places;
  for (const check::Place& place : finding.places) {
    std::string& key = places.emplace_back(place.frames.empty() ? std::to_string(place.pc) : "");
    for (const SourceFrame& frame : place.frames) key += fmt::format("{}:{} ", frame.file, frame.line);
    if (finding.kind != check::Kind::LdsRace) break;
  }
  std::ranges::sort(places);
  return fmt::format("{}\n{}\n{}", nameOf(finding.kind), finding.kernel,
                     places.empty() ? finding.message : joinText(places, "\n"));
}

/// The innermost frame in the user's own code, since atomicAdd() and sqrtf() are inlined from ROCm's headers.
const SourceFrame* ownFrameOf(const check::Place& place) {
  const auto own = std::ranges::find_if(place.frames, [](const SourceFrame& frame) {
    const std::string file = std::filesystem::path(frame.file).lexically_normal();
    return frame.line != 0 &&
           std::ranges::none_of(std::array{"/include/hip/", "/lib/clang/", "/include/c++/", "/usr/include/"},
                                [&](const char* part) { return file.find(part) != std::string::npos; });
  });
  return own != place.frames.end() ? &*own : place.frames.empty() ? nullptr : &place.frames.front();
}

std::string styled(const std::string& text, std::string_view style, bool colour) {
  return colour ? fmt::format("\033[{}m{}\033[0m", style, text) : text;
}

Json orNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json toJson(const SourceFrame* frame) {
  const bool known = frame != nullptr && !frame->file.empty();
  return {{"function", frame != nullptr ? orNull(frame->function) : Json()},
          {"file", known ? Json(frame->file) : Json()},
          {"line", known ? Json(frame->line) : Json()}};
}

Json toJson(const check::Place& place) {
  Json json = toJson(ownFrameOf(place));
  json.update({{"role", place.role}, {"pc", place.pc}, {"instruction", place.instruction}, {"frames", Json::array()}});
  for (const SourceFrame& frame : place.frames) json["frames"].push_back(toJson(&frame));
  return json;
}

Json toJson(const Finding& finding) {
  const Json where = toJson(finding.places.empty() ? nullptr : ownFrameOf(finding.places.front()));
  Json json{{"kind", nameOf(finding.kind)},
            {"kernel", orNull(demangle(finding.kernel))},
            {"file", where["file"]},
            {"line", where["line"]},
            {"message", finding.message},
            {"count", finding.count},
            {"symbol", orNull(finding.kernel)},
            {"details", finding.details},
            {"places", Json::array()},
            {"stacks", Json::array()}};
  for (const check::Place& place : finding.places) json["places"].push_back(toJson(place));
  if (const auto& item = finding.workItem)
    json.update({{"group", item->group}, {"work_item", item->localId}, {"wave", item->wave}, {"lane", item->lane}});
  if (finding.address) json["address"] = fmt::format("{:#x}", *finding.address);
  if (const auto& near = finding.allocation)
    json["allocation"] = {
        {"base", fmt::format("{:#x}", near->base)}, {"size", near->size}, {"distance", near->distance}};
  return json;
}

}  // namespace

CheckReport::CheckReport(check::Results results, const Suppressions& suppressions) : results_(std::move(results)) {
  std::map<std::string, size_t> positions;
  for (Finding& finding : std::exchange(results_.findings, {})) {
    const bool silent = suppressions.covers(finding);
    const auto [position, isNew] =
        positions.try_emplace((silent ? "-" : "") + keyOf(finding), results_.findings.size());
    if (silent) {
      suppressed_ += isNew ? 1 : 0;
    } else if (isNew) {
      results_.findings.push_back(std::move(finding));
    } else {
      results_.findings[position->second].count += finding.count;
    }
  }
  if (!results_.findings.empty()) lookUpCalls();
}

void CheckReport::lookUpCalls() try {
  engine::TranslatorProcess translator;
  for (const Finding& finding : results_.findings) {
    for (const check::Trace& trace : finding.traces) {
      for (const auto& [module, address] : trace.frames) {
        const auto [entry, isNew] = sources_.try_emplace({module, address});
        if (isNew) entry->second = engine::parseFrames(engine::askHostFrames(translator, module, address));
      }
    }
  }
} catch (const Error& error) {
  printNote(fmt::format("cannot name the host's functions: {}", error.what()));
}

std::vector<CheckReport::Call> CheckReport::callsOf(const check::Trace& trace) const {
  const auto isRuntime = [](const check::HostFrame& frame) {
    return frame.module.find("libamdhip64") != std::string::npos ||
           frame.module.find("libamdocl64") != std::string::npos;
  };
  auto first = std::ranges::find_if_not(trace.frames, isRuntime);
  if (first != trace.frames.begin()) --first;
  std::vector<Call> calls;
  for (const check::HostFrame& frame : std::span(first, trace.frames.end())) {
    const auto known = sources_.find({frame.module, frame.address});
    if (known == sources_.end() || known->second.empty()) {
      calls.push_back({{}, &frame});
      continue;
    }
    for (const SourceFrame& source : known->second) calls.push_back({source, &frame});
    if (calls.back().source.function == "main") break;
  }
  return calls;
}

bool CheckReport::hasFindings() const { return !std::ranges::all_of(results_.findings, check::isNote, &Finding::kind); }

std::string CheckReport::textOf(const Finding& finding, bool colour) const {
  constexpr size_t kMostCalls = 12;
  const bool note = isNote(finding.kind);
  std::string text = fmt::format(
      "gfxrun: {}: {}\n",
      styled(fmt::format("{}{}", note ? "note: " : "", nameOf(finding.kind)), note ? "1;33" : "1;31", colour),
      styled(terminalSafe(finding.message), "1", colour));
  const auto line = [&](const std::string& content, std::string_view style = {}) {
    text += styled(terminalSafe("  " + content), style, colour && !style.empty()) + "\n";
  };
  const auto sourceLine = [&](const SourceFrame& frame) {
    line(fmt::format("    in {} at {}:{}", frame.function, frame.file, frame.line), "36");
  };
  if (!finding.kernel.empty()) line("in kernel " + demangle(finding.kernel));
  if (const auto& item = finding.workItem; item && finding.kind != check::Kind::Hang) {
    line(fmt::format("by work-item ({}, {}, {}) of group ({}, {}, {}): wave {}, lane {}", item->localId[0],
                     item->localId[1], item->localId[2], item->group[0], item->group[1], item->group[2], item->wave,
                     item->lane));
  }
  for (const check::Place& place : finding.places) {
    line(fmt::format("{} {:#x}: {}", place.role, place.pc, place.instruction));
    std::ranges::for_each(place.frames, sourceLine);
  }
  if (!finding.places.empty() && finding.places.front().frames.empty())
    line("    (build with -g to see the source line)");
  for (const check::Trace& trace : finding.traces) {
    const std::vector<Call> calls = callsOf(trace);
    if (!calls.empty()) line(trace.role);
    for (const auto& [source, frame] : std::span(calls).first(std::min(calls.size(), kMostCalls))) {
      if (!source.file.empty()) {
        sourceLine(source);
      } else {
        line(fmt::format("    in {} ({}+{:#x})", source.function.empty() ? "?" : source.function,
                         std::filesystem::path(frame->module).filename().native(), frame->address));
      }
    }
    if (calls.size() > kMostCalls) line(fmt::format("    and {} more", calls.size() - kMostCalls));
  }
  for (const std::string& detail : finding.details) line(detail, "32");
  if (finding.count > 1) line(fmt::format("It happened {} times.", finding.count));
  return text + "\n";
}

std::string CheckReport::text(bool colour, const std::string& kernelPattern) const {
  std::string text;
  std::map<check::Kind, size_t> counts;
  size_t notes = 0;
  for (const Finding& finding : results_.findings) {
    text += textOf(finding, colour);
    ++(isNote(finding.kind) ? notes : counts[finding.kind]);
  }
  if (results_.checkedKernels.empty()) {
    text += fmt::format(
        "gfxrun: {}: no kernel {}ran, so none was checked\n", styled("warning", "1;33", colour),
        results_.otherKernels.empty() ? "" : fmt::format("that matches '{}' ", terminalSafe(kernelPattern)));
  }
  std::vector<std::string> kinds;
  kinds.reserve(counts.size());
  for (const auto& [kind, count] : counts) kinds.push_back(fmt::format("{} {}", count, nameOf(kind)));
  std::string summary = kinds.empty() ? "no findings"
                                      : fmt::format("{} ({})", countOf(results_.findings.size() - notes, "finding"),
                                                    joinText(kinds, ", "));
  if (notes != 0) summary += ", " + countOf(notes, "note");
  if (suppressed_ != 0) summary += fmt::format(", {} suppressed", suppressed_);
  return text + fmt::format("gfxrun: {}; {} checked\n", styled(summary, kinds.empty() ? "1;32" : "1;31", colour),
                            countOf(results_.checkedKernels.size(), "kernel"));
}

std::string CheckReport::json() const {
  Json report{{"version", 1},
              {"findings", Json::array()},
              {"notes", Json::array()},
              {"suppressed", suppressed_},
              {"kernels_checked", results_.checkedKernels.size()}};
  for (const Finding& finding : results_.findings) {
    Json json = toJson(finding);
    for (const check::Trace& trace : finding.traces) {
      Json frames = Json::array();
      for (const auto& [source, frame] : callsOf(trace)) {
        frames.push_back(toJson(&source));
        frames.back().update({{"module", frame->module}, {"address", fmt::format("{:#x}", frame->address)}});
      }
      json["stacks"].push_back({{"role", trace.role}, {"frames", std::move(frames)}});
    }
    report[isNote(finding.kind) ? "notes" : "findings"].push_back(std::move(json));
  }
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace gfxrun::cli
