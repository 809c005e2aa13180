#include "engine/cpu/runtime/observed_lds.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/hash.h"

namespace gfxrun::engine {
namespace {

using LogEntry = abi::LdsLog::Entry;

/// The sum of the active lanes' words, each multiplied by an odd number that looks random.
[[gnu::always_inline]] inline uint32_t hashLanes(const uint32_t* words, uint64_t mask, unsigned lanes) {
  static constexpr auto kFactors = [] {
    std::array<uint32_t, ir::kMaxWaveSize> factors{};
    for (unsigned lane = 0; lane < factors.size(); ++lane) factors[lane] = mixBits(mixBits(lane + 1)) | 1;
    return factors;
  }();
  uint32_t sum = 0;
  for (unsigned half = 0; half < lanes; half += 32) {
    const auto active = static_cast<uint32_t>(mask >> half);
#pragma clang loop vectorize(enable) interleave_count(1)
    for (unsigned lane = 0; lane < 32; ++lane)
      sum += (words[half + lane] * kFactors[half + lane]) & -(active >> lane & 1);
  }
  return sum;
}

const uint32_t* wordsOf(const LogEntry& entry) { return reinterpret_cast<const uint32_t*>(&entry + 1); }

[[gnu::target_clones("avx512f", "avx2", "default")]] uint64_t hashAccess(uint32_t pc, uint64_t mask,
                                                                         const uint32_t* addresses, unsigned lanes) {
  return mixBits(mixBits(uint64_t{pc} << 32 | hashLanes(addresses, mask, lanes)) + mask);
}

/// Adds entries to the signature, and returns the first that belongs to the next stretch.
[[gnu::target_clones("avx512f", "avx2", "default")]] std::byte* scanStretch(std::byte* next, const std::byte* end,
                                                                            unsigned lanes, uint64_t& signature,
                                                                            uint32_t& arrivedWaves) {
  uint64_t sum = signature;
  uint32_t arrived = arrivedWaves;
  while (next != end) {
    const auto& entry = *reinterpret_cast<const LogEntry*>(next);
    // A wave that goes on from a barrier knows that all have come.
    if ((arrived >> entry.wave & 1) != 0) break;
    const bool arrives = entry.what.kind == observe::WatchKind::Arrives;
    arrived |= arrives ? 1U << entry.wave : 0;
    const uint64_t where = uint64_t{entry.pc} << 32 | (arrives ? 0 : hashLanes(wordsOf(entry), entry.mask, lanes));
    sum = mixBits(sum + mixBits(mixBits(where) + entry.mask) + entry.wave);
    next += entry.size;
  }
  signature = sum;
  arrivedWaves = arrived;
  return next;
}

}  // namespace

observe::LdsAccess ldsAccessOf(const LogEntry& watch, const uint32_t* addresses, const uint32_t* rest,
                               unsigned waveSize, observe::LdsPart& spare) {
  const observe::Watch what = watch.what;
  const uint64_t pattern = patternOf(watch.pc, watch.wave, watch.mask, addresses, waveSize);
  if (what.kind == observe::WatchKind::LdsWrite) {
    spare = {0, what.count, what.detail};
    return {watch.wave, observe::Verb::Write, {}, watch.mask, addresses, {&spare, 1}, &watch.pc, rest, pattern};
  }
  return {watch.wave,
          what.kind == observe::WatchKind::LdsReads ? observe::Verb::Read : observe::Verb::Atomic,
          static_cast<observe::LdsRole>(what.detail),
          watch.mask,
          addresses,
          {reinterpret_cast<const observe::LdsPart*>(rest), what.count},
          rest + waveSize,
          nullptr,
          pattern};
}

uint64_t patternOf(uint32_t pc, unsigned wave, uint64_t mask, const uint32_t* addresses, unsigned waveSize) {
  return hashAccess(pc, mask, addresses, waveSize) + wave;
}

void LdsRecorder::add(LogEntry entry, const uint32_t* words, unsigned count) {
  if (log_.next >= log_.limit) makeRoom();
  entry.size = sizeof entry + 4 * waveSize_ * count;
  std::memcpy(log_.next, &entry, sizeof entry);
  std::memcpy(log_.next + sizeof entry, words, entry.size - sizeof entry);
  log_.next += entry.size;
}

void LdsRecorder::makeRoom() {
  constexpr size_t kLeast = 16 << 10;
  constexpr size_t kMost = 512 << 10;
  settle();
  const bool isCrowded = static_cast<size_t>(scanned_ - held_) >= capacity_ / 2;
  if (isCrowded && capacity_ == kMost) show();
  const std::span held(held_, scanned_);
  std::unique_ptr<Line[]> old;
  if (isCrowded && capacity_ != kMost) {
    capacity_ = std::max(kLeast, 2 * capacity_);
    old = std::exchange(
        memory_, std::make_unique_for_overwrite<Line[]>((capacity_ + abi::LdsLog::kLargestEntry) / sizeof(Line)));
    dull_.resize(1024);
  }
  if (!held.empty()) std::memmove(start(), held.data(), held.size());
  held_ = start();
  scanned_ = held_ + held.size();
  log_ = {scanned_, held_ + capacity_};
}

void LdsRecorder::settle() {
  while ((scanned_ = scanStretch(scanned_, log_.next, waveSize_, signature_, arrivedWaves_)) != log_.next) endStretch();
}

void LdsRecorder::show() {
  isPartlyShown_ = true;
  while (held_ != scanned_) {
    const auto& entry = *reinterpret_cast<const LogEntry*>(held_);
    held_ += entry.size;
    if (entry.what.kind == observe::WatchKind::Arrives) {
      for (observe::GroupObserver* observer : ofBarriers_) observer->arriveAtBarrier(entry.wave, entry.pc);
    } else if (entry.mask != 0) {
      observe::LdsPart part{};
      const uint32_t* rest = entry.tables != nullptr ? entry.tables : wordsOf(entry) + waveSize_;
      const observe::LdsAccess access = ldsAccessOf(entry, wordsOf(entry), rest, waveSize_, part);
      for (observe::GroupObserver* observer : ofLds_) observer->ldsAccess(access);
    }
  }
}

void LdsRecorder::endStretch() {
  const uint64_t signature = std::exchange(signature_, 0);
  arrivedWaves_ = 0;
  const bool isWhole = !isPartlyShown_;
  if (isWhole && (held_ == scanned_ || dull_[signature % dull_.size()] == signature)) {
    held_ = scanned_;
    return;
  }
  show();
  isPartlyShown_ = false;
  for (observe::GroupObserver* observer : ofBarriers_) observer->passBarrier();
  const auto needsMore = [](const observe::GroupObserver* observer) { return !observer->needsInRepeats().empty(); };
  if (isWhole && std::ranges::none_of(ofLds_, needsMore) && std::ranges::none_of(ofBarriers_, needsMore))
    dull_[signature % dull_.size()] = signature;
}

void LdsRecorder::showAll(unsigned wave) {
  settle();
  if ((arrivedWaves_ >> wave & 1) != 0) endStretch();
  show();
}

void LdsRecorder::endGroup() {
  settle();
  endStretch();
  if (memory_) log_.next = held_ = scanned_ = start();
}

}  // namespace gfxrun::engine
