#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>

#include "cli/check/environment.h"
#include "cli/check/missing_code.h"
#include "cli/check/report.h"
#include "cli/output.h"
#include "cli/run_session.h"
#include "doctor/report.h"
#include "support/error.h"
#include "support/report_folder.h"
#include "support/text.h"
#include "tools/check/core/registry.h"

namespace gfxrun::cli {
namespace {

std::chrono::milliseconds parseTimeout(const std::string& text) {
  constexpr double kLongest = 1e6;
  if (text.empty()) return {};
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc{} || *end != '\0' || std::isnan(seconds) || seconds < 0.001 || seconds > kLongest)
    fail("--timeout takes a number of seconds from 0.001 to {}, not '{}'", kLongest, text);
  return std::chrono::milliseconds(std::llround(seconds * 1000));
}

/// In the run's folder, for --collect.
constexpr std::string_view kSuppressionsFile = "suppressions";
constexpr std::string_view kNoDefaultsFile = "no-default-suppressions";

check::Options::Names parseChecks(const std::vector<std::string>& lists, std::string_view option) {
  std::vector<std::string_view> known;
  std::ranges::transform(check::allChecks(), std::back_inserter(known), &check::CheckInfo::name);
  check::Options::Names names;
  for (const std::string& list : lists) {
    for (const std::string_view name : splitText(list, ',')) {
      if (std::ranges::count(known, name) == 0)
        fail("{} knows no check '{}'; did you mean {}?", option, name, nearestText(name, known));
      names.emplace(name);
    }
  }
  return names;
}

std::string describeChecks() {
  Table table("<<<", {"check", "runs", "finds"});
  for (const check::CheckInfo& check : check::allChecks()) {
    using enum check::When;
    const char* when = check.when == Always ? "always" : check.when == OnRequest ? "on request" : "with --timeout";
    table.addRow({std::string(check.name), when, std::string(check.finds)});
  }
  return table.toString("  ");
}

class CheckCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.flag("--all", all_, "Run every check; hangs by time still need --timeout");
    options.list("--also", "CHECK", also_, "Run this check too");
    options.list("--without", "CHECK", without_, "Leave this check out");
    options.flag("--nan", nan_, "Find the instructions whose NaNs reach memory");
    options.flag("--uninitialized", uninitialized_, "Find reads of device memory and LDS that nothing wrote");
    options.text("--timeout", "SECONDS", timeout_, "Report a launch or a copy that takes longer, and end the program");
    options.text("--kernel", "PATTERN", checks_.kernel, "Check only the kernels whose names match");
    options.list("--suppressions", "FILE", suppressionFiles_, "Silence the findings that the file lists");
    options.flag("--no-default-suppressions", noDefaults_, "Report the libraries' known harmless findings too");
    options.text("--json", "FILE", jsonFile_, "Write the findings as JSON too");
    options.text("--sarif", "FILE", sarifFile_, "Write them as SARIF too, for a pull request to show");
    options.text("--collect", "SCOPE", scope_, "Inside a checked program: print one scope's findings as JSON");
    options.number("--error-exitcode", "N", 0, 255, errorCode_,
                   "The exit status on findings (default: 1; 0 keeps the program's)");
    run_.declare(options);
    options.footer(describeChecks() +
                   "\nBuild with -g to see source lines. Reports go to standard error when the program ends.\n\n"
                   "The exit status is 1 on findings, else the program's, or 125 if gfxrun itself fails.");
  }

  ExitStatus execute() override {
    if (!scope_.empty()) return collect();
    chooseChecks();
    const Suppressions suppressions(suppressionFiles_, !noDefaults_);
    RunSession session(run_);
    run_.checkOutputs({{"--json", jsonFile_}, {"--sarif", sarifFile_}}, suppressionFiles_);
    session.requireCpu("the checks run");
    checks_.folder = session.reportFolder();
    writeFileAtomically(session.reportFolder() / kSuppressionsFile, suppressions.text());
    if (noDefaults_) writeFileAtomically(session.reportFolder() / kNoDefaultsFile, "");
    const std::vector<std::string> switches = prepareForChecks(checks_, session.environment());
    if (!switches.empty() && !run_.quiet)
      printNote(fmt::format("turning frameworks' memory pools off with {}", joinText(switches, " ")));
    const ExitStatus status = session.run();

    CheckReport report = makeReport(check::readLogs(session.reportFolder()), suppressions);
    if (status.signal != 0) {
      report.programsEnd = fmt::format("was ended by signal {}", status.signal);
    } else if (status.code != 0) {
      report.programsEnd = fmt::format("exited with status {}", status.code);
    }
    report.isComplete = !session.lostResults();
    std::fputs(toText(report, doctor::wantsColour(STDERR_FILENO)).c_str(), stderr);
    if (!report.isComplete) printNote(kLostResults);
    if (!jsonFile_.empty()) writeFileAtomically(jsonFile_, toJson(report));
    if (!sarifFile_.empty()) writeFileAtomically(sarifFile_, toSarif(report));
    const int errorCode = static_cast<int>(errorCode_.value_or(1));
    if (report.hasFindings() && errorCode != 0) return errorCode;
    return report.isComplete ? status : kExitOwnFailure;
  }

 private:
  void chooseChecks() {
    checks_.timeout = parseTimeout(timeout_);
    checks_.asked = parseChecks(also_, "--also");
    checks_.excluded = parseChecks(without_, "--without");
    if (checks_.asksFor("timeouts") && timeout_.empty()) fail("the check 'timeouts' needs --timeout SECONDS");
    if (nan_) checks_.asked.emplace("nan");
    if (uninitialized_) checks_.asked.emplace("uninitialized-read");
    for (const check::CheckInfo& check : check::allChecks()) {
      if (all_) checks_.asked.emplace(check.name);
    }
    for (const std::string& name : checks_.excluded) checks_.asked.erase(name);
  }

  [[nodiscard]] CheckReport makeReport(check::Results results, const Suppressions& suppressions) const {
    if (!checks_.excluded.contains("failures"))
      std::ranges::move(findMissingCode(results.processes), std::back_inserter(results.findings));
    return {std::move(results), suppressions, checks_};
  }

  ExitStatus collect() const {
    const check::Options running = check::Options::fromEnvironment();
    if (!run_.command.empty()) fail("--collect runs no program");
    if (running.folder.empty()) fail("--collect works only inside a program that runs under `gfxrun check`");
    if (!areResultsComplete(running.folder)) fail("{}", kLostResults);
    const std::filesystem::path folder = running.folder;
    const Suppressions suppressions(std::array{(folder / kSuppressionsFile).native()},
                                    !std::filesystem::exists(folder / kNoDefaultsFile));
    check::Results results = check::collectScope(running.folder, scope_);
    results.collectedFindings.clear();
    printOutput(toJson(CheckReport(std::move(results), suppressions, running)));
    return 0;
  }

  RunOptions run_;
  check::Options checks_;
  bool all_ = false;
  bool nan_ = false;
  bool noDefaults_ = false;
  bool uninitialized_ = false;
  std::vector<std::string> also_;
  std::vector<std::string> without_;
  std::string timeout_;
  std::vector<std::string> suppressionFiles_;
  std::string jsonFile_;
  std::string sarifFile_;
  std::string scope_;
  std::optional<unsigned> errorCode_;
};

}  // namespace

std::unique_ptr<Command> makeCheckCommand() { return std::make_unique<CheckCommand>(); }

}  // namespace gfxrun::cli
