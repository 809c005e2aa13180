#include "engine/cpu/schedule/thread_pool.h"

#include <sched.h>

#include <algorithm>

#include "support/threads.h"

namespace gfxrun::engine {

template <typename Done>
void ThreadPool::Bell::await(Done done) {
  if (done()) return;
  // Launches come in bursts, and waking a thread costs more than most of them take.
  const Clock::time_point end = Clock::now() + std::chrono::microseconds(200);
  while (!done() && Clock::now() < end) sched_yield();
  if (done()) return;
  std::unique_lock lock(mutex_);
  ++sleepers_;
  changed_.wait(lock, done);
  --sleepers_;
}

void ThreadPool::Bell::wake() {
  if (sleepers_ == 0) return;
  // A sleeper holds the lock from its last look at the condition until it sleeps.
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

ThreadPool::ThreadPool(unsigned threads) : threads_(threads) {}

void ThreadPool::help(Shared& shared, unsigned number) {
  Worker worker;
  while (true) {
    const uint64_t seen = shared.offers;
    for (Desk& desk : std::span(shared.desks).first(shared.desksInUse)) {
      if (desk.offered == nullptr || desk.helpers >= desk.wanted) continue;
      ++desk.helpers;
      if (Dispatch* dispatch = desk.offered; dispatch != nullptr && !dispatch->supply.isEmpty())
        worker.run(*dispatch, number);
      if (--desk.helpers == 0) shared.finished.wake();
    }
    shared.offered.await([&] { return shared.offers != seen; });
  }
}

ThreadPool::Desk* ThreadPool::takeDesk() {
  for (size_t index = 0; index < shared_->desks.size(); ++index) {
    Desk& desk = shared_->desks[index];
    if (desk.taken.load(std::memory_order_relaxed) || desk.taken.exchange(true)) continue;
    for (size_t known = shared_->desksInUse; known <= index;)
      shared_->desksInUse.compare_exchange_weak(known, index + 1);
    return &desk;
  }
  return nullptr;
}

void ThreadPool::startHelpers(unsigned count) {
  Shared& shared = *shared_;
  for (unsigned started = shared.started; started < count;) {
    if (shared.started.compare_exchange_weak(started, started + 1))
      startThread("gfxrun-worker", [state = shared_, number = ++started] { help(*state, number); });
  }
}

void ThreadPool::offer(Desk& desk, Dispatch& dispatch) {
  Shared& shared = *shared_;
  desk.wanted = dispatch.threads - 1;
  desk.offered = &dispatch;
  ++shared.offers;
  shared.offered.wake();
}

void ThreadPool::run(Dispatch& dispatch, bool looksShort) {
  const auto release = [this](Desk* desk) {
    desk->offered = nullptr;
    shared_->finished.await([desk] { return desk->helpers == 0; });
    desk->taken = false;
  };
  const std::unique_ptr<Desk, decltype(release)> desk(takeDesk(), release);
  dispatch.shareAmong(desk ? threads_ : 1);
  if (!desk) return Worker().run(dispatch, 0);
  if (!desk->worker) desk->worker = std::make_unique<Worker>();
  startHelpers(dispatch.threads - 1);
  const bool isShared = dispatch.threads > 1;
  if (isShared && looksShort && !dispatch.executable->load()->traits.waits)
    return desk->worker->run(dispatch, 0, [&] { offer(*desk, dispatch); });
  if (isShared) offer(*desk, dispatch);
  desk->worker->run(dispatch, 0);
}

}  // namespace gfxrun::engine
