#include "engine/client/translator_process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <vector>

#include "abi/protocol.h"
#include "support/files.h"
#include "support/install_paths.h"
#include "support/threads.h"

/// ThreadSanitizer takes clone() for a fork, and would reset its own state in the memory that the child shares.
extern "C" decltype(clone) plainClone asm("__clone");

namespace gfxrun::engine {
namespace {

constexpr size_t kStackSize = 64 << 10;
/// Above the numbers that programs expect open() to give them.
constexpr int kLowestDescriptor = 700;

/// Shared with two processes that borrow this one's memory while this thread waits.
struct Spawn {
  const char* path;
  int socket;
  char* innerStack;
  int error = 0;
};

// These two run in other processes that share this thread's memory, where a sanitizer keeps its record of the calls.
[[clang::disable_sanitizer_instrumentation]] int becomeTranslator(void* argument) {
  auto& spawn = *static_cast<Spawn*>(argument);
  setpgid(0, 0);  // Ctrl-C is for the program.
  dup2(fcntl(spawn.socket, F_DUPFD, abi::kTranslatorSocket + 1), abi::kTranslatorSocket);
  if (syscall(SYS_close_range, abi::kTranslatorSocket + 1, ~0U, 0) != 0) {
    for (int descriptor = abi::kTranslatorSocket + 1; descriptor < 4096; ++descriptor) close(descriptor);
  }
  // Holding the program's streams would keep its pipes open.
  const int nothing = open("/dev/null", O_RDWR);
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) dup2(nothing, stream);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  const std::array<char*, 2> arguments{const_cast<char*>(spawn.path), nullptr};
  execve(spawn.path, arguments.data(), &arguments[1]);
  spawn.error = errno;
  _exit(1);
}

[[clang::disable_sanitizer_instrumentation]] int startAndLeave(void* argument) {
  auto& spawn = *static_cast<Spawn*>(argument);
  if (plainClone(becomeTranslator, spawn.innerStack, CLONE_VM | CLONE_VFORK | SIGCHLD, argument) < 0)
    spawn.error = errno;
  _exit(0);
}

}  // namespace

TranslatorProcess::TranslatorProcess() : owner_(getpid()) {
  const std::filesystem::path path = privateDirectory() / "gfxrun-translator";
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) failOnFile("start", path);
  socket_.reset(ends[0]);
  const FileDescriptor theirs(ends[1]);
  if (const int moved = fcntl(ends[0], F_DUPFD_CLOEXEC, kLowestDescriptor); moved >= 0) socket_.reset(moved);
  struct stat status{};
  fstat(socket_.get(), &status);
  inode_ = status.st_ino;

  // The process in between has no exit signal, so only a wait that asks for such children can see it.
  std::vector<char> stacks(2 * kStackSize);
  Spawn spawn{path.c_str(), theirs.get(), stacks.data() + kStackSize};
  const PosixSignalsBlocked blocked;
  const pid_t between = plainClone(startAndLeave, stacks.data() + stacks.size(), CLONE_VM | CLONE_VFORK, &spawn);
  if (between < 0) failOnFile("start", path);
  waitpid(between, nullptr, __WCLONE);
  errno = spawn.error;
  if (spawn.error != 0) failOnFile("start", path);
}

TranslatorProcess::~TranslatorProcess() {
  if (!ownsSocket()) socket_.release();
}

bool TranslatorProcess::ownsSocket() const {
  struct stat status{};
  return getpid() == owner_ && fstat(socket_.get(), &status) == 0 && S_ISSOCK(status.st_mode) &&
         status.st_ino == inode_;
}

std::optional<std::string> TranslatorProcess::exchange(std::string_view request) {
  if (!ownsSocket() || !abi::sendMessage(socket_.get(), request)) return std::nullopt;
  return abi::receiveMessage(socket_.get());
}

}  // namespace gfxrun::engine
