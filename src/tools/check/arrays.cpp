// Overruns from one `__shared__`, local or `__device__` array into the next.
//
// Machine code does not say which array an instruction means. But one whose address is a single base plus an index can
// mean only one, so it is wrong if, during a launch, it touches both a variable and something outside that variable.

#include <set>
#include <unordered_map>
#include <utility>

#include "support/error.h"
#include "support/text.h"
#include "tools/check/core/kernel_facts.h"
#include "tools/check/core/launch_check.h"
#include "tools/check/core/recycled.h"
#include "tools/check/core/seen_patterns.h"
#include "tools/check/lds_shadow.h"

namespace gfxrun::check {
namespace {

using abi::AddressOrigin;
using abi::Variable;
using Space = Variable::Space;

/// One lane's access, by the address of its first byte: a compiler may move two small neighbours in one instruction.
struct ArrayTouch {
  uint32_t pc = 0;
  uint64_t address = 0;
  unsigned bytes = 0;
  Verb verb = Verb::Read;
  WorkItem item;
};

struct Reach {
  void add(const ArrayTouch& touch) {
    if (lowest.bytes == 0 || touch.address < lowest.address) lowest = touch;
    if (highest.bytes == 0 || touch.address > highest.address) highest = touch;
  }

  ArrayTouch lowest;
  ArrayTouch highest;
};

/// `part` tells apart the two accesses of an instruction such as ds_read2_b32.
struct Site {
  Space space;
  uint32_t pc;
  int32_t part;

  auto operator<=>(const Site&) const = default;
};
using Reaches = std::map<Site, Reach>;

class LaunchArrays : public LaunchCheck {
 public:
  using LaunchCheck::LaunchCheck;
  LaunchArrays(const LaunchArrays&) = delete;
  LaunchArrays& operator=(const LaunchArrays&) = delete;
  ~LaunchArrays() override try { judge(); } catch (const Error& error) {
    fmt::print(stderr, "gfxrun: cannot check the arrays of a kernel: {}\n", terminalSafe(error.what()));
    return;
  }

  void add(const Reaches& reaches) {
    for (const auto& [site, reach] : reaches) {
      reaches_[site].add(reach.lowest);
      reaches_[site].add(reach.highest);
    }
  }

 private:
  /// Local variables whose lives do not overlap may share their bytes, so the largest counts.
  [[nodiscard]] const Variable* variableAt(Space space, uint64_t address) const {
    const Variable* best = nullptr;
    for (const Variable& variable : variablesOf(*launch.kernel)) {
      if (variable.space == space && address - variable.address < variable.size &&
          (!best || variable.size > best->size))
        best = &variable;
    }
    return best;
  }

  void judge() {
    // Unrolling makes several instructions of one expression, and the one for a loop's last iterations may touch
    // nothing but the next array.
    std::map<std::tuple<Space, uint32_t, const Variable*>, Reach> byExpression;
    for (const auto& [site, reach] : reaches_) {
      if (std::ranges::count(variablesOf(*launch.kernel), site.space, &Variable::space) == 0) continue;
      const AddressOrigin origin = originOfAddresses(*launch.kernel, site.pc);
      if (origin.base != (site.space == Space::Device ? AddressOrigin::Base::Code : AddressOrigin::Base::Constant))
        continue;
      const Variable* named = variableAt(site.space, origin.constant);
      const bool isAlone = std::next(reaches_.lower_bound({site.space, site.pc, INT32_MIN})) ==
                           reaches_.upper_bound({site.space, site.pc, INT32_MAX});
      if (origin.expression == 0 || named == nullptr || !isAlone) {
        judge(site.space, reach, nullptr);
        continue;
      }
      Reach& together = byExpression[{site.space, origin.expression, named}];
      together.add(reach.lowest);
      together.add(reach.highest);
    }
    for (const auto& [key, reach] : byExpression) judge(std::get<0>(key), reach, std::get<2>(key));
  }

  /// `named` holds the constant part of the address. That may belong to a neighbour, as in `tile[i - 1]`.
  void judge(Space space, const Reach& reach, const Variable* named) {
    const Variable* low = variableAt(space, reach.lowest.address);
    const Variable* high = variableAt(space, reach.highest.address);
    // In `a[i - 1]` the constant lies just before the array, and most of what is touched lies in it.
    const bool peeksBack = low != nullptr && high != nullptr && low != high &&
                           low->address + low->size - reach.lowest.address <=
                               std::min<uint64_t>(reach.highest.address - high->address, 16);
    const bool underruns = low == nullptr || peeksBack || (high == named && high != nullptr);
    const Variable* meant = underruns ? high : low;
    const ArrayTouch& stray = underruns ? reach.lowest : reach.highest;
    if (meant == nullptr || stray.address - meant->address < meant->size) return;
    report("out-of-bounds", stray.pc, [&](Finding& finding) {
      const char* storage = space == Space::Shared ? "__shared__" : space == Space::Local ? "local" : "__device__";
      const NearAllocation near = measure(stray.address, meant->address, meant->size);
      finding.message = fmt::format("{}, {} {} the {}-byte {} variable '{}'", describeAccess(stray.verb, stray.bytes),
                                    countOf(std::abs(near.distance), "byte"), underruns ? "before" : "past the end of",
                                    meant->size, storage, meant->name);
      if (const Variable* hit = underruns ? low : high) finding.message += fmt::format(", in '{}'", hit->name);
      finding.workItem = stray.item;
      finding.details = {"The index is out of range. A card does not fault here: it uses whatever lies there."};
    });
  }

  Reaches reaches_;
};

class Arrays final : public GroupCheck<LaunchArrays> {
 public:
  static constexpr Events kEvents = Event::GlobalAccess;
  using GroupCheck::GroupCheck;
  Arrays(const Arrays&) = delete;
  Arrays& operator=(const Arrays&) = delete;
  ~Arrays() override { shared.add(reaches_); }

  void access(const observe::Access& access) override {
    const uint64_t base = access.inScratch ? 0 : shared.launch.codeBase;
    if (!access.inScratch && access.runs.front().address - base >= imageSize_) return;
    Reach& reach = reaches_[{access.inScratch ? Space::Local : Space::Device, access.pc, access.offset}];
    for (const observe::Run& run : access.runs) {
      for (const unsigned lane : {unsigned{run.firstLane}, run.firstLane + run.lanes - 1U}) {
        const uint64_t address = run.addressOf(lane) - base;
        if (access.inScratch || address < imageSize_)
          extend(reach, {access.pc, address, run.bytesPerLane(), access.verb, {}}, access.wave, lane);
      }
    }
  }

  bool maySumUpReads(uint64_t address) override {
    constexpr uint64_t kPage = observe::ReadPage::kSize;
    return address + kPage - shared.launch.codeBase >= imageSize_ + 2 * kPage;
  }
  bool mayJoinWrites(uint64_t address) override { return maySumUpReads(address); }
  [[nodiscard]] Events needsInRepeats() const override { return shared.eventsToCount(); }

  void ldsAccess(const observe::LdsAccess& access) override {
    if (std::exchange(isFirstLdsAccess_, false)) seen_->clear();
    if (!seen_->insert(access.pattern)) return;
    const LdsExtent extent = extentOf(access, group->waveSize);
    for (const int32_t extreme : {extent.lowest, extent.highest}) {
      uint64_t lanes = access.mask;
      while (access.addresses[std::countr_zero(lanes)] != static_cast<uint32_t>(extreme)) lanes &= lanes - 1;
      for (size_t index = 0; index < access.parts.size(); ++index) {
        const observe::LdsPart part = access.parts[index];
        const uint32_t offset = extreme + part.offset;
        // The check of LDS as a whole reports the rest.
        if (offset >= shared.launch.ldsSize) continue;
        extend(reaches_[{Space::Shared, access.pcs[index], part.second}],
               {access.pcs[index], offset, part.bytes, access.verb, {}}, access.wave, std::countr_zero(lanes));
      }
    }
  }

 private:
  void extend(Reach& reach, ArrayTouch touch, unsigned wave, unsigned lane) const {
    if (reach.lowest.bytes != 0 && touch.address >= reach.lowest.address && touch.address <= reach.highest.address)
      return;
    touch.item = group->itemOf(wave, lane);
    reach.add(touch);
  }

  const uint64_t imageSize_ = shared.launch.kernel->object().imageSize();
  Reaches reaches_;
  Recycled<SeenPatterns> seen_;
  bool isFirstLdsAccess_ = true;
};

class ArraysCheck final : public KernelCheck<Arrays, LaunchArrays> {
  using KernelCheck::KernelCheck;

  [[nodiscard]] Events eventsFor(const binary::CodeObject& object, const binary::Kernel& kernel) const override {
    const Events events = KernelCheck::eventsFor(object, kernel);
    const bool knowsVariables = !events.empty() && object.elf().findSection(".debug_info") != nullptr;
    return knowsVariables ? events | Event::LdsAccess | Event::ScratchAccess : events;
  }
};

const Registration<ArraysCheck> kArraysCheck(
    {.name = "arrays",
     .finds = "overruns from one __shared__, local or __device__ array into the next",
     .kinds = {"out-of-bounds"}});

}  // namespace
}  // namespace gfxrun::check
