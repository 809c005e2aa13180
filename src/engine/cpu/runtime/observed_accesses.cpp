// How an ObservedGroup shows accesses to global memory and scratch: as runs of lanes that lie end to end.

#include <algorithm>

#include "engine/cpu/runtime/observed_group.h"

namespace gfxrun::engine {
namespace {

using ir::Op;
using ir::Space;
using observe::Event;
using observe::GroupObserver;
using observe::Run;
using observe::Verb;

Verb verbOf(Op op) { return op == Op::Load ? Verb::Read : op == Op::Store ? Verb::Write : Verb::Atomic; }

/// Whether all the lanes lie from `first` to `last`, which spares looking at each.
[[gnu::target_clones("avx2", "default")]] bool allInside(const uint64_t* addresses, uint64_t mask, unsigned lanes,
                                                         uint64_t first, uint64_t last) {
  uint64_t outside = 0;
  for (uint64_t lane = 0; lane < lanes; ++lane)
    outside |= (addresses[lane] - first > last - first ? 1 : 0) & mask >> lane;
  return outside == 0;
}

/// From the lowest byte that the lanes touch to the highest.
[[gnu::target_clones("avx512f", "avx2", "default")]] observe::AddressRange reachOf(const uint64_t* addresses,
                                                                                   uint64_t mask, unsigned lanes,
                                                                                   ir::MemoryAccess access) {
  uint64_t lowest = ~uint64_t{0};
  uint64_t highest = 0;
  for (uint64_t lane = 0; lane < lanes; ++lane) {
    const uint64_t on = -(mask >> lane & 1);
    lowest = std::min(lowest, (addresses[lane] + access.offset) | ~on);
    highest = std::max(highest, (addresses[lane] + access.offset) & on);
  }
  return {lowest, highest + access.bytes};
}

[[gnu::target_clones("avx2", "default")]] bool areEvenlySpaced(const uint64_t* addresses, unsigned lanes,
                                                               uint64_t step) {
  uint64_t differences = 0;
  for (uint64_t lane = 0; lane < lanes; ++lane) differences |= addresses[lane] - addresses[0] - lane * step;
  return differences == 0;
}

}  // namespace

void ObservedGroup::onShow(abi::WaveContext* context, ir::MemoryAccess access, abi::AccessSite site, uint64_t mask,
                           const Run* runs, uint32_t* data) {
  if (mask == 0) return;
  Wave& wave = Wave::of(context);
  ObservedGroup& self = *wave.group.observed;
  const Request request{access, site, nullptr, data};
  const std::span<const Run> active = site.perLane ? self.activeParts(runs, mask) : std::span(runs, 1);
  // The observers' work keeps the processor from seeing the access coming.
  for (const Run& run : active) __builtin_prefetch(reinterpret_cast<const void*>(run.address));
  if (!self.mayBeSummed(wave, request) || !self.summed_->add(site, active)) return self.showRuns(wave, request, active);
  wave.readSums = self.summed_->tables();
}

[[gnu::noinline, gnu::flatten]] void ObservedGroup::showRuns(Wave& wave, const Request& request,
                                                             std::span<const Run> runs) {
  observe::Access shown = describe(wave, request);
  shown.runs = runs;
  showToAll(wave, shown);
}

uint64_t ObservedGroup::onSumUp(abi::WaveContext* context, ir::MemoryAccess access, abi::AccessSite site, uint64_t mask,
                                const uint64_t* addresses) {
  Wave& wave = Wave::of(context);
  ObservedGroup& self = *wave.group.observed;
  if (mask == 0) return 1;
  const abi::Range known = wave.ranges[site.range];
  const observe::AddressRange reach = reachOf(addresses, mask, self.shown_.waveSize, access);
  return reach.first >= known.first && reach.end <= known.end && reach.first < reach.end &&
         self.mayBeSummed(wave, {access, site, addresses, nullptr}) &&
         self.summed_->add(site, addresses, mask, access, reach);
}

inline bool ObservedGroup::mayBeSummed(Wave& wave, const Request& request) const {
  return request.site.op == Op::Load && !request.access.isCoherent() && polls_[numberOf(wave)].pc != request.site.pc &&
         (synchronisingWaves_ >> numberOf(wave) & 1) == 0;
}

void ObservedGroup::showToAll(Wave& wave, const observe::Access& access) {
  catchUpWith(wave);
  if (access.verb != Verb::Read && !observersOf(Event::GlobalAccess).empty()) summed_->noteWrite(access.runs);
  const bool synchronises = access.scope != ir::Scope::Wave || access.poll != observe::PollKind::None;
  synchronisingWaves_ = (synchronisingWaves_ & ~(1U << access.wave)) | (synchronises ? 1U << access.wave : 0);
  if (synchronises) wave.readSums = SummedReads::closedTables();
  const Observers& observers = observersOf(access.verb == Verb::Atomic ? Event::GlobalAtomic : Event::GlobalAccess);
  const JoinedWrites::Chosen spared = access.verb == Verb::Write && !synchronises ? joined_->add(access) : 0;
  for (JoinedWrites::Chosen left = ((1U << observers.size()) - 1) & ~spared; left != 0; left &= left - 1)
    observers[std::countr_zero(left)]->access(access);
}

[[gnu::always_inline]] inline std::span<const Run> ObservedGroup::activeParts(const Run* runs, uint64_t mask) {
  size_t count = 0;
  if (mask == ~uint64_t{0} >> (64 - shown_.waveSize)) {
    while (runs[count].lanes != 0) ++count;
    return {runs, count};
  }
  for (const Run* run = runs; run->lanes != 0; ++run) {
    // Adding its lowest bit clears the lowest stretch of ones.
    for (uint64_t left = mask & ~uint64_t{0} >> (64 - run->lanes) << run->firstLane; left != 0;
         left &= left + (left & -left)) {
      const auto first = static_cast<uint8_t>(std::countr_zero(left));
      const auto lanes = static_cast<uint8_t>(std::countr_one(left >> first));
      const auto bytes = static_cast<uint16_t>(run->step != 0 ? lanes * run->step : run->bytes);
      runs_[count++] = {run->addressOf(first), bytes, first, lanes, run->step, run->firstWord};
    }
  }
  return {runs_.data(), count};
}

void ObservedGroup::access(Wave& wave, const Request& request, uint64_t mask) {
  const auto& [what, site, addresses, data] = request;
  const auto* wide = static_cast<const uint64_t*>(addresses);
  const abi::Range known = wave.ranges[site.range];
  const bool wantsAll = !observersOf(site.op == Op::Atomic ? Event::GlobalAtomic : Event::GlobalAccess).empty();
  const bool inRange =
      site.perLane && what.space <= Space::Flat && known.first <= known.end - what.bytes &&
      (!wantsAll || what.space == Space::Flat) &&
      allInside(wide, mask, shown_.waveSize, known.first - what.offset, known.end - what.bytes - what.offset);
  if (inRange && !wantsAll) return accessMemory(&wave, what, site, mask, addresses, data);

  uint64_t inLds = 0;
  uint64_t inScratch = what.space == Space::Scratch ? mask : 0;
  for (uint64_t left = what.space == Space::Flat && !inRange ? mask : 0; left != 0; left &= left - 1) {
    const uint64_t aperture = (wide[site.perLane ? std::countr_zero(left) : 0] + what.offset) >> 32;
    inLds |= aperture == kSharedAperture >> 32 ? left & -left : 0;
    inScratch |= aperture == kPrivateAperture >> 32 ? left & -left : 0;
  }
  observe::AddressRange allowed{0, ~uint64_t{0}};
  uint64_t refused = inScratch != 0 ? showScratch(wave, request, inScratch) : 0;
  if (const uint64_t global = mask & ~inLds & ~inScratch) refused |= showGlobal(wave, request, global, allowed);
  if (inLds != 0) showFlatLds(wave, request, inLds);

  if (mask != refused) accessMemory(&wave, what, site, mask & ~refused, addresses, data);
  // The engine has now remembered a whole mapping, which may be more than the observers allow.
  abi::Range& range = wave.ranges[site.range];
  range = {std::max(range.first, allowed.first), std::min(range.end, allowed.end)};
  if (range.first >= range.end) range = {};
  const unsigned stride = site.perLane ? shown_.waveSize : 1;
  for (; refused != 0 && site.op != Op::Store; refused &= refused - 1) {
    for (unsigned word = 0; word < what.words(); ++word) data[word * stride + std::countr_zero(refused) % stride] = 0;
  }
}

observe::Access ObservedGroup::describe(Wave& wave, const Request& request) const {
  const LastPoll& poll = polls_[numberOf(wave)];
  return {.pc = request.site.pc,
          .offset = request.access.offset,
          .wave = numberOf(wave),
          .site = request.site.range,
          .bytes = request.access.bytes,
          .verb = verbOf(request.site.op),
          .scalar = !request.site.perLane,
          .atomic = request.access.atomic,
          .scope = request.access.scope,
          .poll = poll.pc == request.site.pc ? poll.kind : observe::PollKind::None,
          .data = request.data,
          .dataStride = request.site.perLane ? shown_.waveSize : 1};
}

std::span<const Run> ObservedGroup::findRuns(const Wave& wave, const Request& request, uint64_t mask, bool inScratch) {
  const ir::MemoryAccess what = request.access;
  const auto* wide = static_cast<const uint64_t*>(request.addresses);
  const auto* narrow = static_cast<const uint32_t*>(request.addresses);
  const auto lanes = static_cast<uint8_t>(shown_.waveSize);
  const bool isWide = what.space <= Space::Flat;
  if (isWide && !inScratch && request.site.perLane && mask == ~uint64_t{0} >> (64 - lanes) &&
      areEvenlySpaced(wide, lanes, what.bytes)) {
    runs_[0] = {wide[0] + what.offset, static_cast<uint16_t>(lanes * what.bytes), 0, lanes, what.bytes};
    return {runs_.data(), 1};
  }
  size_t count = 0;
  for (; mask != 0; mask &= mask - 1) {
    const auto lane = static_cast<uint8_t>(std::countr_zero(mask));
    const unsigned index = request.site.perLane ? lane : 0;
    uint64_t address = (isWide ? wide[index] : narrow[index]) + int64_t{what.offset};
    unsigned bytes = what.bytes;
    if (inScratch) address = static_cast<uint32_t>(address);
    if (what.space == Space::Buffer) {
      const unsigned unit = std::min(bytes, 4U);
      bytes = std::min<uint64_t>(bytes, (wave.bufferLimit - std::min<uint64_t>(address, wave.bufferLimit)) & -unit);
      address += wave.bufferBase;
      if (bytes == 0) continue;
    }
    if (Run& last = runs_[count - (count != 0 ? 1 : 0)];
        count != 0 && last.firstLane + last.lanes == lane && last.bytesPerLane() == bytes && last.extendTo(address))
      continue;
    runs_[count++] = {address, static_cast<uint16_t>(bytes), lane, 1, 0};
  }
  return {runs_.data(), count};
}

uint64_t ObservedGroup::showGlobal(Wave& wave, const Request& request, uint64_t mask, observe::AddressRange& allowed) {
  observe::Access access = describe(wave, request);
  access.runs = findRuns(wave, request, mask, false);
  const abi::Range known = wave.ranges[request.site.range];
  const auto isKnown = [&](const Run& run) {
    return observe::AddressRange{known.first, known.end}.holds(run.address, run.bytes);
  };
  if (!std::ranges::all_of(access.runs, isKnown)) {
    for (GroupObserver* observer : observersOf(Event::RangeMiss)) {
      const uint64_t refusedBefore = access.refusedLanes;
      observer->rangeMiss(access);
      if (access.refusedLanes != refusedBefore)
        access.runs = findRuns(wave, request, mask & ~access.refusedLanes, false);
      if (access.runs.empty()) break;
    }
    allowed = access.allowed;
  }
  if (access.runs.empty() || observersOf(Event::GlobalAtomic).empty()) return access.refusedLanes;
  if (observersOf(Event::GlobalAccess).empty() || !mayBeSummed(wave, request) ||
      !summed_->add(request.site, access.runs))
    showToAll(wave, access);
  return access.refusedLanes;
}

uint64_t ObservedGroup::showScratch(Wave& wave, const Request& request, uint64_t mask) {
  observe::Access access = describe(wave, request);
  access.inScratch = true;
  access.runs = findRuns(wave, request, mask, true);
  if (std::ranges::any_of(access.runs, [this](const Run& run) { return run.end() > scratchSize_; })) {
    for (GroupObserver* observer : observersOf(Event::RangeMiss)) observer->rangeMiss(access);
    access.runs = findRuns(wave, request, mask & ~access.refusedLanes, true);
  }
  if (access.runs.empty()) return access.refusedLanes;
  for (GroupObserver* observer : observersOf(Event::ScratchAccess)) observer->access(access);
  return access.refusedLanes;
}

void ObservedGroup::showLds(const observe::LdsAccess& access) {
  for (GroupObserver* observer : observersOf(Event::LdsAccess)) observer->ldsAccess(access);
}

void ObservedGroup::showFlatLds(Wave& wave, const Request& request, uint64_t mask) {
  if (!showsLds_) return;
  if (recordsLds_) recorder_->showAll(numberOf(wave));
  std::array<uint32_t, ir::kMaxWaveSize> offsets{};
  for (unsigned lane = 0; lane < shown_.waveSize; ++lane) {
    offsets[lane] =
        static_cast<const uint64_t*>(request.addresses)[request.site.perLane ? lane : 0] + request.access.offset;
  }
  const observe::Access flat = describe(wave, request);
  const observe::LdsPart part{0, request.access.bytes, 0};
  showLds({flat.wave,
           flat.verb,
           observe::ldsRoleOf(flat.poll),
           mask,
           offsets.data(),
           {&part, 1},
           &flat.pc,
           request.data,
           patternOf(flat.pc, flat.wave, mask, offsets.data(), shown_.waveSize)});
}

}  // namespace gfxrun::engine
