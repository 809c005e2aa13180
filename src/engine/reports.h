#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace gfxrun::engine {

using Clock = std::chrono::steady_clock;

inline double secondsBetween(Clock::time_point start, Clock::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

struct KernelName {
  std::string_view symbol;
  std::string_view target;
};

/// What --stats and --trace collect in this process. Each record goes to a file at once, as a line of JSON, so that it
/// outlives a process that is killed. Any thread may call it.
class Reports {
 public:
  static Reports& instance();

  void addLaunch(KernelName kernel, std::string_view engine, Clock::time_point start, Clock::time_point end,
                 uint64_t interpretedGroups, uint64_t compiledGroups);
  /// `what` is `lift` or `compile`.
  void addTranslation(KernelName kernel, std::string_view what, Clock::time_point start, Clock::time_point end);
  /// Notes that the kernel was launched with groups of this size. Zeros stand for a grid that ends in partial groups.
  void addGroupSize(KernelName kernel, std::array<uint16_t, 3> size);
  void addCopy(uint64_t bytes, Clock::time_point start, Clock::time_point end);
  [[nodiscard]] bool timesLaunches() const { return keepsStats_ || keepsTrace_; }

 private:
  struct Totals {
    uint64_t launches = 0;
    std::chrono::nanoseconds time{};
    std::string_view engine;
    uint64_t interpretedGroups = 0;
    uint64_t compiledGroups = 0;
    size_t place = 0;  ///< Where these stand in the file.
  };
  struct Unmap {
    void operator()(char* start) const;
    size_t size;
  };

  Reports();
  void addStats(KernelName kernel, double compileSeconds, std::optional<std::array<uint16_t, 3>> groupSize);
  void countLaunch(KernelName kernel, const Totals& more);
  /// Maps the whole file anew, and gives its size.
  size_t mapStats();
  void giveUp();
  void addEvent(std::string_view line);
  /// Starts afresh in a forked child.
  void followProcess();
  [[nodiscard]] std::filesystem::path fileOf(std::string_view kind) const;
  void append(const std::filesystem::path& file, std::string_view line);

  std::filesystem::path folder_;
  bool keepsStats_;
  bool keepsTrace_;
  std::mutex mutex_;
  int process_ = 0;
  Clock::time_point started_;
  std::unordered_map<std::string, Totals> totals_;  ///< By target and symbol.
  std::unique_ptr<char, Unmap> stats_;
  bool failed_ = false;
};

}  // namespace gfxrun::engine
