#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "device/signal.h"

namespace gfxrun::device {

/// A thread that runs each of its actions once that action's condition holds. It starts with the first action.
class Watcher {
 public:
  /// Gets the value that met the condition. Returns whether to keep watching.
  using Action = std::function<bool(int64_t value)>;

  Watcher(const char* threadName, SignalPool& signals);
  ~Watcher();
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  void watch(const Condition& condition, Action action);
  /// Runs the function on the thread, as soon as possible.
  void post(std::function<void()> function);

 private:
  struct State;
  const char* threadName_;
  std::shared_ptr<State> state_;  ///< Shared with the thread, which an action may hold up for any time.
  std::once_flag started_;
};

}  // namespace gfxrun::device
