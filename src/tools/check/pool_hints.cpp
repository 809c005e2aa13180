// Where an allocator declares no pieces, the pointers that a program uses still hint at where one tensor ends and the
// next begins. A hint may mislead, so it makes only a note.

#include <cstring>
#include <set>

#include "support/error.h"
#include "support/text.h"
#include "tools/check/core/kernel_facts.h"
#include "tools/check/core/launch_check.h"

namespace gfxrun::check {
namespace {

using observe::AddressRange;

constexpr std::string_view kPoolOverrun = "pool-overrun";

/// The parts of device memory that the host has filled, and that no kernel has touched since.
class Uploads {
 public:
  void add(AddressRange range) {
    constexpr size_t kMostKept = 4096;
    const std::lock_guard lock(mutex_);
    if (ends_.size() == kMostKept) ends_.clear();
    // The pieces of one large copy follow each other.
    const auto before = ends_.lower_bound(range.first);
    if (before != ends_.begin() && std::prev(before)->second == range.first) range.first = std::prev(before)->first;
    erase(range);
    ends_[range.first] = range.end;
  }

  /// Forgets those that overlap the range, and gives one that begins inside it and ends beyond it.
  std::optional<AddressRange> take(AddressRange range) {
    const std::lock_guard lock(mutex_);
    std::optional<AddressRange> cut;
    if (const auto next = ends_.lower_bound(range.end); next != ends_.begin()) {
      if (const auto [first, end] = *std::prev(next); first > range.first && end > range.end) cut = {first, end};
    }
    erase(range);
    return cut;
  }

 private:
  void erase(AddressRange range) {
    auto first = ends_.lower_bound(range.first);
    if (first != ends_.begin() && std::prev(first)->second > range.first) --first;
    ends_.erase(first, ends_.lower_bound(range.end));
  }

  std::mutex mutex_;
  std::map<uint64_t, uint64_t> ends_;
};

struct Span {
  void add(const Span& other) {
    if (bytes == 0 || other.range.end > range.end) pc = other.pc;
    range = bytes == 0 ? other.range
                       : AddressRange{std::min(range.first, other.range.first), std::max(range.end, other.range.end)};
    bytes += other.bytes;
    writes |= other.writes;
  }
  [[nodiscard]] bool isDense() const { return bytes >= range.end - range.first; }

  AddressRange range;
  uint64_t bytes = 0;
  uint32_t pc = 0;  ///< Of the access that reached furthest.
  bool writes = false;
};

class LaunchSpans : public LaunchCheck {
 public:
  LaunchSpans(Monitor& monitor, const observe::Launch& launch, Uploads& uploads)
      : LaunchCheck(monitor, launch, Event::GlobalAccess), uploads_(uploads) {}
  LaunchSpans(const LaunchSpans&) = delete;
  LaunchSpans& operator=(const LaunchSpans&) = delete;
  ~LaunchSpans() override try {
    isRuntimeKernel(launch.kernel->symbol().name) ? noteUploads() : judge();
  } catch (const Error& error) {
    fmt::print(stderr, "gfxrun: cannot check the pools of a kernel: {}\n", terminalSafe(error.what()));
    return;
  }

  void add(const Span& span) {
    if (span.bytes != 0) byPc_[span.pc].add(span);
  }

 private:
  /// HIP does small copies with a kernel. A fill reads nothing, and says nothing of what the memory is for.
  void noteUploads() {
    Span written;
    bool readsHost = false;
    for (const auto& [pc, span] : byPc_) {
      if (span.writes) written.add(span);
      const auto source = span.writes ? nullptr : monitor.allocations.live(span.range.first);
      readsHost |= source && !source->gpu && !source->holds(launch.argumentAddress);
    }
    if (written.bytes == 0 || !written.isDense()) return;
    readsHost ? uploads_.add(written.range) : void(uploads_.take(written.range));
  }

  [[nodiscard]] bool hasArgumentInside(AddressRange range) const {
    for (size_t offset = 0; offset + sizeof(uint64_t) <= launch.arguments.size(); offset += sizeof(uint64_t)) {
      uint64_t pointer = 0;
      std::memcpy(&pointer, &launch.arguments[offset], sizeof pointer);
      if (pointer > range.first && pointer < range.end) return true;
    }
    return false;
  }

  void judge() {
    std::map<uint64_t, Span> byArgument;
    std::optional<AddressRange> upload;
    for (const auto& [pc, span] : byPc_) {
      if (!span.writes) uploads_.take(span.range);
    }
    bool suspect = false;
    for (const auto& [pc, span] : byPc_) {
      if (const auto cut = span.writes ? uploads_.take(span.range) : std::nullopt) upload = cut;
      suspect |= hasArgumentInside(span.range);
    }
    if (!upload && !suspect) return;
    for (const auto& [pc, span] : byPc_) {
      const auto block = monitor.allocations.live(span.range.first);
      if (!block || !block->holds(span.range.end - 1) || monitor.pieces.isPool(*block)) continue;
      for (const uint64_t pointer : baseArguments(launch, pc)) {
        if (block->holds(pointer)) byArgument[pointer].add(span);
      }
    }
    for (auto entry = byArgument.begin(); entry != byArgument.end(); ++entry) {
      const auto& [pointer, span] = *entry;
      // Parts of one matrix interleave, and a shifted view of one array overlaps it nearly whole.
      const auto overruns = [&](uint64_t next) {
        return span.isDense() && span.range.first == pointer && span.range.end > next &&
               span.range.end - next <= next - pointer;
      };
      if (const auto next = std::next(entry);
          next != byArgument.end() && overruns(next->first) && (span.writes || next->second.writes)) {
        note(span, next->first, "another of the launch's arguments points");
      } else if (upload && span.writes && upload->end > span.range.end && overruns(upload->first)) {
        note(span, upload->first, "data begins that was copied from the host and not yet read");
      }
    }
  }

  void note(const Span& span, uint64_t boundary, std::string_view what) {
    report(kPoolOverrun, span.pc, [&](Finding& finding) {
      finding.isNote = true;
      finding.address = boundary;
      finding.message = fmt::format("accesses from the argument {:#x} reach {} past {:#x}, where {}", span.range.first,
                                    countOf(span.range.end - boundary, "byte"), boundary, what);
      finding.details = {
          "Both lie in one allocation. If they are separate pieces of a pool, the first is overrun. To know for "
          "certain, "
          "turn the pool off, or declare its pieces with gfxrun/annotate.h."};
    });
  }

  Uploads& uploads_;
  std::map<uint32_t, Span> byPc_;
};

class GroupSpans final : public GroupCheck<LaunchSpans> {
 public:
  using GroupCheck::GroupCheck;
  GroupSpans(const GroupSpans&) = delete;
  GroupSpans& operator=(const GroupSpans&) = delete;
  ~GroupSpans() override {
    for (const auto& [pc, span] : byPc_) shared.add(span);
  }

  void access(const observe::Access& access) override {
    Span*& known = recent_[access.site % recent_.size()];
    if (known == nullptr || known->pc != access.pc) known = &byPc_[access.pc];
    for (const observe::Run& run : access.runs)
      known->add({{run.address, run.end()}, run.bytes, access.pc, access.verb != Verb::Read});
  }
  bool maySumUpReads(uint64_t /*address*/) override { return true; }
  bool mayJoinWrites(uint64_t /*address*/) override { return true; }
  void joinedWrites(uint32_t pc, AddressRange range) override {
    byPc_[pc].add({range, range.end - range.first, pc, true});
  }
  void readTotal(const observe::ReadTotal& total) override {
    byPc_[total.pc].add({total.range, total.bytes, total.pc});
  }

 private:
  std::map<uint32_t, Span> byPc_;
  std::array<Span*, 128> recent_{};
};

class PoolHints final : public observe::Observer {
 public:
  explicit PoolHints(Monitor& monitor) : monitor_(monitor) {}

  [[nodiscard]] Events eventsFor(const binary::CodeObject& /*object*/, const binary::Kernel& kernel) const override {
    return monitor_.options.chooses(kernel.name) || isRuntimeKernel(kernel.name) ? Event::GlobalAccess : Events{};
  }
  std::unique_ptr<observe::LaunchObserver> observe(const observe::Launch& launch) override {
    if (eventsFor(launch.kernel->object(), launch.kernel->symbol()).empty()) return nullptr;
    return std::make_unique<EachGroup<GroupSpans, LaunchSpans>>(monitor_, launch, uploads_);
  }

  void transfer(observe::WorkId /*id*/, const observe::Transfer& transfer) override {
    const AddressRange written{transfer.destination, transfer.destination + transfer.size};
    transfer.source ? uploads_.add(written) : void(uploads_.take(written));
  }
  void freed(const observe::Block& block) override { uploads_.take({block.base, block.base + block.size}); }

 private:
  Monitor& monitor_;
  Uploads uploads_;
};

const Registration<PoolHints> kPoolHintsCheck({.name = kPoolOverrun,
                                               .finds = "hints of overruns inside a pool whose pieces are not declared",
                                               .kinds = {kPoolOverrun}});

}  // namespace
}  // namespace gfxrun::check
