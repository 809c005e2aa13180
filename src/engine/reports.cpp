#include "engine/reports.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "support/environment.h"
#include "support/error.h"
#include "support/file_descriptor.h"
#include "support/report_folder.h"
#include "support/text.h"

namespace gfxrun::engine {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

/// An array of one complete event of the Trace Event Format, which counts in microseconds.
std::string eventLine(std::string_view name, std::string_view category, Clock::time_point start, Clock::time_point end,
                      Json arguments = Json::object()) {
  const auto microseconds = [](Clock::duration time) {
    return std::chrono::duration<double, std::micro>(time).count();
  };
  const Json event{{"name", terminalSafe(name)},
                   {"cat", category},
                   {"ph", "X"},
                   {"ts", microseconds(start.time_since_epoch())},
                   {"dur", microseconds(end - start)},
                   {"pid", getpid()},
                   {"tid", gettid()},
                   {"args", std::move(arguments)}};
  return Json::array({event}).dump() + "\n";
}

}  // namespace

Reports& Reports::instance() {
  static auto* const reports = new Reports;  // Threads may still report while the program exits.
  return *reports;
}

Reports::Reports()
    : folder_(variableOr("GFXRUN_REPORT_DIR")),
      keepsStats_(!folder_.empty() && !variableOr("GFXRUN_STATS").empty()),
      keepsTrace_(!folder_.empty() && !variableOr("GFXRUN_TRACE").empty()) {}

void Reports::addLaunch(KernelName kernel, std::string_view engine, Clock::time_point start, Clock::time_point end,
                        uint64_t interpretedGroups, uint64_t compiledGroups) {
  if (keepsStats_) countLaunch(kernel, {1, end - start, engine, interpretedGroups, compiledGroups});
  if (keepsTrace_) {
    addEvent(eventLine(demangle(kernel.symbol), "launch", start, end,
                       {{"engine", engine}, {"groups", interpretedGroups + compiledGroups}}));
  }
}

void Reports::addTranslation(KernelName kernel, std::string_view what, Clock::time_point start, Clock::time_point end) {
  if (keepsStats_) addStats(kernel, secondsBetween(start, end), {});
  if (keepsTrace_) addEvent(eventLine(fmt::format("{} {}", what, demangle(kernel.symbol)), "compile", start, end));
}

void Reports::addGroupSize(KernelName kernel, std::array<uint16_t, 3> size) {
  if (keepsStats_) addStats(kernel, 0, size);
}

void Reports::addCopy(uint64_t bytes, Clock::time_point start, Clock::time_point end) {
  if (keepsTrace_) addEvent(eventLine("copy", "copy", start, end, {{"bytes", bytes}}));
}

void Reports::addStats(KernelName kernel, double compileSeconds, std::optional<std::array<uint16_t, 3>> groupSize) {
  Json sizes = Json::array();
  if (groupSize) sizes.push_back((*groupSize)[0] == 0 ? Json() : Json(*groupSize));
  const Json record{{"name", terminalSafe(kernel.symbol)},
                    {"target", kernel.target},
                    {"launches", 0U},
                    {"seconds", 0.0},
                    {"engine", ""},
                    {"interpreted_groups", 0U},
                    {"compiled_groups", 0U},
                    {"compile_seconds", compileSeconds},
                    {"group_sizes", std::move(sizes)}};
  const std::lock_guard lock(mutex_);
  followProcess();
  append(fileOf("stats"), Json{{"kernels", Json::array({record})}}.dump() + "\n");
}

// A line for each launch would cost more than many launches do. So a kernel has one line, whose numbers have a fixed
// width, and are changed in place through a mapping of the file.
void Reports::countLaunch(KernelName kernel, const Totals& more) {
  const std::lock_guard lock(mutex_);
  followProcess();
  if (failed_) return;
  const auto [found, isNew] = totals_.try_emplace(fmt::format("{} {}", kernel.target, kernel.symbol));
  Totals& totals = found->second;
  totals = {totals.launches + more.launches,
            totals.time + more.time,
            more.engine,
            totals.interpretedGroups + more.interpretedGroups,
            totals.compiledGroups + more.compiledGroups,
            totals.place};
  const std::string fields = fmt::format(
      R"("launches":{:20},"seconds":{:20}e-9,"engine":{:>12},"interpreted_groups":{:20},"compiled_groups":{:20},)",
      totals.launches, totals.time.count(), fmt::format("\"{}\"", totals.engine), totals.interpretedGroups,
      totals.compiledGroups);
  if (!isNew) return void(std::ranges::copy(fields, stats_.get() + totals.place));

  const Json name{{"name", terminalSafe(kernel.symbol)}, {"target", kernel.target}};
  const std::string rest = fields + R"("compile_seconds":0.0,"group_sizes":[]}]})"
                                    "\n";
  std::string start = R"({"kernels":[)" + name.dump();
  start.back() = ',';
  append(fileOf("stats"), start + rest);
  if (!failed_) totals.place = mapStats() - rest.size();
}

size_t Reports::mapStats() {
  const FileDescriptor file(::open(fileOf("stats").c_str(), O_RDWR | O_CLOEXEC));
  const auto size = static_cast<size_t>(::lseek(file.get(), 0, SEEK_END));
  // A file that has shrunk was removed by the program, and the earlier lines with it.
  void* start =
      size > stats_.get_deleter().size ? ::mmap(nullptr, size, PROT_WRITE, MAP_SHARED, file.get(), 0) : MAP_FAILED;
  if (start == MAP_FAILED) {
    giveUp();
  } else {
    stats_ = {static_cast<char*>(start), Unmap{size}};
  }
  return size;
}

void Reports::Unmap::operator()(char* start) const { ::munmap(start, size); }

void Reports::addEvent(std::string_view line) {
  const std::lock_guard lock(mutex_);
  followProcess();
  append(fileOf("trace"), line);
}

void Reports::followProcess() {
  if (std::exchange(process_, getpid()) == getpid()) return;
  started_ = Clock::now();
  totals_.clear();
  stats_ = {};
}

// A process id alone may come again, after an exec or in another namespace.
fs::path Reports::fileOf(std::string_view kind) const {
  return folder_ / fmt::format("{}-{}-{}.json", kind, process_, started_.time_since_epoch().count());
}

void Reports::append(const fs::path& file, std::string_view line) {
  if (!failed_ && !appendToReport(file, line)) giveUp();
}

void Reports::giveUp() {
  failed_ = true;
  const std::string reason = std::generic_category().message(errno);
  markResultsLost(folder_);
  std::fprintf(stderr, "gfxrun: cannot record launches in %s: %s\n", terminalSafe(folder_.native()).c_str(),
               reason.c_str());
}

}  // namespace gfxrun::engine
