// Accesses to LDS. Loads need no test, since all that lies around a group's share holds zeros (see abi::kLdsMargin).
// Stores must keep it so.

#include <algorithm>
#include <bit>

#include "translator/codegen/cpu/access.h"

namespace gfxrun::translator {
namespace {

using abi::WaveContext;
using ir::Op;
using llvm::Value;

/// An instruction's offset and a lane's distance from its leader add up to less than this. So an address farther from
/// zero reaches no LDS, and a nearer one stays within the margins.
constexpr int32_t kReach = 256 << 10;
/// Where a load goes in place of a farther address.
constexpr int32_t kZeros = 352 << 10;
/// Where idle lanes store. No load reaches down to it.
constexpr int32_t kDump = -(448 << 10);
static_assert(abi::kLdsCapacity <= kReach && kZeros + kReach <= abi::kLdsCapacity + abi::kLdsMargin);

}  // namespace

Value* Access::lds() { return e_.field(b_.getPtrTy(), offsetof(WaveContext, lds)); }

Value* Access::idlePlace() { return b_.offset(lds(), isLoad() ? kZeros : kDump); }

/// The pointer that a scalar address and the access's offset stand for.
Value* Access::locateInLds(Value* address, uint64_t maybeSetBits) {
  if (maybeSetBits >= kReach) {
    Value* near = b_.CreateICmpULT(plus(address, kReach), b_.getInt32(2 * kReach));
    address = b_.CreateSelect(near, address, constantLike(address, kZeros));
  }
  return b_.offset(b_.CreatePtrAdd(lds(), b_.CreateSExt(address, b_.getInt64Ty())), access_.offset);
}

/// Whether `bytes` bytes from `offset` on lie in the group's LDS. `offset` is a scalar or a vector.
Value* Access::fitsInLds(Value* offset, int64_t bytes) {
  Value* size = e_.field(b_.getInt32Ty(), offsetof(WaveContext, ldsSize));
  Value* end = bytes <= function_.traits.leastLdsSize
                   ? plus(size, 1 - bytes)
                   : b_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, size, constantLike(size, bytes - 1));
  return b_.CreateICmpULT(offset, spreadLike(offset, end));
}

/// Likewise, for an extent around a scalar address. Most are known to lie in the kernel's own arrays.
Value* Access::liesInLds(Value* address, uint64_t maybeSetBits, ShapedAccess::Extent extent) {
  const int64_t highest = static_cast<uint32_t>(maybeSetBits) + int64_t{access_.offset};
  if (access_.offset + extent.first >= 0 && highest + extent.end <= function_.traits.leastLdsSize) return b_.getTrue();
  return fitsInLds(plus(address, access_.offset + extent.first), extent.end - extent.first);
}

/// A shape may stick out of LDS with inactive lanes only, as after `if (16 * threadIdx.x < size)`.
Value* Access::orActiveLanesInLds(Value* inside) {
  return e_.either(
      inside, [&] { return Values{b_.getTrue()}; },
      [&] {
        return Values{inEveryLaneOf(maskBits(), fitsInLds(plus(addresses(), access_.offset), access_.bytes))};
      })[0];
}

bool Access::canLoadWordByWord() const {
  if (access_.space != ir::Space::Lds || inst_.shape == ir::kNoShape || !function_[operand(ir::kAddress)].perLane ||
      function_.constantOf(operand(ir::kData)) != 1)
    return false;
  const ShapedAccess shaped(b_, shape(), access_, possibleLanes());
  return !shaped.loadsByRows() && shaped.isWorthLoading(e_.deservesInlining(inst_));
}

Value* Access::loadWord(unsigned word) {
  ShapedAccess shaped(b_, shape(), access_, possibleLanes());
  Value* safe = b_.getTrue();
  return shaped.loadWord(locateClasses(shaped, safe), word);
}

ShapedAccess::Extent Access::placeInLds() const {
  constexpr ShapedAccess::Extent kAnywhere{INT64_MIN, INT64_MAX};
  if (access_.space != ir::Space::Lds && access_.space != ir::Space::Flat) return {};
  if (access_.space == ir::Space::Flat || inst_.shape == ir::kNoShape ||
      function_.constantOf(operand(ir::kData + function_.dataWords(value_))) != 1)
    return kAnywhere;
  ShapedAccess::Extent place;
  for (unsigned lane = 0; lane < b_.waveSize; ++lane) {
    const uint64_t highest = function_[leaderAddress(shape().leader[lane])].maybeSetBits;
    if (highest >= kReach) return kAnywhere;
    const int64_t lowest = access_.offset + shape().distance[lane];
    place = {std::min(place.first, lowest),
             std::max(place.end, lowest + static_cast<int64_t>(highest) + access_.bytes)};
  }
  return place;
}

Values Access::ldsByLane() {
  // Counted from here, a lane that has only its last byte in LDS is not negative.
  const int64_t slack = access_.bytes - 1;
  Value* lastBytes = plus(addresses(), access_.offset + slack);
  Value* pointers = b_.CreatePtrAdd(b_.offset(lds(), -slack), lastBytes);
  if (isLoad()) {
    Value* near = b_.CreateICmpULT(lastBytes, constantLike(lastBytes, abi::kLdsCapacity + slack));
    return gatherOrScatter(pointers, b_.CreateAnd(mask(), near), 4);
  }
  // Lanes wholly outside drop out, and one that straddles an end is left to the engine.
  Value* inside = fitsInLds(plus(lastBytes, -slack), access_.bytes);
  const bool aligned = std::has_single_bit(access_.bytes) &&
                       ((function_[operand(ir::kAddress)].maybeSetBits | access_.offset) & slack) == 0;
  Value* safe = b_.getTrue();
  if (!aligned) {
    Value* size = e_.field(b_.getInt32Ty(), offsetof(WaveContext, ldsSize));
    safe = inEveryLaneOf(maskBits(), b_.CreateOr(inside, b_.CreateICmpUGE(lastBytes, b_.splat(plus(size, slack)))));
  }
  return guarded(safe, [&] { return gatherOrScatter(pointers, b_.CreateAnd(mask(), inside), 4); });
}

/// A histogram's atomic addition. No other thread sees LDS, so a whole wave's is one plain addition for each lane.
Values Access::addInLds() {
  Value* offsets = plus(addresses(), access_.offset);
  const auto eachLane = [&] {
    Value* places = e_.buffer(0, wordStride());
    b_.CreateAlignedStore(offsets, places, llvm::Align(64));
    const bool isUniform = !function_[operand(ir::kData)].perLane;
    Value* words = isUniform && !e_.isUsed(value_) ? nullptr : dataInMemory();
    for (unsigned lane = 0; lane < b_.waveSize; ++lane) {
      // Volatile keeps LLVM from taking the lanes out of registers, which is slower.
      const auto inLane = [&](Value* memory) {
        return b_.CreateLoad(b_.getInt32Ty(), b_.offset(memory, 4 * lane), true);
      };
      Value* place = b_.CreatePtrAdd(lds(), b_.CreateZExt(inLane(places), b_.getInt64Ty()));
      Value* amount = isUniform ? e_.get(operand(ir::kData)) : inLane(words);
      Value* old = b_.loadUnaligned(b_.getInt32Ty(), place);
      b_.CreateAlignedStore(b_.CreateAdd(old, amount), place, llvm::Align(1));
      if (e_.isUsed(value_)) b_.CreateStore(old, b_.offset(words, 4 * lane));
    }
    llvm::Type* type = b_.vectorOf(b_.waveSize, 32);
    if (!e_.isUsed(value_)) return Values{llvm::PoisonValue::get(type)};
    return Values{b_.CreateAlignedLoad(type, words, llvm::Align(64))};
  };
  return e_.either(both(maskIsFull(), b_.CreateIsNull(b_.CreateNot(b_.ballot(fitsInLds(offsets, 4))))), eachLane,
                   [this] { return throughEngine(false); });
}

/// Whether an address is made by choosing or masking, as an index into a ring is.
bool Access::mayWrap(ir::Value address, unsigned depth) const {
  const ir::Inst& inst = function_[address];
  if (!inst.perLane || !ir::isEvaluable(inst.op)) return false;
  if ((inst.op == Op::Select || inst.op == Op::And || inst.op == Op::MinU) && inst.imm != ir::kByExec) return true;
  return depth > 0 &&
         std::ranges::any_of(function_.operands(address), [&](ir::Value source) { return mayWrap(source, depth - 1); });
}

/// An index that wraps around, or passes through memory, hides that the lanes mostly touch one word after another.
Values Access::tryingRows() {
  constexpr unsigned kDeepestWrap = 3;
  ir::Shape shape;
  for (unsigned lane = 0; lane < b_.waveSize; ++lane) shape.distance[lane] = 4 * lane;
  ShapedAccess row(b_, shape, access_, possibleLanes());
  if (row.extents().empty()) return withoutShape();
  const auto rowAt = [&](Value* start) { return ShapedAccess::Pointers{{0, locateInLds(start, ~uint64_t{0})}}; };
  const auto mayTouch = [&](Value* start) {
    return isLoad() ? b_.getTrue() : liesInLds(start, ~uint64_t{0}, row.extents().at(0));
  };
  Value* starts = b_.CreateSub(addresses(), b_.constantVector(b_.waveSize, 32, [](unsigned lane) { return 4 * lane; }));
  const auto lanesOf = [&](Value* start) { return b_.CreateICmpEQ(starts, b_.splat(start)); };
  Value* first = b_.CreateExtractElement(starts, uint64_t{0});
  const auto oneRow = [&] {
    return isLoad() ? row.load(rowAt(first)) : storeByShape(row, rowAt(first), hasRunTimeMask());
  };
  const auto twoRows = [&](Value* last) {
    if (isLoad()) return Values{b_.CreateSelect(lanesOf(first), row.load(rowAt(first))[0], row.load(rowAt(last))[0])};
    // Where the rows overlap, the one that starts lower has the later lanes.
    for (const auto pick : {llvm::Intrinsic::smax, llvm::Intrinsic::smin}) {
      Value* start = b_.CreateBinaryIntrinsic(pick, first, last);
      Value* active = b_.CreateAnd(mask(), lanesOf(start));
      row.store(rowAt(start), data(), b_.usesPackets() ? b_.CreateSExt(active, starts->getType()) : active);
    }
    return Values();
  };
  return e_.either(both(inEveryLaneOf(maskBits(), lanesOf(first)), mayTouch(first)), oneRow, [&] {
    if (!mayWrap(operand(ir::kAddress), kDeepestWrap)) return withoutShape();
    Value* last = b_.CreateExtractElement(starts, b_.waveSize - 1);
    Value* inTwoRows = inEveryLaneOf(maskBits(), b_.CreateOr(lanesOf(first), lanesOf(last)));
    return e_.either(
        both(inTwoRows, both(mayTouch(first), mayTouch(last))), [&] { return twoRows(last); },
        [this] { return withoutShape(); });
  });
}

}  // namespace gfxrun::translator
