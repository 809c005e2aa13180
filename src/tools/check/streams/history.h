#pragma once

#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "tools/check/streams/footprint.h"
#include "tools/check/streams/order.h"
#include "tools/common/host_stack.h"

namespace gfxrun::check {

/// A launch, a copy or a fill.
struct Operation {
  observe::Work::Kind kind = observe::Work::Kind::Launch;
  WorkOrder::Position position;
  std::shared_ptr<const HostStack> origin;
  std::shared_ptr<const observe::Kernel> kernel;
  /// It has a fence for the whole device, or it waits for a flag. So it may talk with the host through memory.
  bool synchronises = false;
  /// What the words that may be flags for the host held before it wrote them, by address.
  std::unordered_map<uint64_t, uint32_t> oldWords;
};

/// One side of a race.
struct Side {
  std::shared_ptr<const Operation> operation;
  Touch touch = Touch::Read;
  uint32_t pc = 0;
};

/// Who last touched each byte, as far as later work could still race with it. The caller locks.
class History {
 public:
  using Report = std::function<void(uint64_t address, const Side& earlier, const Side& later)>;

  /// Reports the races of an operation that has finished, and records it. If it waited for another's flag, its clock
  /// gains that one's.
  void add(const std::shared_ptr<Operation>& operation, Footprint& footprint, const WorkOrder& order,
           const Report& report);
  /// The first byte at which an access by something with this clock would race, and with what.
  [[nodiscard]] std::optional<std::pair<uint64_t, Side>> findRace(const VectorClock& clock, Touch touch,
                                                                  uint64_t address, uint64_t size) const;
  void forget(uint64_t address, uint64_t size);
  void clear();

 private:
  struct Entry {
    std::shared_ptr<const Operation> operation;
    Touch touch;
    BlockBytes bytes;
  };

  /// The operations that wait for this one's flags, or for whose flags it waits.
  std::vector<const Operation*> findPartners(Operation& operation, Footprint& footprint) const;
  /// The recorded blocks that overlap a range.
  [[nodiscard]] std::vector<uint64_t> blocksIn(uint64_t address, uint64_t size) const;

  std::unordered_map<uint64_t, std::vector<Entry>> blocks_;
  bool hasSpins_ = false;
};

}  // namespace gfxrun::check
