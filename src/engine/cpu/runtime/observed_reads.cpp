#include "engine/cpu/runtime/observed_reads.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace gfxrun::engine {

using observe::ReadPage;

void SummedReads::noteWrite(std::span<const observe::Run> runs) {
  for (const observe::Run& run : runs) {
    for (uint64_t block = run.address / kBlockSize; block * kBlockSize < run.end(); ++block) {
      if (std::exchange(recentlyWritten_[Tables::placeOf(block)], block + 1) != block + 1)
        written_.flagOf(block).store(true, std::memory_order_relaxed);
    }
  }
}

abi::ReadSums* SummedReads::closedTables() {
  static constinit abi::ReadSums none;
  return &none;
}

void SummedReads::retire(Site& site) {
  for (observe::GroupObserver* observer : observers_) {
    if (site.total.bytes != 0) observer->readTotal(site.total);
  }
  site = {};
}

inline SummedReads::Site* SummedReads::siteOf(abi::AccessSite where) {
  if (!tables_) [[unlikely]] {
    if (++earlyReads_ < observe::kIdleReadsShown) return nullptr;
    tables_ = std::make_unique<Tables>();
  }
  Site& site = tables_->sites[where.range];
  if (site.total.pc != where.pc) [[unlikely]] {
    retire(site);
    site.total.pc = where.pc;
  }
  return &site;
}

// A kernel that streams through memory needs marks for only a few blocks at a time, and those stay in the cache. One
// that comes back to its blocks gets more.
void SummedReads::makeMarks(uint64_t number, Block& block) {
  mostMarked_ += block.wasHandedOver ? 1 : 0;
  marked_.push_back(number);
  if (marked_.size() <= mostMarked_) {
    block.marks = std::make_unique<Marks>();
    return;
  }
  Block& oldest = blocks_.at(marked_.front());
  handOver(marked_.front(), oldest);
  if (RecentBlock& recent = recentFor(marked_.front()); recent.number == marked_.front()) recent = {};
  marked_.pop_front();
  oldest.wasHandedOver = true;
  block.marks = std::move(oldest.marks);
  std::memset(block.marks.get(), 0, sizeof(Marks));
}

/// Finds the block, and asks the observers about the pages. Returns whether the read may be summed up.
bool SummedReads::prepare(Site& site, uint64_t address, unsigned bytes) {
  const uint64_t number = address / kBlockSize;
  RecentBlock& recent = recentFor(number);
  if (recent.number != number) {
    Block& block = blocks_[number];
    if (block.isWritten == nullptr) block.isWritten = &written_.flagOf(number);
    recent = {number, block.isWritten};
  }
  if (recent.isWritten->load(std::memory_order_relaxed)) site.idleReads = 0;
  if (site.idleReads < observe::kIdleReadsShown || (address + bytes - 1) / kBlockSize != number) return false;
  Block& block = blocks_.at(number);
  for (const uint64_t end : {address, address + bytes - 1}) {
    const uint32_t page = 1U << end % kBlockSize / kPageSize;
    if ((std::exchange(block.askedPages, block.askedPages | page) & page) == 0 &&
        std::ranges::all_of(observers_, [&](observe::GroupObserver* one) { return one->maySumUpReads(end); }))
      block.allowedPages |= page;
    if ((block.allowedPages & page) == 0) return false;
  }
  if (!block.marks) makeMarks(number, block);
  recent.marks = block.marks.get();
  recent.allowedPages = block.allowedPages;
  return true;
}

[[gnu::always_inline]] inline bool SummedReads::mark(Site& site, uint64_t address, unsigned bytes) {
  const RecentBlock& recent = recentFor(address / kBlockSize);
  const unsigned first = address % kBlockSize;
  const unsigned last = first + bytes - 1;
  const bool isReady = recent.number == address / kBlockSize && site.idleReads >= observe::kIdleReadsShown &&
                       (recent.allowedPages >> first / kPageSize & recent.allowedPages >> last / kPageSize & 1) != 0 &&
                       !recent.isWritten->load(std::memory_order_relaxed);
  if (!isReady && !prepare(site, address, bytes)) return false;
  Marks& block = *recent.marks;
  uint64_t bits = ~uint64_t{0} << first % 64;
  for (unsigned word = first / 64; word < last / 64; ++word) {
    block.bytes[word] |= std::exchange(bits, ~uint64_t{0});
    block.pcs[word * 64 / ReadPage::kBytesPerPc] = site.total.pc;
  }
  block.bytes[last / 64] |= bits & ~uint64_t{0} >> (63 - last % 64);
  block.pcs[last / ReadPage::kBytesPerPc] = site.total.pc;
  return true;
}

bool SummedReads::add(abi::AccessSite where, std::span<const observe::Run> runs) {
  Site* site = siteOf(where);
  if (site == nullptr) return false;
  bool isSummed = true;
  for (const observe::Run& run : runs) isSummed &= mark(*site, run.address, run.bytes);
  if (!isSummed) {
    site->idleReads = std::min(site->idleReads + 1, observe::kIdleReadsShown);
    return false;
  }
  for (const observe::Run& run : runs) site->total.add({run.address, run.end()}, run.bytes);
  return true;
}

/// Scattered reads would miss the cache twice if each noted its pc. So the first one in a page claims all its parts
/// that have none.
[[gnu::noinline]] bool SummedReads::markFirstInPage(Site& site, uint64_t address, unsigned bytes) {
  if (!mark(site, address, bytes)) return false;
  RecentBlock& recent = recentFor(address / kBlockSize);
  const unsigned page = address % kBlockSize / kPageSize;
  constexpr size_t kParts = kPageSize / ReadPage::kBytesPerPc;
  std::ranges::replace(std::span(recent.marks->pcs).subspan(page * kParts, kParts), 0, site.total.pc);
  recent.readyPages |= 1U << page;
  return true;
}

bool SummedReads::add(abi::AccessSite where, const uint64_t* addresses, uint64_t mask, ir::MemoryAccess access,
                      observe::AddressRange reach) {
  Site* site = tables_ ? siteOf(where) : nullptr;
  if (site == nullptr || site->idleReads < observe::kIdleReadsShown) return false;
  setLateMarks();
  const uint32_t bits = (1U << access.bytes) - 1;
  uint64_t previous = 0;
  unsigned count = 0;
  for (; mask != 0; mask &= mask - 1) {
    const uint64_t address = addresses[std::countr_zero(mask)] + access.offset;
    if (std::exchange(previous, address) == address) continue;
    ++count;
    const RecentBlock& recent = recentFor(address / kBlockSize);
    const unsigned offset = address % kBlockSize;
    if (recent.number != address / kBlockSize || (recent.readyPages >> offset / kPageSize & 1) == 0 ||
        offset % kPageSize + access.bytes > kPageSize || recent.isWritten->load(std::memory_order_relaxed))
        [[unlikely]] {
      if (!markFirstInPage(*site, address, access.bytes)) return false;
      continue;
    }
    std::byte* place = reinterpret_cast<std::byte*>(recent.marks->bytes.data()) + offset / 8;
    __builtin_prefetch(place, 1);
    tables_->lateMarks[lateMarks_++] = {place, bits << offset % 8};
  }
  site->total.add(reach, count * access.bytes);
  return true;
}

void SummedReads::setLateMarks() {
  for (const auto& [place, bits] : std::span(tables_->lateMarks).first(std::exchange(lateMarks_, 0))) {
    uint32_t known = 0;
    std::memcpy(&known, place, sizeof known);
    known |= bits;
    std::memcpy(place, &known, sizeof known);
  }
}

void SummedReads::handOver(uint64_t number, const Block& block) {
  setLateMarks();
  constexpr size_t kParts = kPageSize / ReadPage::kBytesPerPc;
  for (uint32_t pages = block.allowedPages; pages != 0; pages &= pages - 1) {
    const size_t index = std::countr_zero(pages);
    const ReadPage page{number * kBlockSize + index * kPageSize,
                        std::span(block.marks->bytes).subspan(index * kPageSize / 64).first<kPageSize / 64>(),
                        std::span(block.marks->pcs).subspan(index * kParts, kParts)};
    if (std::ranges::all_of(page.pcs, [](uint32_t pc) { return pc == 0; })) continue;
    for (observe::GroupObserver* observer : observers_) observer->readPage(page);
  }
}

void SummedReads::finish() {
  if (!tables_) return;
  for (Site& site : tables_->sites) retire(site);
  for (const uint64_t number : marked_) handOver(number, blocks_.at(number));
}

}  // namespace gfxrun::engine
