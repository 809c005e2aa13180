#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

namespace gfxrun::engine {

/// The groups of a launch that have not started. They lie in consecutive parts, each with a cache line of its own. A
/// thread works through its own part in order, so it shares neither that line nor the groups' memory, and then helps
/// with the others. Any thread may take from it.
class GroupSupply {
 public:
  struct Batch {
    uint64_t first = 0;
    uint64_t count = 0;  ///< Zero once no group is left.
  };

  /// With one part, the groups start in order.
  void fill(uint64_t groups, unsigned threads, bool inOrder) {
    // Each thread looks at every part in the end, so very many threads share them.
    constexpr unsigned kMostParts = 32;
    parts_ = std::vector<Part>(inOrder ? 1 : std::min(threads, kMostParts));
    threadsForPart_ = threads / parts_.size();
    const auto startOf = [&](uint64_t part) { return part * (groups / parts_.size()); };
    for (size_t part = 0; part < parts_.size(); ++part) {
      parts_[part].next.store(startOf(part), std::memory_order_relaxed);
      parts_[part].end = part + 1 < parts_.size() ? startOf(part + 1) : groups;
    }
  }

  /// `place` starts as the thread's number, and moves on as parts run out. Batches shrink toward a part's end, so that
  /// the threads finish together.
  Batch take(unsigned& place, uint64_t most) {
    for (size_t tried = 0; tried < parts_.size(); ++tried, ++place) {
      Part& part = parts_[place % parts_.size()];
      if (part.left() == 0) continue;
      const uint64_t wanted = std::clamp<uint64_t>(part.left() / (4 * threadsForPart_), 1, most);
      const uint64_t first = part.next.fetch_add(wanted, std::memory_order_relaxed);
      if (first < part.end) return {first, std::min(wanted, part.end - first)};
    }
    return {};
  }

  [[nodiscard]] bool isEmpty() const {
    return std::ranges::all_of(parts_, [](const Part& part) { return part.left() == 0; });
  }

 private:
  struct alignas(64) Part {
    [[nodiscard]] uint64_t left() const { return end - std::min(end, next.load(std::memory_order_relaxed)); }

    std::atomic<uint64_t> next = 0;
    uint64_t end = 0;
  };

  std::vector<Part> parts_;
  uint64_t threadsForPart_ = 1;
};

}  // namespace gfxrun::engine
