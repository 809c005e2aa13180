#include "support/threads.h"

#include <pthread.h>

#include <cfenv>
#include <thread>

namespace gfxrun {

PosixSignalsBlocked::PosixSignalsBlocked() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous_);
}

PosixSignalsBlocked::~PosixSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

void startThread(const char* name, std::function<void()> body) {
  const PosixSignalsBlocked blocked;
  std::thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    // The program's rounding mode and floating-point traps are inherited, and are not the GPU's.
    std::fesetenv(FE_DFL_ENV);
    body();
  }).detach();
}

}  // namespace gfxrun
