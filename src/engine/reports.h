#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace gfxrun::engine {

using Clock = std::chrono::steady_clock;

inline double secondsBetween(Clock::time_point start, Clock::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

struct KernelName {
  std::string_view symbol;
  std::string_view target;
};

/// What --stats and --trace collect in this process. Any thread may call it.
class Reports {
 public:
  static Reports& instance();

  void addLaunch(KernelName kernel, std::string_view engine, Clock::time_point start, Clock::time_point end,
                 uint64_t interpretedGroups, uint64_t compiledGroups);
  /// `what` is `lift` or `compile`.
  void addTranslation(KernelName kernel, std::string_view what, Clock::time_point start, Clock::time_point end);
  void addCopy(uint64_t bytes, Clock::time_point start, Clock::time_point end);
  void flush();
  [[nodiscard]] bool timesLaunches() const { return keepsStats_ || keepsTrace_; }

 private:
  struct Totals {
    uint64_t launches = 0;
    double seconds = 0;
    std::string_view engine;
    uint64_t interpretedGroups = 0;
    uint64_t compiledGroups = 0;
    double compileSeconds = 0;
  };

  Reports();
  Totals& totalsOf(KernelName kernel);
  void addEvent(std::string_view name, std::string_view category, Clock::time_point start, Clock::time_point end,
                std::string_view arguments);

  std::string folder_;
  bool keepsStats_;
  bool keepsTrace_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Totals> totals_;
  std::string events_;
};

/// `text` as a JSON string, with its quotes.
std::string jsonString(std::string_view text);

}  // namespace gfxrun::engine
