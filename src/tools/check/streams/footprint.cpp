#include "tools/check/streams/footprint.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <utility>

#include "tools/check/core/written_bytes.h"

namespace gfxrun::check {
namespace {

bool hasAllBits(std::span<const uint64_t, kPageSize / 64> bitmap) {
  return ~std::accumulate(bitmap.begin(), bitmap.end(), ~uint64_t{0}, std::bit_and()) == 0;
}

}  // namespace

bool conflict(Touch a, Touch b) {
  if (a > b) std::swap(a, b);
  if (b == Touch::Spin) return false;
  return a == Touch::Write || (a == Touch::Read && writes(b));
}

uint64_t PageBytes::word(uint32_t index) const {
  if (bits_) return (*bits_)[index];
  const uint32_t first = std::max<uint32_t>(first_, 64 * index);
  const uint32_t end = std::min<uint32_t>(end_, 64 * index + 64);
  return first < end ? ~uint64_t{0} >> (64 - (end - first)) << first % 64 : 0;
}

PageBytes::Bitmap& PageBytes::bitmap() {
  if (bits_) return *bits_;
  bits_ = std::make_unique<Bitmap>();
  forEachBitmapWord(std::exchange(first_, 0), std::exchange(end_, 0),
                    [this](uint64_t index, uint64_t set) { (*bits_)[index] = set; });
  return *bits_;
}

inline void PageBytes::addSite(Site site) {
  for (Site& known : sites_) {
    if (known.end != 0 && known.pc != site.pc) continue;
    known = known.end == 0 ? site : Site{site.pc, std::min(known.first, site.first), std::max(known.end, site.end)};
    return;
  }
}

inline void PageBytes::addBytes(uint32_t first, uint32_t end) {
  if (end - first == kPageSize) bits_.reset();
  if (!bits_ && (end_ == 0 || (first <= end_ && end >= first_))) {
    first_ = end_ == 0 ? first : std::min<uint32_t>(first_, first);
    end_ = std::max<uint32_t>(end_, end);
    return;
  }
  Bitmap& bits = bitmap();
  forEachBitmapWord(first, end, [&](uint64_t index, uint64_t set) { bits[index] |= set; });
}

void PageBytes::add(uint32_t first, uint32_t end, uint32_t pc) {
  addSite({pc, static_cast<uint16_t>(first), static_cast<uint16_t>(end)});
  addBytes(first, end);
}

void PageBytes::add(const PageBytes& other) {
  for (const Site& site : other.sites_) {
    if (site.end != 0) addSite(site);
  }
  if (other.end_ != 0) addBytes(other.first_, other.end_);
  if (!other.bits_ || isWhole()) return;
  std::ranges::transform(bitmap(), *other.bits_, bitmap().begin(), std::bit_or());
}

void PageBytes::add(const observe::ReadPage& page) {
  constexpr uint64_t kPart = observe::ReadPage::kBytesPerPc;
  for (size_t part = 0, next = 1; part < page.pcs.size(); part = next++) {
    while (next < page.pcs.size() && page.pcs[next] == page.pcs[part]) ++next;
    if (page.pcs[part] != 0)
      addSite({page.pcs[part], static_cast<uint16_t>(part * kPart), static_cast<uint16_t>(next * kPart)});
  }
  if (hasAllBits(page.bytes)) addBytes(0, kPageSize);
  if (!isWhole()) std::ranges::transform(bitmap(), page.bytes, bitmap().begin(), std::bit_or());
}

bool PageBytes::remove(const PageBytes& other) {
  if (other.isWhole() || (!bits_ && other.first_ <= first_ && other.end_ >= end_)) return false;
  if (!bits_ && !other.bits_ && (other.end_ <= first_ || other.first_ >= end_)) return true;
  Bitmap& bits = bitmap();
  uint64_t left = 0;
  for (uint32_t index = 0; index < bits.size(); ++index) left |= bits[index] &= ~other.word(index);
  return left != 0;
}

void PageBytes::shrink() {
  if (bits_ && hasAllBits(*bits_)) addBytes(0, kPageSize);
}

std::optional<uint32_t> PageBytes::firstInCommon(const PageBytes& other) const {
  for (uint32_t index = 0; index < kPageSize / 64; ++index) {
    if (const uint64_t both = word(index) & other.word(index)) return 64 * index + std::countr_zero(both);
  }
  return std::nullopt;
}

uint32_t PageBytes::pcAt(uint32_t offset) const {
  const auto site = std::ranges::find_if(sites_, [=](Site one) { return one.first <= offset && offset < one.end; });
  return (site != sites_.end() ? *site : sites_.front()).pc;
}

PageBytes& BlockBytes::pageAt(uint32_t offset) {
  present_ |= 1U << offset / kPageSize;
  return pages_[offset / kPageSize];
}

void BlockBytes::add(uint32_t first, uint32_t end, uint32_t pc) {
  for (; first < end; first = (first | (kPageSize - 1)) + 1)
    pageAt(first).add(first % kPageSize, std::min(end - (first & -kPageSize), kPageSize), pc);
}

void BlockBytes::add(const BlockBytes& other) {
  other.forEachPage([this](uint32_t offset, const PageBytes& bytes) { pageAt(offset).add(bytes); });
}

bool BlockBytes::remove(const BlockBytes& other) {
  for (uint32_t both = present_ & other.present_; both != 0; both &= both - 1) {
    const unsigned page = std::countr_zero(both);
    if (pages_[page].remove(other.pages_[page])) continue;
    pages_[page] = {};
    present_ &= ~(1U << page);
  }
  return present_ != 0;
}

void BlockBytes::shrink() {
  for (PageBytes& page : pages_) page.shrink();
}

std::optional<uint32_t> BlockBytes::firstInCommon(const BlockBytes& other) const {
  for (uint32_t both = present_ & other.present_; both != 0; both &= both - 1) {
    const unsigned page = std::countr_zero(both);
    if (const auto offset = pages_[page].firstInCommon(other.pages_[page])) return page * kPageSize + *offset;
  }
  return std::nullopt;
}

BlockBytes& Footprint::blockAt(Touch touch, uint64_t address) {
  if (!recent_) recent_ = std::make_unique<decltype(recent_)::element_type>();
  const uint64_t key = address / kBlockSize * kTouches + static_cast<uint64_t>(touch);
  Recent& recent = (*recent_)[key % recent_->size()];
  if (recent.key != key) recent = {key, &blocks(touch)[address & -kBlockSize]};
  return *recent.bytes;
}

void Footprint::add(Touch touch, uint64_t address, uint64_t size, uint32_t pc) {
  for (const uint64_t end = address + size; address < end; address = (address | (kBlockSize - 1)) + 1)
    blockAt(touch, address).add(address % kBlockSize, std::min(end - (address & -kBlockSize), kBlockSize), pc);
}

void Footprint::take(Footprint& other) {
  other.recent_.reset();
  for (size_t touch = 0; touch < kTouches; ++touch) {
    if (blocks_[touch].empty()) blocks_[touch].swap(other.blocks_[touch]);
    blocks_[touch].merge(other.blocks_[touch]);
    for (const auto& [block, bytes] : other.blocks_[touch]) blocks_[touch][block].add(bytes);
  }
}

}  // namespace gfxrun::check
