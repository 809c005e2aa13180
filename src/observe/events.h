#pragma once

#include <cstdint>

namespace gfxrun::observe {

/// What a running kernel can show to a GroupObserver. Code for an event is added to a kernel only if some observer
/// wants it, so `gfxrun run` pays for none.
enum class Event : uint16_t {
  /// A global access outside the range that observers last allowed its instruction, or a scratch access outside the
  /// stack. Compiled code makes both tests anyway, so other accesses cost nothing.
  RangeMiss = 1 << 0,
  GlobalAccess = 1 << 1,
  GlobalAtomic = 1 << 2,  ///< Only the atomics among those, which is far cheaper.
  ScratchAccess = 1 << 3,
  LdsAccess = 1 << 4,
  Barrier = 1 << 5,
  Fence = 1 << 6,
  Poll = 1 << 7,
  Loop = 1 << 8,
  SpecialFloat = 1 << 9,
  LostLanes = 1 << 10,
  /// No event of its own: each load ends at the last word that is used, since compilers widen loads past their data.
  ExactLoads = 1 << 11,
  /// No event either: the code keeps the counters of abi/counted_code.h in GroupObserver::counters().
  Counts = 1 << 12,
  Taint = 1 << 13,  ///< Where the values go that an observer has tainted at their loads.
  Step = 1 << 15,   ///< A wave's way through the source, and the fault that ends it.
};

/// A set of events.
class Events {
 public:
  constexpr Events() = default;
  constexpr Events(Event event) : bits_(static_cast<uint16_t>(event)) {}

  [[nodiscard]] constexpr bool has(Event event) const { return (bits_ & static_cast<uint16_t>(event)) != 0; }
  [[nodiscard]] constexpr bool empty() const { return bits_ == 0; }
  constexpr Events& operator|=(Events others) {
    bits_ |= others.bits_;
    return *this;
  }
  constexpr bool operator==(const Events&) const = default;

 private:
  uint16_t bits_ = 0;
};

constexpr Events operator|(Events a, Events b) { return a |= b; }
constexpr Events operator|(Event a, Event b) { return Events(a) | Events(b); }

/// Whether observers can hear late of LDS accesses and barriers, since they want nothing that must fall between those.
constexpr bool letsLdsWait(Events events) {
  return events.has(Event::LdsAccess) && events.has(Event::Barrier) && !events.has(Event::GlobalAccess) &&
         !events.has(Event::Loop) && !events.has(Event::Step);
}

}  // namespace gfxrun::observe
