#pragma once

#include <hsa/amd_hsa_queue.h>
#include <hsa/hsa_ext_amd.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "device/agent.h"
#include "device/memory.h"
#include "device/signal.h"
#include "engine/engine.h"
#include "observe/observer.h"

namespace gfxrun::device {

class Runtime;

inline constexpr uint32_t kMinQueueSize = 64;
inline constexpr uint32_t kMaxQueueSize = 128 << 10;

/// A ring of AQL packets and the thread that works through it, one packet at a time. On a real card it starts
/// a launch while earlier ones run, unless someone waits for one of them.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  using ErrorCallback = std::function<void(hsa_status_t, hsa_queue_t*)>;

  /// `size` counts packets.
  Queue(Runtime& runtime, const Agent& agent, uint32_t size, hsa_queue_type32_t type, ErrorCallback onError);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  void start();
  /// Starts and completes no more packets. Does not wait for a running kernel, which may never end.
  void stop();
  /// The packets up to and including this index are written.
  void ring(int64_t index);

  [[nodiscard]] amd_queue_t& abi() const { return *pointerTo<amd_queue_t>(block_.base()); }
  [[nodiscard]] const Agent& agent() const { return agent_; }

  /// Remembered for whoever asks. Every kernel runs on all of the host's threads regardless.
  std::vector<uint32_t> computeUnitMask;

 private:
  union Packet;

  void work();
  void drainInForkedChild(int64_t rung);
  [[nodiscard]] Packet& packetAt(uint64_t index) const;
  [[nodiscard]] observe::Work workAt(uint64_t index) const;
  void announceStart(uint64_t index, std::span<Signal* const> dependencies) const;
  void execute(const Packet& packet, uint64_t index);
  [[nodiscard]] bool isRung(uint64_t index) const;
  [[nodiscard]] engine::Launch launchOf(const hsa_kernel_dispatch_packet_t& packet, uint64_t index,
                                        engine::Module* module) const;
  void forEachLaunchAfter(uint64_t index, const std::function<void(const engine::Launch&)>& visit) const;
  void dispatch(const hsa_kernel_dispatch_packet_t& packet, uint64_t index);
  void awaitLaunches(const std::function<bool()>& hasMoreToStart);
  void awaitBarrier(const hsa_barrier_and_packet_t& packet, uint64_t index, bool needsAll);
  /// A wait that holds up the program, and so may be a hang.
  void awaitInPacket(uint64_t index, std::span<Signal* const> signals, const std::function<bool()>& done);
  void await(std::span<Signal* const> signals, const std::function<bool()>& done);
  Signal* signalOf(hsa_signal_t handle) const;
  void retire(Packet& packet, uint64_t index, uint64_t startTicks);
  void report(const engine::Fault& fault);
  void fail(int status, std::string_view message);

  Runtime& runtime_;
  const Agent& agent_;
  ErrorCallback onError_;
  Block block_;  ///< The amd_queue_t in the first page, then the ring.
  Signal& doorbell_;
  std::unique_ptr<engine::Stream> stream_;  ///< Null when kernels run on the host.
  std::mutex retiring_;
  std::atomic<bool> stopped_ = false;
  bool failed_ = false;  ///< Packets are then retired without being run, so that nobody waits for ever.
};

}  // namespace gfxrun::device
