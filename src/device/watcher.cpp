#include "device/watcher.h"

#include <list>
#include <ranges>
#include <vector>

#include "support/threads.h"

namespace gfxrun::device {
namespace {

class Watch {
 public:
  Watch(const Condition& condition, Watcher::Action action) : condition(condition), action(std::move(action)) {
    condition.signal->retain();
    Sleeper::listen(*condition.signal);
  }
  ~Watch() {
    Sleeper::unlisten(*condition.signal);
    condition.signal->release();
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  Condition condition;
  Watcher::Action action;
};

}  // namespace

struct Watcher::State {
  explicit State(SignalPool& signals) : signals(signals), news(signals.create(0)) { Sleeper::listen(news); }
  ~State() {
    Sleeper::unlisten(news);
    signals.destroy(news);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void run();

  SignalPool& signals;
  Signal& news;  ///< Stays zero. Woken when `added` or `stopped` changes.
  std::mutex mutex;
  std::list<Watch> added;
  std::atomic<bool> stopped = false;
};

void Watcher::State::run() {
  std::list<Watch> watches;
  std::vector<std::pair<std::list<Watch>::iterator, int64_t>> ready;
  for (;;) {
    Sleeper sleeper;
    sleeper.wakeOn(news);
    if (stopped) return;
    {
      const std::lock_guard lock(mutex);
      watches.splice(watches.end(), added);
    }
    // Looking at the newest first means that whatever completed before a ready one is found ready too, so actions
    // run in the order of a stream's operations.
    ready.clear();
    for (auto watch = watches.end(); watch != watches.begin();) {
      const Condition& condition = (--watch)->condition;
      sleeper.wakeOn(*condition.signal);
      if (const int64_t value = condition.signal->value().load(); condition.accepts(value))
        ready.emplace_back(watch, value);
    }
    for (const auto& [watch, value] : std::views::reverse(ready)) {
      if (!stopped && !watch->action(value)) watches.erase(watch);
    }
    if (ready.empty()) sleeper.sleep();
  }
}

Watcher::Watcher(const char* threadName, SignalPool& signals)
    : threadName_(threadName), state_(std::make_shared<State>(signals)) {}

Watcher::~Watcher() {
  state_->stopped = true;
  state_->news.wake();
}

void Watcher::watch(const Condition& condition, Action action) {
  std::call_once(started_, [this] { startThread(threadName_, [state = state_] { state->run(); }); });
  {
    const std::lock_guard lock(state_->mutex);
    state_->added.emplace_back(condition, std::move(action));
  }
  state_->news.wake();
}

void Watcher::post(std::function<void()> function) {
  watch({.signal = &state_->news}, [function = std::move(function)](int64_t) {
    function();
    return false;
  });
}

}  // namespace gfxrun::device
