// How an ObservedGroup passes on the watches that translator/instrument added to a kernel.

#include <algorithm>
#include <cstring>
#include <tuple>

#include "engine/cpu/runtime/observed_group.h"
#include "engine/cpu/runtime/traffic.h"

namespace gfxrun::engine {
namespace {

using observe::Event;
using observe::GroupObserver;
using observe::WatchKind;

[[gnu::target_clones("avx512f", "avx2", "default")]] void clearOtherLanes(uint32_t* words, uint64_t mask,
                                                                          unsigned lanes) {
  for (uint64_t lane = 0; lane < lanes; ++lane) words[lane] &= -(mask >> lane & 1);
}

}  // namespace

void ObservedGroup::watch(Wave& running, const Request& request, uint64_t mask) {
  const auto what = observe::Watch::of(request.access);
  const unsigned wave = numberOf(running);
  const unsigned lanes = shown_.waveSize;
  const uint32_t pc = request.site.pc;
  uint32_t* data = request.data;
  switch (what.kind) {
    case WatchKind::Lanes:
      ++running.counters[data[0]];
      running.counters[data[0] + 1] += data[lanes];
      return;
    case WatchKind::Segments:
    case WatchKind::BankConflicts: {
      const auto measure = what.kind == WatchKind::Segments ? countSegments : countBankConflicts;
      running.lastTraffic =
          measure({static_cast<const uint32_t*>(request.addresses), lanes}, mask, what.detail, what.operandBits);
      for (const uint32_t counter : std::span(data, what.count)) running.counters[counter] += running.lastTraffic;
      return;
    }
    case WatchKind::LdsWrite:
    case WatchKind::LdsReads:
    case WatchKind::LdsAtomic: {
      const abi::LdsLog::Entry entry{.mask = mask, .what = what, .pc = pc, .wave = wave};
      if (recordsLds_) return recorder_->add(entry, data, request.access.words());
      observe::LdsPart part{};
      if (showsLds_) showLds(ldsAccessOf(entry, data, data + lanes, lanes, part));
      return;
    }
    case WatchKind::Arrives:
      if (recordsLds_) recorder_->add({.mask = mask, .what = what, .pc = pc, .wave = wave}, data, 0);
      return;
    case WatchKind::Passed: ++running.barriersPassed; return;
    case WatchKind::Poll:
      catchUpWith(running);
      if (recordsLds_) recorder_->settle();  // The wait may never end.
      polls_[wave] = {pc, static_cast<observe::PollKind>(what.detail)};
      for (GroupObserver* observer : observersOf(Event::Poll))
        observer->poll({pc, wave, polls_[wave].kind, mask, data, data + lanes});
      return;
    case WatchKind::LostLanes:
      for (GroupObserver* observer : observersOf(Event::LostLanes))
        observer->lostLanes({pc, wave, static_cast<observe::LaneLoss>(what.detail), mask, data});
      return;
    case WatchKind::Step: {
      // Waves that never wait all run in the first place.
      const Wave& place = *group_.waves[wave < group_.attachedWaves ? wave : 0];
      for (GroupObserver* observer : observersOf(Event::Step))
        observer->step({static_cast<observe::StepKind>(what.detail), pc, wave, mask, data, place.scratch});
      return;
    }
    case WatchKind::Special:
    case WatchKind::Loaded:
    case WatchKind::Stored:
      for (uint64_t left = mask; left != 0; left &= left - 1) {
        const unsigned lane = std::countr_zero(left);
        for (GroupObserver* observer : observersOf(Event::SpecialFloat))
          observer->specialFloat({what, pc, wave, lane, data + lane, lanes});
      }
      if (what.answers()) clearOtherLanes(data, mask, lanes);
      return;
    case WatchKind::TaintLoad:
    case WatchKind::TaintStore:
    case WatchKind::TaintUse: return watchTaint(running, request, mask);
  }
}

void ObservedGroup::watchTaint(Wave& wave, const Request& request, uint64_t mask) {
  const auto what = observe::Watch::of(request.access);
  const unsigned lanes = shown_.waveSize;
  uint32_t* data = request.data;
  if (!hasTaint_ || mask == 0) {
    if (what.kind == WatchKind::TaintLoad) std::fill_n(data, 2 * observe::Taint::kMostWords, 0);
    return;
  }
  observe::Taint taint{request.site.pc, numberOf(wave), mask, data[0], what.count};
  if (request.access.words() > 1) std::tie(taint.low, taint.high) = std::pair(data + lanes, data + 2 * lanes);
  for (unsigned word = 3; word < request.access.words(); ++word)
    taint.lanes[(word - 3) / 2] |= uint64_t{data[word * lanes]} << (word - 3) % 2 * 32;
  for (GroupObserver* observer : observersOf(Event::Taint)) {
    if (what.kind == WatchKind::TaintLoad) observer->taintLoad(taint);
    if (what.kind == WatchKind::TaintStore) observer->taintStore(taint);
    if (what.kind == WatchKind::TaintUse) observer->taintUse(taint);
  }
  if (what.kind == WatchKind::TaintLoad) std::memcpy(data, taint.lanes.data(), sizeof taint.lanes);
}

}  // namespace gfxrun::engine
