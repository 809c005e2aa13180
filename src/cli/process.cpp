#include "cli/process.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "binary/libraries.h"
#include "cli/output.h"
#include "support/error.h"

namespace gfxrun::cli {
namespace {

/// While it lives, signals queue up for next() instead of acting.
class SignalQueue {
 public:
  SignalQueue() {
    sigfillset(&all_);
    sigprocmask(SIG_BLOCK, &all_, &oldMask_);
    // If our parent left SIGCHLD ignored, the kernel would discard the program's exit status.
    oldChildHandler_ = std::signal(SIGCHLD, SIG_DFL);
  }
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;
  ~SignalQueue() {
    // What is still queued was meant for the program, and must not end us before the reports are written.
    const timespec now{};
    while (sigtimedwait(&all_, nullptr, &now) > 0) {
    }
    restore();
  }

  [[nodiscard]] siginfo_t next() const {
    siginfo_t info{};
    while (sigwaitinfo(&all_, &info) < 0) {
    }
    return info;
  }

  void restore() const {
    std::signal(SIGCHLD, oldChildHandler_);
    sigprocmask(SIG_SETMASK, &oldMask_, nullptr);
  }

 private:
  sigset_t all_{};
  sigset_t oldMask_{};
  sighandler_t oldChildHandler_;
};

/// Lets a signal have its usual effect on us, blocked or not.
void takeSignal(int signal) {
  sigset_t only;
  sigset_t oldMask;
  sigemptyset(&only);
  sigaddset(&only, signal);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, &oldMask);
  sigprocmask(SIG_SETMASK, &oldMask, nullptr);
}

/// The terminal signals a whole process group, so the program already has those, and a second Ctrl-C would make many
/// programs quit without cleaning up. A hang-up goes to the session's leader alone.
bool programNeeds(const siginfo_t& info, pid_t program) {
  if (info.si_code == SI_KERNEL) return info.si_signo == SIGALRM || (info.si_signo == SIGHUP && getsid(0) == getpid());
  return info.si_signo != SIGCHLD && info.si_pid != program;
}

[[noreturn]] void becomeProgram(std::vector<std::string> words, const EnvironmentChanges& environment) {
  for (const auto& [name, value] : environment) {
    if (value) {
      setenv(name.c_str(), value->c_str(), 1);
    } else {
      unsetenv(name.c_str());
    }
  }
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());

  const int error = errno;
  const std::string& name = words.front();
  std::string reason = std::generic_category().message(error);
  if (error == ENOENT && access(binary::findProgram(name).c_str(), F_OK) == 0) {
    reason = "its interpreter was not found; a script with Windows line ends causes this too";
  } else if (error == ENOENT && access(name.c_str(), X_OK) == 0) {
    reason = fmt::format("it is not on PATH; did you mean ./{}?", name);
  }
  printNote(fmt::format("cannot run '{}': {}", name, reason));
  _exit(error == ENOENT ? kExitNotFound : kExitCannotExecute);
}

}  // namespace

ExitStatus runProgram(const std::vector<std::string>& words, const EnvironmentChanges& environment) {
  const SignalQueue signals;
  const pid_t self = getpid();
  const pid_t program = fork();
  if (program < 0) fail("cannot start a process: {}", std::generic_category().message(errno));
  if (program == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != self) _exit(kExitOwnFailure);
    signals.restore();
    becomeProgram(words, environment);
  }

  int status = 0;
  while (waitpid(program, &status, WNOHANG) != program) {
    const siginfo_t info = signals.next();
    if (programNeeds(info, program)) kill(program, info.si_signo);
    // The shell watches us, not the program, to learn that the job has stopped.
    if (info.si_signo == SIGTSTP || info.si_signo == SIGTTIN || info.si_signo == SIGTTOU) takeSignal(info.si_signo);
  }
  return WIFSIGNALED(status) ? ExitStatus::killedBy(WTERMSIG(status)) : ExitStatus(WEXITSTATUS(status));
}

int passOn(ExitStatus status) {
  if (status.signal != 0) {
    prctl(PR_SET_DUMPABLE, 0);  // Our core file would replace the program's.
    std::signal(status.signal, SIG_DFL);
    takeSignal(status.signal);
  }
  return status.code;
}

}  // namespace gfxrun::cli
