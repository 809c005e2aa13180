#pragma once

#include <csignal>
#include <functional>

namespace gfxrun {

/// Blocks every POSIX signal in this thread for a while. Threads started meanwhile keep them blocked for good, so
/// the program's handlers run only in its own threads.
class PosixSignalsBlocked {
 public:
  PosixSignalsBlocked();
  ~PosixSignalsBlocked();
  PosixSignalsBlocked(const PosixSignalsBlocked&) = delete;
  PosixSignalsBlocked& operator=(const PosixSignalsBlocked&) = delete;

 private:
  sigset_t previous_{};
};

/// Starts a thread that nobody joins: the program may exit or fork at any time, whatever the GPU is doing.
void startThread(const char* name, std::function<void()> body);

}  // namespace gfxrun
