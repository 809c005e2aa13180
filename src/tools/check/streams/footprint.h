#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "observe/group_observer.h"

namespace gfxrun::check {

inline constexpr uint64_t kPageSize = observe::ReadPage::kSize;
inline constexpr uint64_t kBlockSize = 16 * kPageSize;

enum class Touch : uint8_t {
  Read,
  Write,
  Atomic,
  CoherentRead,  ///< A volatile or atomic load, which does not race with atomics.
  Spin,          ///< A read that waits for the value to change, and so synchronises with its writer.
};
inline constexpr size_t kTouches = 5;

constexpr bool writes(Touch touch) { return touch == Touch::Write || touch == Touch::Atomic; }
bool conflict(Touch a, Touch b);

/// Some bytes of one page, and the instructions that touched them.
class PageBytes {
 public:
  void add(uint32_t first, uint32_t end, uint32_t pc);
  void add(const PageBytes& other);
  void add(const observe::ReadPage& page);
  /// Returns whether any are left.
  bool remove(const PageBytes& other);
  /// Gives up the bitmap if all the bytes are there, as they mostly are.
  void shrink();

  [[nodiscard]] std::optional<uint32_t> firstInCommon(const PageBytes& other) const;
  /// Of the first few instructions, one that reached this byte.
  [[nodiscard]] uint32_t pcAt(uint32_t offset) const;

 private:
  using Bitmap = std::array<uint64_t, kPageSize / 64>;
  struct Site {
    uint32_t pc = 0;
    uint16_t first = 0;
    uint16_t end = 0;
  };

  void addSite(Site site);
  void addBytes(uint32_t first, uint32_t end);
  [[nodiscard]] bool isWhole() const { return end_ - first_ == kPageSize; }
  [[nodiscard]] uint64_t word(uint32_t index) const;
  Bitmap& bitmap();

  // The bytes are one stretch, or else a bitmap.
  std::unique_ptr<Bitmap> bits_;
  uint16_t first_ = 0;
  uint16_t end_ = 0;
  std::array<Site, 3> sites_{};
};

/// Likewise for a block of pages. Large launches would spend their time in tables that had an entry for each page.
class BlockBytes {
 public:
  /// These offsets count from the block's start.
  void add(uint32_t first, uint32_t end, uint32_t pc);
  void add(const BlockBytes& other);
  PageBytes& pageAt(uint32_t offset);
  bool remove(const BlockBytes& other);
  void shrink();

  [[nodiscard]] std::optional<uint32_t> firstInCommon(const BlockBytes& other) const;
  [[nodiscard]] uint32_t pcAt(uint32_t offset) const { return pages_[offset / kPageSize].pcAt(offset % kPageSize); }
  /// Calls `visit(offset, bytes)`.
  template <typename Visit>
  void forEachPage(Visit visit) const {
    for (uint32_t left = present_; left != 0; left &= left - 1)
      visit(std::countr_zero(left) * kPageSize, pages_[std::countr_zero(left)]);
  }

 private:
  uint32_t present_ = 0;  ///< A bit for each page.
  std::array<PageBytes, kBlockSize / kPageSize> pages_;
};

/// The bytes that one launch, copy or fill has touched.
class Footprint {
 public:
  using Blocks = std::unordered_map<uint64_t, BlockBytes>;  ///< By address.

  /// `pc` is zero outside a kernel.
  void add(Touch touch, uint64_t address, uint64_t size, uint32_t pc);
  void add(const observe::ReadPage& page) {
    blockAt(Touch::Read, page.address).pageAt(page.address % kBlockSize).add(page);
  }
  void take(Footprint& other);
  [[nodiscard]] Blocks& blocks(Touch touch) { return blocks_[static_cast<size_t>(touch)]; }

 private:
  struct Recent {
    uint64_t key = ~uint64_t{0};
    BlockBytes* bytes = nullptr;
  };

  BlockBytes& blockAt(Touch touch, uint64_t address);

  std::array<Blocks, kTouches> blocks_;
  std::unique_ptr<std::array<Recent, 512>> recent_;
};

}  // namespace gfxrun::check
