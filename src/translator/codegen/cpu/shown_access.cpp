// What compiled code shows to observers: watches, and global accesses before it makes them. An access's shape says
// which lanes lie end to end, so the engine need not find that out from a vector of addresses.

#include <llvm/IR/Module.h>

#include <bit>

#include "observe/watch.h"
#include "translator/codegen/cpu/access.h"
#include "translator/codegen/cpu/summed_read.h"

namespace gfxrun::translator {
namespace {

using abi::WaveContext;
using llvm::Value;
using observe::Run;
using observe::WatchKind;

/// Of `bytes` bytes in each lane, from `offset` on. Each address is a distance from the first lane's leader.
void addRuns(const ir::Shape& shape, unsigned lanes, uint8_t bytes, unsigned offset, std::vector<Run>& runs) {
  for (unsigned lane = 0; lane < lanes; ++lane) {
    const uint64_t distance = shape.distance[lane] + offset;
    if (lane == 0 || shape.leader[lane] != shape.leader[lane - 1] || !runs.back().extendTo(distance))
      runs.push_back({distance, bytes, static_cast<uint8_t>(lane), 1, 0, static_cast<uint8_t>(offset / 4)});
  }
}

/// Runs of one class that touch or overlap.
struct Piece {
  unsigned leader;
  Run run;
  int64_t withRepeats;  ///< Its bytes, counting those that several runs hold as often.
};

std::vector<Piece> joinRuns(const std::vector<Run>& runs, const ir::Shape& shape) {
  std::vector<Piece> pieces;
  for (const Run& run : runs) {
    const unsigned leader = shape.leader[run.firstLane];
    Piece* last = pieces.empty() ? nullptr : &pieces.back();
    if (last == nullptr || last->leader != leader || run.address - last->run.address > last->run.bytes) {
      pieces.push_back({leader, run, run.bytes});
      continue;
    }
    last->run.bytes = std::max<uint64_t>(last->run.bytes, run.end() - last->run.address);
    last->withRepeats += run.bytes;
  }
  return pieces;
}

}  // namespace

bool Access::isShown() const {
  return access_.space < ir::Space::Lds && e_.request.events.has(observe::Event::GlobalAccess);
}

std::vector<Run> Access::knownRuns() const {
  if (!inst_.perLane) return {{0, access_.bytes, 0, 1, 0}};
  if (inst_.shape == ir::kNoShape || e_.mustNotTear(inst_)) return {};
  std::vector<Run> runs;
  addRuns(shape(), b_.waveSize, access_.bytes, 0, runs);
  // The lanes of a stencil's wide load overlap, but each of its words is a row.
  if (runs.size() > abi::kMostShownRuns && isLoad() && access_.bytes > 4) {
    runs.clear();
    for (unsigned word = 0; word < access_.words(); ++word) addRuns(shape(), b_.waveSize, 4, 4 * word, runs);
  }
  return runs.size() <= abi::kMostShownRuns ? runs : std::vector<Run>{};
}

void Access::show(const ShapedAccess::Pointers& pointers) {
  if (!isShown()) return;
  const std::vector<Run> runs = knownRuns();
  const std::vector<Piece> pieces = joinRuns(runs, inst_.perLane ? shape() : ir::Shape{});
  constexpr size_t kMostPieces = 4;
  if (!isPlainReadInHotCode() || pieces.size() > kMostPieces ||
      !std::ranges::all_of(pieces, [&](const Piece& piece) { return pointers.contains(piece.leader); }))
    return showRuns(pointers, runs);

  SummedRead read(e_, range_, inst_.pc);
  for (const auto& [leader, run, withRepeats] : pieces)
    read.include(b_.offset(pointers.at(leader), static_cast<int64_t>(run.address)), run.bytes, withRepeats);
  e_.either(
      both(read.isAllowed(), inst_.perLane ? maskIsFull() : b_.CreateIsNotNull(maskBits())),
      [&] {
        read.add();
        return Values();
      },
      [&] {
        showRuns(pointers, runs);
        return Values();
      });
}

void Access::showRuns(const ShapedAccess::Pointers& pointers, std::vector<Run> runs) {
  runs.push_back({});
  llvm::Value* memory = e_.buffer(0, runs.size() * sizeof(Run));
  for (size_t index = 0; index < runs.size(); ++index) {
    const Run& run = runs[index];
    llvm::Value* place = b_.offset(memory, index * sizeof(Run));
    const auto leader = pointers.find(inst_.perLane ? shape().leader[run.firstLane] : 0);
    // A class has no pointer if none of its lanes is ever active.
    if (leader != pointers.end()) b_.CreateStore(b_.offset(leader->second, static_cast<int64_t>(run.address)), place);
    b_.CreateStore(b_.getInt64(std::bit_cast<std::array<uint64_t, 2>>(run)[1]), b_.offset(place, sizeof run.address));
  }
  e_.callEngine(offsetof(abi::WaveContext, show),
                {e_.context(), b_.getInt64(inst_.imm), encodedSite(), b_.CreateZExt(maskBits(), b_.getInt64Ty()),
                 memory, dataInMemory()},
                false);
}

bool Access::isPlainReadInHotCode() const {
  constexpr size_t kMostInsts = 4000;  // The short ways take long code.
  return isLoad() && !access_.isCoherent() && !inst_.polls &&
         (e_.isInLoop(inst_) || function_.insts.size() <= kMostInsts);
}

bool Access::isSummedByLane() const {
  return isShown() && isPlainReadInHotCode() && inst_.perLane && access_.space <= ir::Space::Flat &&
         knownRuns().empty();
}

Values Access::summedByLane() {
  Value* memory = e_.buffer(0, 8 * b_.waveSize);
  b_.CreateAlignedStore(addresses(), memory, llvm::Align(64));
  Value* isSummed = e_.callEngine(
      offsetof(WaveContext, sumUp),
      {e_.context(), b_.getInt64(inst_.imm), encodedSite(), b_.CreateZExt(maskBits(), b_.getInt64Ty()), memory}, false);
  return guarded(b_.CreateIsNotNull(isSummed), [this] { return byLane(); });
}

Values Access::watch() {
  const auto what = observe::Watch::of(access_);
  if (what.kind == WatchKind::Lanes) return countLanes();
  if (what.hasAddress()) return countTraffic();
  if (what.kind == WatchKind::Passed) {
    Value* count = b_.offset(e_.context(), offsetof(WaveContext, barriersPassed));
    b_.CreateStore(plus(b_.CreateLoad(b_.getInt64Ty(), count), 1), count);
    return {};
  }
  if (!e_.isRareWatch(inst_)) return observe::letsLdsWait(e_.request.events) ? logLds() : throughEngine(false);
  if (what.kind < WatchKind::Poll)
    return guarded(b_.CreateIsNull(e_.field(b_.getInt8Ty(), offsetof(WaveContext, showsLds))), [] { return Values(); });
  // The others seldom have an active lane.
  Value* matters = what.needsTaint()
                       ? b_.CreateLoad(b_.getInt8Ty(), e_.field(b_.getPtrTy(), offsetof(WaveContext, hasTaint)))
                       : maskBits();
  if (what.kind == WatchKind::TaintLoad) return watchTaintLoad(matters);
  Value* zeros = llvm::Constant::getNullValue(b_.vectorOf(b_.waveSize, 32));
  return e_.either(
      b_.CreateIsNull(matters), [&] { return what.answers() ? Values{zeros} : Values(); },
      [&] {
        if (what.kind == WatchKind::Special && what.count != 0) return watchSpecial();
        return what.answers() ? Values{throughEngine(true).front()} : throughEngine(true);
      });
}

Values Access::logLds() {
  using Entry = abi::LdsLog::Entry;
  const WatchKind kind = observe::Watch::of(access_).kind;
  Value* log = e_.field(b_.getPtrTy(), offsetof(WaveContext, ldsLog));
  Value* entry = b_.CreateLoad(b_.getPtrTy(), b_.offset(log, offsetof(abi::LdsLog, next)));
  Value* limit = b_.CreateLoad(b_.getPtrTy(), b_.offset(log, offsetof(abi::LdsLog, limit)));
  return guarded(b_.CreateICmpULT(entry, limit), [&] {
    const unsigned count = kind == WatchKind::Arrives ? 0 : kind == WatchKind::LdsWrite ? access_.words() : 1;
    Value* tables = llvm::Constant::getNullValue(b_.getPtrTy());
    if (count == 1) {
      std::vector<uint32_t> lanes;
      for (unsigned index = b_.waveSize; index < access_.words() * b_.waveSize; ++index)
        lanes.push_back(function_.constantInLane(operand(ir::kData + index / b_.waveSize), index % b_.waveSize));
      llvm::Constant* values = llvm::ConstantDataArray::get(b_.getContext(), lanes);
      tables = new llvm::GlobalVariable(*b_.GetInsertBlock()->getModule(), values->getType(), true,
                                        llvm::GlobalValue::PrivateLinkage, values);
    }
    const size_t size = sizeof(Entry) + count * wordStride();
    const auto set = [&](size_t field, Value* value) { b_.CreateStore(value, b_.offset(entry, field)); };
    set(offsetof(Entry, mask), b_.CreateZExt(maskBits(), b_.getInt64Ty()));
    set(offsetof(Entry, tables), tables);
    set(offsetof(Entry, what), b_.getInt32(access_.offset));
    set(offsetof(Entry, pc), b_.getInt32(inst_.pc));
    set(offsetof(Entry, size), b_.getInt32(size));
    set(offsetof(Entry, wave), b_.CreateLoad(b_.getInt32Ty(), b_.offset(e_.items(), offsetof(abi::WaveItems, index))));
    for (unsigned word = 0; word < count; ++word) {
      b_.CreateAlignedStore(e_.lanes(operand(ir::kData + word)), b_.offset(entry, sizeof(Entry) + word * wordStride()),
                            llvm::Align(64));
    }
    b_.CreateStore(b_.offset(entry, size), b_.offset(log, offsetof(abi::LdsLog, next)));
    return Values();
  });
}

/// The answer's lanes are only read one by one, so the usual way keeps them as scalars.
Values Access::watchTaintLoad(Value* hasTaint) {
  const unsigned count = (observe::Watch::of(access_).count + 3) / 4 * 2;
  const Values halves = e_.either(
      b_.CreateIsNull(hasTaint), [&] { return Values(count, b_.getInt32(0)); },
      [&] {
        Value* answer = throughEngine(true).front();
        Values lanes;
        for (unsigned lane = 0; lane < count; ++lane) lanes.push_back(b_.CreateExtractElement(answer, lane));
        return lanes;
      });
  Value* answer = llvm::Constant::getNullValue(b_.vectorOf(b_.waveSize, 32));
  for (unsigned lane = 0; lane < count; ++lane) answer = b_.CreateInsertElement(answer, halves[lane], lane);
  return {answer};
}

/// Most infinities and NaNs only come from an operand, and those need no call.
Values Access::watchSpecial() {
  const auto what = observe::Watch::of(access_);
  const Values words = data();
  Value* highest = words[4];
  for (unsigned index = 1; index < what.count; ++index)
    highest = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umax, highest, words[4 + 3 * index]);
  Value* top = b_.CreateAnd(words[what.detail == 64 ? 1 : 0], INT32_MAX);
  Value* isNan = b_.CreateICmpUGT(top, constantLike(top, what.detail == 64 ? 0x7ff00000 : 0x7f800000));
  Value* least = b_.CreateSelect(isNan, constantLike(top, observe::kLoadedNanOrigin), constantLike(top, 1));
  Value* inherits = b_.CreateAnd(b_.CreateICmpUGE(highest, least), mask());
  Value* inherited = b_.CreateSelect(inherits, highest, constantLike(top, 0));
  Value* others = b_.CreateAnd(maskBits(), b_.CreateNot(b_.ballot(inherits)));
  return e_.either(
      b_.CreateIsNull(others), [&] { return Values{inherited}; },
      [&] {
        Value* memory = dataInMemory();
        e_.callEngine(offsetof(WaveContext, access),
                      {e_.context(), b_.getInt64(inst_.imm), encodedSite(), b_.CreateZExt(others, b_.getInt64Ty()),
                       memory, memory},
                      true);
        return Values{b_.CreateOr(inherited, b_.CreateAlignedLoad(inherited->getType(), memory, llvm::Align(64)))};
      });
}

}  // namespace gfxrun::translator
