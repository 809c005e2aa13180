#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "engine/cpu/schedule/worker.h"

namespace gfxrun::engine {

/// Threads that help whichever queue has groups left. The queue's own thread always works on its launch, so launches
/// never wait for each other. No lock is taken unless a thread goes to sleep, or must be woken.
class ThreadPool {
 public:
  explicit ThreadPool(unsigned threads);

  /// A launch that `looksShort` gets no helpers until it proves longer, since calling them takes a few microseconds.
  void run(Dispatch& dispatch, bool looksShort);

 private:
  /// Where one launch at a time is offered to the helpers.
  struct alignas(64) Desk {
    std::atomic<bool> taken = false;
    std::atomic<Dispatch*> offered = nullptr;
    std::atomic<unsigned> wanted = 0;
    /// A helper counts itself here before it reads `offered`, and the launch ends only once this is zero.
    std::atomic<unsigned> helpers = 0;
    std::unique_ptr<Worker> worker;  ///< For the queue's own thread.
  };

  /// Lets threads wait for a condition on atomics, which whoever changes it follows with wake().
  class Bell {
   public:
    template <typename Done>
    void await(Done done);
    void wake();

   private:
    std::atomic<unsigned> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable changed_;
  };

  /// Outlives the pool, as its threads do.
  struct Shared {
    std::array<Desk, 256> desks;
    std::atomic<size_t> desksInUse = 0;  ///< None past these has ever been taken.
    std::atomic<uint64_t> offers = 0;
    std::atomic<unsigned> started = 0;
    Bell offered;
    Bell finished;
  };

  static void help(Shared& shared, unsigned number);
  Desk* takeDesk();
  void startHelpers(unsigned count);
  void offer(Desk& desk, Dispatch& dispatch);

  unsigned threads_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace gfxrun::engine
