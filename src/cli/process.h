#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gfxrun::cli {

inline constexpr int kExitBadUsage = 2;
// Commands that run a program use these, as env(1) does, to stay clear of the program's own codes.
inline constexpr int kExitOwnFailure = 125;
inline constexpr int kExitCannotExecute = 126;
inline constexpr int kExitNotFound = 127;

/// How a process ended.
struct ExitStatus {
  ExitStatus(int exitCode) : code(exitCode) {}
  static ExitStatus killedBy(int signalNumber) {
    ExitStatus status(128 + signalNumber);
    status.signal = signalNumber;
    return status;
  }

  int code;
  int signal = 0;
};

/// Variables to set, or with no value to remove.
using EnvironmentChanges = std::map<std::string, std::optional<std::string>>;

/// Runs a program on our standard streams and waits for it, passing on the signals that we are sent. It dies if we
/// are killed. If it cannot start, says why and returns 126 or 127.
ExitStatus runProgram(const std::vector<std::string>& words, const EnvironmentChanges& environment);

/// Dies of the same signal, so that our parent sees what it would have seen without us; else returns the code.
int passOn(ExitStatus status);

}  // namespace gfxrun::cli
