#pragma once

// Most of what a kernel reads it never writes. Showing each such read to each observer would be most of their cost, so
// where they all agree, the reads are only summed up.

#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>

#include "abi/wave_context.h"

namespace gfxrun::engine {

/// Which blocks of addresses a launch has written. Any thread may call it.
class WrittenBlocks {
 public:
  static constexpr uint64_t kBlockSize = abi::ReadSums::kBlockSize;

  std::atomic<bool>& flagOf(uint64_t block) {
    const std::lock_guard lock(mutex_);
    return flags_[block];
  }

 private:
  std::mutex mutex_;
  std::unordered_map<uint64_t, std::atomic<bool>> flags_;
};

/// One ObservedGroup's sums of plain reads.
class SummedReads {
 public:
  SummedReads(WrittenBlocks& written, std::span<observe::GroupObserver* const> observers)
      : written_(written), observers_(observers) {}

  void noteWrite(std::span<const observe::Run> runs);
  /// These two return false if the read must be shown after all.
  bool add(abi::AccessSite where, std::span<const observe::Run> runs);
  bool add(abi::AccessSite where, const uint64_t* addresses, uint64_t mask, ir::MemoryAccess access,
           observe::AddressRange reach);
  /// Gives the observers the sums that they have not had.
  void finish();

  /// For WaveContext::readSums.
  abi::ReadSums* tables() { return tables_ ? tables_.get() : closedTables(); }
  /// These take no read.
  static abi::ReadSums* closedTables();

 private:
  using Marks = abi::ReadSums::Marks;
  using RecentBlock = abi::ReadSums::RecentBlock;
  using Site = abi::ReadSums::Site;

  static constexpr uint64_t kBlockSize = WrittenBlocks::kBlockSize;
  static constexpr uint64_t kPageSize = observe::ReadPage::kSize;

  struct Block {
    const std::atomic<bool>* isWritten = nullptr;
    std::unique_ptr<Marks> marks;
    uint16_t askedPages = 0;
    uint16_t allowedPages = 0;
    bool wasHandedOver = false;
  };
  struct Tables : abi::ReadSums {
    /// Those of the last scattered read, which are set once their lines have had time to reach the cache.
    std::array<std::pair<std::byte*, uint32_t>, ir::kMaxWaveSize> lateMarks;
  };

  /// Null while the group has made too few reads for tables to pay.
  Site* siteOf(abi::AccessSite where);
  RecentBlock& recentFor(uint64_t block) { return tables_->recent[Tables::placeOf(block)]; }
  void retire(Site& site);
  bool mark(Site& site, uint64_t address, unsigned bytes);
  bool prepare(Site& site, uint64_t address, unsigned bytes);
  bool markFirstInPage(Site& site, uint64_t address, unsigned bytes);
  void makeMarks(uint64_t number, Block& block);
  void setLateMarks();
  void handOver(uint64_t number, const Block& block);

  WrittenBlocks& written_;
  std::span<observe::GroupObserver* const> observers_;
  std::array<uint64_t, Tables::kRecentBlocks> recentlyWritten_{};  ///< Blocks' numbers, plus one.
  unsigned earlyReads_ = 0;
  size_t lateMarks_ = 0;
  std::unique_ptr<Tables> tables_;
  std::unordered_map<uint64_t, Block> blocks_;
  std::deque<uint64_t> marked_;  ///< The blocks that have marks, oldest first.
  size_t mostMarked_ = 16;
};

}  // namespace gfxrun::engine
