#include "tools/check/taint_trail.h"

#include <algorithm>
#include <bit>

#include "tools/check/core/launch_check.h"

namespace gfxrun::check {

void TaintTrail::clear(uint32_t ldsSize) {
  ldsSize_ = ldsSize;
  for (auto& loads : loads_) loads.clear();
  lds_.clear();
  scratch_.clear();
}

void TaintTrail::taint(observe::Taint& load, unsigned lane, unsigned word, const UnwrittenRead& origin) {
  load.lanes.at(word) |= uint64_t{1} << lane;
  const auto hasLane = [lane](uint64_t lanes) { return (lanes >> lane & 1) != 0; };
  if (std::ranges::any_of(std::span(load.lanes).first(word), hasLane)) return;
  Load& known = loads_[load.wave][load.pc];
  known.sources |= load.sources;
  known.lanes |= uint64_t{1} << lane;
  known.origins[lane] = origin;
}

void TaintTrail::keep(const observe::Taint& store) {
  uint64_t tainted = 0;
  for (const uint64_t lanes : store.lanes) tainted |= lanes & store.mask;
  if (tainted == 0 && !keepsAny()) return;
  // A value that has moved between lanes takes the origin of some other lane.
  std::array<UnwrittenRead, ir::kMaxWaveSize> origins;
  uint64_t exact = 0;
  for (const auto& [pc, load] : loads_[store.wave]) {
    if ((load.sources & store.sources) == 0) continue;
    exact |= load.lanes;
    forEachLane(tainted & (load.lanes | ~exact), [&](unsigned lane) {
      origins[lane] = load.origins[(load.lanes >> lane & 1) != 0 ? lane : std::countr_zero(load.lanes)];
    });
    if ((tainted & ~exact) == 0) break;
  }
  forEachLane(store.mask, [&](unsigned lane) {
    for (unsigned byte = 0; byte < store.bytes; ++byte) {
      const bool isTainted = (store.lanes[byte / 4] >> lane & 1) != 0;
      setByte(store.wave, lane, store.addressOf(lane) + byte, isTainted ? &origins[lane] : nullptr);
    }
  });
}

void TaintTrail::setByte(unsigned wave, unsigned lane, uint64_t address, const UnwrittenRead* origin) {
  const auto offset = static_cast<uint32_t>(address);
  Word* word = nullptr;
  if (isInLds(address) && offset < ldsSize_ && (origin != nullptr || !lds_.empty())) {
    if (lds_.empty()) lds_.resize(ldsSize_ / 4 + 1);
    word = &lds_[offset / 4];
  } else if (isInScratch(address) && (origin != nullptr || scratch_.contains(scratchKey(wave, lane, offset)))) {
    word = &scratch_[scratchKey(wave, lane, offset)];
  }
  if (word == nullptr) return;
  word->taintedBytes &= ~(1U << offset % 4);
  if (origin == nullptr) return;
  word->taintedBytes |= 1U << offset % 4;
  word->origin = *origin;
}

const UnwrittenRead* TaintTrail::keptAt(unsigned wave, unsigned lane, uint64_t address) const {
  const auto offset = static_cast<uint32_t>(address);
  const Word* word = isInLds(address) && offset / 4 < lds_.size() ? &lds_[offset / 4] : nullptr;
  if (isInScratch(address)) {
    const auto found = scratch_.find(scratchKey(wave, lane, offset));
    if (found != scratch_.end()) word = &found->second;
  }
  return word != nullptr && (word->taintedBytes >> offset % 4 & 1) != 0 ? &word->origin : nullptr;
}

void TaintTrail::trace(const observe::Taint& use, uint64_t lanes, const Visit& visit) const {
  // Only if no load was tainted in the same lanes has the value come from others.
  for (const uint64_t wanted : {lanes, ~uint64_t{0}}) {
    bool isFound = false;
    for (const auto& [pc, load] : loads_[use.wave]) {
      if ((load.sources & use.sources) == 0 || (load.lanes & wanted) == 0) continue;
      visit(load.origins[std::countr_zero(load.lanes & wanted)]);
      isFound = true;
    }
    if (isFound) return;
  }
}

}  // namespace gfxrun::check
