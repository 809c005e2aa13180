#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "observe/group_observer.h"

namespace gfxrun::check {

/// For each word of global memory that one launch has touched, its last write and one read. The words of a line share
/// those until an access tells them apart. Threads update it without locks: where two do so at once, the program's
/// waves race too.
class WordShadow {
 public:
  /// The accesses that one wave makes with one instruction between two points of synchronisation.
  struct Record {
    enum class Use : uint8_t {
      Read,
      Write,
      Accumulate,  ///< An atomic such as an addition, whose result is not used.
      Update,      ///< An atomic that changes the value and uses the old one.
      Idempotent,  ///< One that gives the same when it is repeated, such as a maximum or an atomic store.
    };
    /// Kernels often peek at a maximum or a counter before they update it atomically.
    static constexpr bool racesWithReads(Use use) { return use == Use::Write || use == Use::Accumulate; }

    /// Atomic, but unlike std::atomic it has no constructor that would touch the memory of unused records.
    class Time {
     public:
      void set(uint32_t time) { std::atomic_ref(time_).store(time, std::memory_order_relaxed); }
      operator uint32_t() const { return std::atomic_ref(time_).load(std::memory_order_relaxed); }

     private:
      mutable uint32_t time_;
    };

    uint32_t group;
    uint32_t pc;
    uint32_t interval;
    Time signalledAt;  ///< Zero until then.
    Time releasedAt;
    uint8_t wave;
    Use use;
  };

  /// Instead of a record's id: waves have written the same value.
  static constexpr uint32_t kSeveralWriters = (1U << 28) - 1;
  /// Likewise, as a word's read: a wave has spun on it, so the stores to it are atomic, however they look.
  static constexpr uint32_t kFlag = kSeveralWriters;
  static constexpr uint64_t kPageSize = 4096;

  static constexpr uint64_t kLineSize = 64;

  /// A cell is a record's id above four bits, which tell the bytes that it touched.
  struct Cells {
    uint32_t write;
    uint32_t read;
  };
  using PageWords = std::array<Cells, kPageSize / 4>;
  /// Zeros stand for a page that nothing has touched.
  struct Page {
    [[nodiscard]] bool isWritten() { return std::atomic_ref(wasWritten).load(std::memory_order_relaxed); }
    /// Only the first store takes the cache line from other threads.
    void noteWrite() {
      if (!isWritten()) std::atomic_ref(wasWritten).store(true, std::memory_order_relaxed);
    }

    std::array<Cells, kPageSize / kLineSize> lines;
    PageWords* words;
    uint64_t splitLines;  ///< Those whose cells are in `words`.
    uint32_t isSplitting;
    bool wasWritten;
  };

  /// One word, or all those of a line.
  struct Word {
    /// The cell's record if that touched any of these bytes, else zero.
    [[nodiscard]] uint32_t overlapping(uint32_t cell) const { return (cell & bytes) != 0 ? cell >> 4 : 0; }
    void set(uint32_t& cell, uint32_t id) const { cell = id == 0 ? 0 : (cell >> 4 == id ? cell : id << 4) | bytes; }

    uint64_t address;
    uint32_t bytes;
    uint32_t& write;
    uint32_t& read;
  };

  /// The bytes of a run that lie in one page.
  struct Part {
    /// Visits a whole line at once if its words are alike, and `takesLine(word)` agrees.
    template <typename TakesLine, typename Visit>
    void forEachWord(TakesLine takesLine, Visit visit) const {
      for (uint64_t line = first & -kLineSize; line < end; line += kLineSize) {
        const unsigned index = line % kPageSize / kLineSize;
        if ((std::atomic_ref(page.splitLines).load(std::memory_order_acquire) >> index & 1) == 0) {
          const Word whole{line, 0xf, page.lines[index].write, page.lines[index].read};
          if (line >= first && line + kLineSize <= end && takesLine(whole)) {
            visit(whole);
            continue;
          }
          shadow.split(page, index);
        }
        for (uint64_t word = std::max(line, first & -uint64_t{4}); word < std::min(line + kLineSize, end); word += 4) {
          const uint32_t bytes = 0xfU << (std::max(word, first) - word) & 0xfU >> (word + 4 - std::min(word + 4, end));
          Cells& cells = (*page.words)[word % kPageSize / 4];
          visit(Word{word, bytes, cells.write, cells.read});
        }
      }
    }
    template <typename Visit>
    void forEachWord(Visit visit) const {
      forEachWord([](const Word& /*line*/) { return true; }, visit);
    }

    WordShadow& shadow;
    Page& page;
    uint64_t first;
    uint64_t end;
  };

 private:
  static constexpr uint64_t kRegionSize = 512 * kPageSize;
  static constexpr uint32_t kChunkRecords = 1 << 13;
  using Region = std::array<std::atomic<Page*>, kRegionSize / kPageSize>;

 public:
  /// One thread's way in.
  class Writer {
   public:
    explicit Writer(WordShadow& shadow) : shadow_(shadow) {}

    /// A record with its times zero, and its id. Null once the launch has made 32 million.
    std::pair<uint32_t, Record*> add();
    /// This writer's later records have this id or a higher one.
    [[nodiscard]] uint32_t nextId() const { return next_; }

    /// Skips the pages that have no shadow yet, unless it `creates` them.
    template <typename Visit>
    void forEachPart(const observe::Run& run, bool creates, Visit visit) {
      for (uint64_t first = run.address; first < run.end(); first = (first | (kPageSize - 1)) + 1) {
        if (Page* page = pageAt(first, creates))
          visit(Part{shadow_, *page, first, std::min(run.end(), (first | (kPageSize - 1)) + 1)});
      }
    }

    /// Notes the write if the run is whole lines of one page, which nothing has touched. Otherwise it does nothing.
    bool writeIfUntouched(const observe::Run& run, uint32_t id) {
      const uint64_t offset = run.address % kPageSize;
      if ((offset | run.bytes) % kLineSize != 0 || offset + run.bytes > kPageSize) return false;
      Page& page = *pageAt(run.address, true);
      const std::span lines = std::span(page.lines).subspan(offset / kLineSize, run.bytes / kLineSize);
      uint64_t touched = std::atomic_ref(page.splitLines).load(std::memory_order_acquire) >> offset / kLineSize
                                                                                                 << (64 - lines.size());
      for (const Cells& cells : lines) touched |= cells.write | cells.read;
      if (touched != 0 || id == 0) return false;
      page.noteWrite();
      for (Cells& cells : lines) cells.write = id << 4 | 0xf;
      return true;
    }

   private:
    Page* pageAt(uint64_t address, bool creates) {
      auto& [key, region] = regions_[address / kRegionSize % regions_.size()];
      if (region == nullptr || key != address / kRegionSize) region = &shadow_.regionOf(key = address / kRegionSize);
      std::atomic<Page*>& slot = (*region)[address % kRegionSize / kPageSize];
      Page* page = slot.load(std::memory_order_acquire);
      return page == nullptr && creates ? create(slot) : page;
    }
    Page* create(std::atomic<Page*>& slot);

    WordShadow& shadow_;
    std::span<Page> freePages_;
    uint32_t next_ = 0;
    std::array<std::pair<uint64_t, Region*>, 64> regions_{};
  };

  WordShadow() = default;
  WordShadow(const WordShadow&) = delete;
  WordShadow& operator=(const WordShadow&) = delete;
  ~WordShadow();

  [[nodiscard]] const Record& record(uint32_t id) const { return (*chunks_[id / kChunkRecords])[id % kChunkRecords]; }

 private:
  using Chunk = std::array<Record, kChunkRecords>;
  using Slab = std::array<Page, 32>;

  Region& regionOf(uint64_t key);
  void split(Page& page, unsigned line);

  std::mutex mutex_;
  std::unordered_map<uint64_t, Region> regions_;
  std::vector<std::unique_ptr<Slab>> slabs_;
  std::vector<std::unique_ptr<PageWords>> words_;
  std::array<std::unique_ptr<Chunk>, 4096> chunks_;
  uint32_t chunkCount_ = 1;  ///< No record has the id zero.
};

}  // namespace gfxrun::check
