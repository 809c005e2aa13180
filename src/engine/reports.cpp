#include "engine/reports.h"

#include <unistd.h>

#include "support/environment.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace gfxrun::engine {

std::string jsonString(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : terminalSafe(text)) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

Reports& Reports::instance() {
  static auto* const reports = new Reports;  // Threads may still report while the program exits.
  return *reports;
}

Reports::Reports()
    : folder_(variableOr("GFXRUN_REPORT_DIR")),
      keepsStats_(!folder_.empty() && !variableOr("GFXRUN_STATS").empty()),
      keepsTrace_(!folder_.empty() && !variableOr("GFXRUN_TRACE").empty()) {}

Reports::Totals& Reports::totalsOf(KernelName kernel) {
  return totals_[{std::string(kernel.symbol), std::string(kernel.target)}];
}

void Reports::addEvent(std::string_view name, std::string_view category, Clock::time_point start, Clock::time_point end,
                       std::string_view arguments) {
  events_ +=
      fmt::format(R"({}{{"name":{},"cat":"{}","ph":"X","ts":{:.3f},"dur":{:.3f},"pid":{},"tid":{},"args":{{{}}}}})",
                  events_.empty() ? "" : ",\n", jsonString(name), category, secondsBetween({}, start) * 1e6,
                  secondsBetween(start, end) * 1e6, getpid(), gettid(), arguments);
}

void Reports::addLaunch(KernelName kernel, std::string_view engine, Clock::time_point start, Clock::time_point end,
                        uint64_t interpretedGroups, uint64_t compiledGroups) {
  if (!keepsStats_ && !keepsTrace_) return;
  const std::lock_guard lock(mutex_);
  Totals& totals = totalsOf(kernel);
  ++totals.launches;
  totals.seconds += secondsBetween(start, end);
  totals.engine = engine;
  totals.interpretedGroups += interpretedGroups;
  totals.compiledGroups += compiledGroups;
  if (keepsTrace_) {
    addEvent(demangle(kernel.symbol), "launch", start, end,
             fmt::format(R"("engine":"{}","groups":{})", engine, interpretedGroups + compiledGroups));
  }
}

void Reports::addTranslation(KernelName kernel, std::string_view what, Clock::time_point start, Clock::time_point end) {
  if (!keepsStats_ && !keepsTrace_) return;
  const std::lock_guard lock(mutex_);
  totalsOf(kernel).compileSeconds += secondsBetween(start, end);
  if (keepsTrace_) addEvent(fmt::format("{} {}", what, demangle(kernel.symbol)), "compile", start, end, "");
}

void Reports::addCopy(uint64_t bytes, Clock::time_point start, Clock::time_point end) {
  if (!keepsTrace_) return;
  const std::lock_guard lock(mutex_);
  addEvent("copy", "copy", start, end, fmt::format(R"("bytes":{})", bytes));
}

void Reports::flush() {
  const std::lock_guard lock(mutex_);
  std::string kernels;
  for (const auto& [name, totals] : totals_) {
    if (totals.launches == 0) continue;
    kernels += fmt::format(R"({}{{"name":{},"target":{},"launches":{},"seconds":{},"engine":"{}",)"
                           R"("interpreted_groups":{},"compiled_groups":{},"compile_seconds":{}}})",
                           kernels.empty() ? "" : ",\n", jsonString(name.first), jsonString(name.second),
                           totals.launches, totals.seconds, totals.engine, totals.interpretedGroups,
                           totals.compiledGroups, totals.compileSeconds);
  }
  try {
    if (keepsStats_)
      writeFileAtomically(fmt::format("{}/stats-{}.json", folder_, getpid()), R"({"kernels":[)" + kernels + "]}\n");
    if (keepsTrace_) writeFileAtomically(fmt::format("{}/trace-{}.json", folder_, getpid()), "[" + events_ + "]\n");
  } catch (const Error& error) {
    fmt::print(stderr, "gfxrun: {}\n", error.what());
  }
}

}  // namespace gfxrun::engine
