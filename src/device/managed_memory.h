#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "engine/memory_map.h"

namespace gfxrun::device {

/// Host memory that the program shares with GPUs by giving it attributes (HSA's "SVM"). The virtual GPUs use it
/// where it lies, so attributes that steer migration are only remembered.
class ManagedMemory {
 public:
  /// An attribute, and the agent that it is about or zero.
  using Key = std::pair<uint64_t, uint64_t>;

  explicit ManagedMemory(engine::MemoryMap& map) : map_(map) {}

  /// Lets kernels reach the range.
  void share(uint64_t base, uint64_t size);
  /// For a range that has gone back to the host.
  void forget(uint64_t base, uint64_t size);

  void set(uint64_t base, uint64_t size, Key key, uint64_t value);
  /// The value that every page of the range has, counting `unset` for pages that were given none.
  [[nodiscard]] std::optional<uint64_t> get(uint64_t base, uint64_t size, Key key, uint64_t unset) const;

 private:
  /// A value over all addresses, as the points at which it changes.
  using Steps = std::map<uint64_t, std::optional<uint64_t>>;
  struct Shared {
    uint64_t size = 0;
  };

  static void paint(Steps& steps, uint64_t base, uint64_t size, std::optional<uint64_t> value);

  engine::MemoryMap& map_;
  mutable std::mutex mutex_;
  std::map<uint64_t, Shared> shared_;
  std::map<Key, Steps> attributes_;
};

}  // namespace gfxrun::device
