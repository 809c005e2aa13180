#include "cli/reports.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/output.h"
#include "support/files.h"
#include "support/text.h"

namespace gfxrun::cli {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

void noteIncomplete(const fs::path& file) {
  printNote(fmt::format("leaving out {}: its process ended before it was complete", file.filename().native()));
}

/// Counts and times add up; for anything else, such as the engine, the later process has the last word.
void accumulate(Json& total, const Json& kernel) {
  for (const auto& [key, value] : kernel.items()) {
    Json& sum = total[key];
    if (sum.is_number_unsigned() && value.is_number_unsigned()) {
      sum = sum.get<uint64_t>() + value.get<uint64_t>();
    } else if (sum.is_number() && value.is_number()) {
      sum = sum.get<double>() + value.get<double>();
    } else {
      sum = value;
    }
  }
}

}  // namespace

std::vector<fs::path> findReports(const fs::path& folder, std::string_view kind) {
  const std::string prefix = fmt::format("{}-", kind);
  std::vector<std::pair<fs::file_time_type, fs::path>> found;
  std::error_code ignored;  // The program may have emptied the temporary folder.
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename().native().starts_with(prefix) && entry.path().extension() == ".json") {
      found.emplace_back(entry.last_write_time(ignored), entry.path());
    }
  }
  std::ranges::sort(found);
  std::vector<fs::path> files(found.size());
  std::ranges::transform(found, files.begin(), [](const auto& entry) { return entry.second; });
  return files;
}

std::string mergeStats(std::span<const fs::path> files) {
  std::map<std::pair<std::string, std::string>, Json> totals;
  for (const fs::path& file : files) {
    const Json report = Json::parse(readFile(file), nullptr, false);
    if (!report.contains("kernels")) {
      noteIncomplete(file);
      continue;
    }
    for (const Json& kernel : report["kernels"]) {
      accumulate(totals[{kernel.value("name", ""), kernel.value("target", "")}], kernel);
    }
  }
  std::multimap<double, Json, std::greater<>> byTime;
  for (auto& [key, kernel] : totals) {
    kernel["demangled"] = demangle(key.first);
    const double seconds = kernel.value("seconds", 0.0);
    byTime.emplace(seconds, std::move(kernel));
  }
  Json kernels = Json::array();
  for (auto& [seconds, kernel] : byTime) kernels.push_back(std::move(kernel));
  return Json{{"version", 1}, {"kernels", std::move(kernels)}}.dump(2, ' ', false, Json::error_handler_t::replace) +
         "\n";
}

std::string mergeTraces(std::span<const fs::path> files) {
  // A trace can hold millions of events, so they are checked and copied as text rather than parsed into a tree.
  std::string merged = R"({"traceEvents":[)";
  std::string_view separator = "\n";
  for (const fs::path& file : files) {
    const MappedFile mapped(file);
    const std::string_view array = trimBlanks(asText(mapped.bytes()));
    if (!array.starts_with('[') || !Json::accept(array)) {
      noteIncomplete(file);
      continue;
    }
    const std::string_view events = trimBlanks(array.substr(1, array.size() - 2));
    if (!events.empty()) merged.append(std::exchange(separator, ",\n")).append(events);
  }
  merged += "\n]}\n";
  return merged;
}

}  // namespace gfxrun::cli
