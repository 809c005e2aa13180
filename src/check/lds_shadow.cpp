#include "check/lds_shadow.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace gfxrun::check {
namespace {

constexpr size_t kMostPutAside = 4096;
/// Hardware ignores an access beyond LDS, and Tensile's kernels switch lanes off by aiming them here.
constexpr uint32_t kParkingAddress = 0xf00000;

struct Extent {
  int32_t lowest;
  int32_t highest;
  uint32_t anyBits;
};

[[gnu::target_clones("avx2", "default")]] Extent extentOf(const uint32_t* addresses, uint64_t mask, unsigned lanes) {
  Extent extent{INT32_MAX, INT32_MIN, 0};
  for (unsigned half = 0; half < lanes; half += 32) {
    const auto active = static_cast<uint32_t>(mask >> half);
#pragma clang loop vectorize(enable) interleave_count(1)
    for (unsigned lane = 0; lane < 32; ++lane) {
      const int32_t on = -static_cast<int32_t>(active >> lane & 1);
      const int32_t address = static_cast<int32_t>(addresses[half + lane]) & on;
      extent.lowest = std::min(extent.lowest, address | (~on & INT32_MAX));
      extent.highest = std::max(extent.highest, address | (~on & INT32_MIN));
      extent.anyBits |= address;
    }
  }
  return extent;
}

}  // namespace

void LdsShadow::beginGroup(Shape shape) {
  shape_ = shape;
  cellShift_ = 2;
  blockShift_ = std::bit_width(std::max(shape.size, 64U) - 1) - 6;
  if (shape.findsRaces && cells_.size() <= shape.size / 4) cells_.resize(shape.size / 4 + 1);
  if (shape.findsUninitialized && shape.size != 0) written_.reset();
  beginInterval();
}

void LdsShadow::beginInterval() {
  if (++interval_ == 0) {
    std::ranges::fill(cells_, Cell{});
    interval_ = 1;
  }
  writtenBlocks_ = putAsideBlocks_ = 0;
  putAsideCount_ = 0;
}

/// All of them, if the bytes are not wholly inside LDS.
uint64_t LdsShadow::blocksOf(int64_t first, int64_t end) const {
  if (first < 0 || end > shape_.size) return ~uint64_t{0};
  return (~uint64_t{0} << (first >> blockShift_)) & (~uint64_t{0} >> (63 - ((end - 1) >> blockShift_)));
}

bool LdsShadow::admits(Access access, unsigned lane, uint32_t offset, unsigned bytes) {
  if (uint64_t{offset} + bytes <= shape_.size) return true;
  if (offset - kParkingAddress >= 2 * ir::kLdsCapacity) report_({Kind::OutOfBounds, access, lane, offset, bytes, {}});
  return false;
}

inline LdsShadow::Cell& LdsShadow::cellAt(uint32_t offset) {
  Cell& cell = cells_[offset >> cellShift_];
  if (std::exchange(cell.interval, interval_) != interval_) cell.writers = cell.readers = 0;
  return cell;
}

inline void LdsShadow::needBytesFor(uint32_t offset, unsigned bytes) {
  if ((offset | bytes) % 4 == 0 || cellShift_ == 0) return;
  cellShift_ = 0;
  cells_.resize(std::max<size_t>(cells_.size(), shape_.size));
  for (uint32_t byte = shape_.size; byte-- > 1;) cells_[byte] = cells_[byte / 4];
}

void LdsShadow::read(Lanes lanes, Verb verb, std::span<const uint32_t> reads, const uint32_t* pcs) {
  const Extent extent = extentOf(lanes.addresses, lanes.mask, shape_.waveSize);
  uint32_t nearest = UINT32_MAX;
  uint32_t farthest = 0;
  for (const uint32_t entry : reads) {
    const auto read = std::bit_cast<ir::LdsRead>(entry);
    nearest = std::min<uint32_t>(nearest, read.offset);
    farthest = std::max<uint32_t>(farthest, read.offset + read.bytes);
  }
  const int64_t first = int64_t{extent.lowest} + nearest;
  const int64_t end = int64_t{extent.highest} + farthest;
  const uint64_t blocks = blocksOf(first, end);
  if (first < 0 || end > shape_.size || (blocks & writtenBlocks_) != 0 || shape_.findsUninitialized)
    return readEachLane(lanes, verb, reads, pcs);
  if (!shape_.findsRaces) return;
  if (putAsideCount_ == kMostPutAside) catchUp();
  if (putAsideCount_ == putAside_.size()) putAside_.emplace_back();
  Reads& later = putAside_[putAsideCount_++];
  later.wave = lanes.wave;
  later.verb = verb;
  later.count = reads.size();
  later.mask = lanes.mask;
  std::copy_n(lanes.addresses, shape_.waveSize, later.addresses.begin());
  std::ranges::copy(reads, later.reads.begin());
  std::copy_n(pcs, reads.size(), later.pcs.begin());
  putAsideBlocks_ |= blocks;
}

void LdsShadow::catchUp() {
  for (const Reads& earlier : std::span(putAside_).first(std::exchange(putAsideCount_, 0))) {
    readEachLane({earlier.wave, earlier.mask, earlier.addresses.data()}, earlier.verb,
                 std::span(earlier.reads).first(earlier.count), earlier.pcs.data());
  }
  putAsideBlocks_ = 0;
}

void LdsShadow::readEachLane(Lanes lanes, Verb verb, std::span<const uint32_t> reads, const uint32_t* pcs) {
  for (size_t index = 0; index < reads.size(); ++index) {
    const auto read = std::bit_cast<ir::LdsRead>(reads[index]);
    for (uint64_t mask = lanes.mask; mask != 0; mask &= mask - 1) {
      const unsigned lane = std::countr_zero(mask);
      readOne({pcs[index], static_cast<uint8_t>(lanes.wave), verb}, lane, lanes.addresses[lane] + read.offset,
              read.bytes);
    }
  }
}

inline void LdsShadow::readOne(Access access, unsigned lane, uint32_t offset, unsigned bytes) {
  if (!admits(access, lane, offset, bytes)) return;
  // Padding is copied along with the fields around it, so only a whole word that nothing wrote counts.
  for (uint32_t word = offset; shape_.findsUninitialized && word < offset + bytes; word += 4) {
    bool any = false;
    for (uint32_t byte = word; byte < std::min(word + 4, offset + bytes); ++byte) {
      any |= written_[byte];
      if (access.verb == Verb::Atomic) written_[byte] = true;
    }
    if (any) continue;
    report_({Kind::UninitializedRead, access, lane, offset, bytes, {}});
    break;
  }
  if (!shape_.findsRaces) return;
  needBytesFor(offset, bytes);
  const uint32_t self = 1U << access.wave;
  const Cell* raced = nullptr;
  for (uint32_t at = offset; at < offset + bytes; at += 1U << cellShift_) {
    Cell& cell = cellAt(at);
    if (cell.writers != 0 && (cell.writers & self) == 0) raced = &cell;
    if (cell.readers == 0) cell.read = access;
    cell.readers |= self;
  }
  if (raced != nullptr) report_({Kind::LdsRace, access, lane, offset, bytes, raced->write});
}

void LdsShadow::write(Lanes lanes, uint32_t pc, unsigned bytes, const uint32_t* data) {
  const Extent extent = extentOf(lanes.addresses, lanes.mask, shape_.waveSize);
  const int64_t end = int64_t{extent.highest} + bytes;
  const bool inside = extent.lowest >= 0 && end <= shape_.size;
  if (inside && !shape_.findsRaces && !shape_.findsUninitialized) return;
  if (shape_.findsRaces) {
    const uint64_t blocks = blocksOf(extent.lowest, end);
    if ((blocks & putAsideBlocks_) != 0) catchUp();
    writtenBlocks_ |= blocks;
    needBytesFor(extent.anyBits, bytes);
  }
  const Access access{pc, static_cast<uint8_t>(lanes.wave), Verb::Write};
  const uint32_t self = 1U << lanes.wave;
  const unsigned step = 1U << cellShift_;
  for (uint64_t mask = lanes.mask; mask != 0; mask &= mask - 1) {
    const unsigned lane = std::countr_zero(mask);
    const uint32_t offset = lanes.addresses[lane];
    if (!inside && !admits(access, lane, offset, bytes)) continue;
    for (unsigned done = 0; shape_.findsUninitialized && done < bytes; ++done) written_[offset + done] = true;
    std::optional<Access> other;
    for (unsigned done = 0; shape_.findsRaces && done < bytes; done += step) {
      Cell& cell = cellAt(offset + done);
      if (((cell.writers | cell.readers) & ~self) != 0) [[unlikely]] {
        const uint32_t value = data[done / 4 * shape_.waveSize + lane] >> done % 4 * 8;
        // Writing again what was written since the barrier changes nothing, in any order.
        if (cell.writers != 0 && std::memcmp(&value, lds_ + offset + done, step) == 0) {
          cell.writers |= self;
          continue;
        }
        const uint32_t writers = cell.writers & ~self;
        other = writers != 0 ? cell.write : cell.read;
        if (other->wave == lanes.wave) other->wave = std::countr_zero(writers != 0 ? writers : cell.readers & ~self);
      }
      cell.writers = self;
      cell.write = access;
    }
    if (other) report_({Kind::LdsRace, access, lane, offset, bytes, *other});
  }
}

}  // namespace gfxrun::check
