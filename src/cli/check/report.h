#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/check/suppressions.h"
#include "cli/host_calls.h"
#include "tools/check/core/log.h"
#include "tools/check/core/options.h"

namespace gfxrun::cli {

/// The result of `gfxrun check`: one finding for each place in the source, over all the program's processes.
class CheckReport {
 public:
  CheckReport(check::Results results, const Suppressions& suppressions, const check::Options& options);

  [[nodiscard]] bool hasFindings() const;
  /// The user's line that a finding is about: in a kernel if it names one, else on the host. Empty if unknown.
  [[nodiscard]] check::SourceFrame sourceOf(const check::Finding& finding) const;

  HostCalls calls;
  std::vector<check::Finding> findings;   ///< With the notes.
  std::vector<check::Finding> collected;  ///< Those that a test runner has already taken and shown.
  size_t suppressed = 0;
  std::set<std::string_view> harmless;  ///< The reasons of the default suppressions that applied.
  size_t kernelsChecked = 0;
  bool otherKernelsRan = false;
  std::vector<std::string> notChecked;
  std::string kernelPattern;
  std::string programsEnd;  ///< How the program failed, if it did.
  bool isComplete = true;   ///< No process's results were lost.

 private:
  std::vector<check::Finding> merge(std::vector<check::Finding> all, const Suppressions& suppressions);
  [[nodiscard]] std::string keyOf(const check::Finding& finding) const;
};

// The forms of a report.

std::string toText(const CheckReport& report, const check::Finding& finding, bool colour);
std::string toText(const CheckReport& report, bool colour);
std::string toJson(const CheckReport& report);
/// SARIF 2.1.0, which code-hosting sites show beside the source.
std::string toSarif(const CheckReport& report);

}  // namespace gfxrun::cli
