// Accesses whose lanes have addresses that are known only at run time.

#include <algorithm>

#include "translator/codegen/cpu/access.h"
#include "translator/codegen/cpu/scattered_access.h"

namespace gfxrun::translator {

using ir::Space;
using llvm::Value;

Value* Access::inEveryLaneOf(Value* bits, Value* holds) {
  return b_.CreateIsNull(b_.CreateAnd(bits, b_.CreateNot(b_.ballot(holds))));
}

/// Whether every lane of the mask `bits` may touch `size` bytes.
Value* Access::allInRange(Value* bits, Value* address, int64_t size) {
  if (b_.hasAvx512()) return inEveryLaneOf(bits, inRange(address, size));
  // A lane's number is negative if its address is, or lies on either side of the range.
  const auto [first, last] = rangeFor(size);
  Value* outside =
      b_.CreateOr({address, b_.CreateSub(address, b_.splat(first)), b_.CreateSub(b_.splat(last), address)});
  return b_.CreateIsNotNeg(b_.CreateOrReduce(b_.CreateSelect(b_.toMask(bits), outside, constantLike(outside, 0))));
}

Values Access::gatherOrScatter(Value* pointers, Value* active, int64_t stride) {
  const bool looksAhead = access_.space < Space::Lds && access_.bytes > 8;
  Value* step =
      looksAhead ? e_.lookahead().stepInLoop(value_, b_.CreateExtractElement(pointers, uint64_t{0})) : nullptr;
  return emitScattered(
      b_, {pointers, active, idlePlace(), access_.bytes, stride, data(), e_.buffer(0, 8 * b_.waveSize), step});
}

bool Access::canScatter() const { return isLoad() || access_.bytes >= 4 || !b_.hasAvx512(); }

Values Access::withoutShape() { return canScatter() && e_.deservesInlining(inst_) ? byLane() : throughEngine(false); }

/// Most addresses that cannot be proved regular still are, as after a bounds test or a division by an argument. Testing
/// for the likeliest shape costs a tenth of a gather.
Values Access::tryingLikelyShape() {
  if (!e_.deservesInlining(inst_)) return withoutShape();
  ir::Shape row;
  for (unsigned lane = 0; lane < b_.waveSize; ++lane) row.distance[lane] = int64_t{lane} * access_.bytes;
  const ir::Shape likely = e_.likelyShapeOf(value_).value_or(row);
  ShapedAccess shaped(b_, likely, access_, possibleLanes());
  const bool masked = !isLoad() && hasRunTimeMask();
  if (shaped.extents().empty() || !(isLoad() ? shaped.isWorthLoading(true) : shaped.storesBetterThanScatter(masked)))
    return withoutShape();

  std::optional<Indexed> indexed = asIndexed();
  if (indexed &&
      std::ranges::any_of(likely.distance, [&](int64_t bytes) { return bytes % (1 << indexed->shift) != 0; }))
    indexed.reset();
  const unsigned shift = indexed ? indexed->shift : 0;
  Value* all = indexed ? indexed->index : addresses();
  Value* starts = b_.CreateSub(all, b_.constantVector(b_.waveSize, all->getType()->getScalarSizeInBits(),
                                                      [&](unsigned lane) { return likely.distance[lane] >> shift; }));
  Value* expected = nullptr;
  Value* safe = b_.getTrue();
  ShapedAccess::Pointers pointers;
  for (const auto& [leader, extent] : shaped.extents()) {
    Value* start = b_.CreateExtractElement(starts, leader);
    Value* members =
        b_.constantVector(b_.waveSize, 1, [&, first = leader](unsigned lane) { return likely.leader[lane] == first; });
    expected = expected == nullptr ? b_.splat(start) : b_.CreateSelect(members, b_.splat(start), expected);
    if (indexed) {
      // No index of the class may wrap around.
      Value* lowest = plus(b_.CreateSExt(start, b_.getInt64Ty()), (extent.first >> shift) - INT32_MIN);
      safe = both(safe, b_.CreateICmpULE(lowest, b_.getInt64(UINT32_MAX - ((extent.end - 1 - extent.first) >> shift))));
      start = addressAt(*indexed, start);
    }
    pointers[leader] = locateAt(start, ~uint64_t{0}, extent, safe);
  }
  const auto whole = [&] {
    lookAhead(shaped, pointers);
    return isLoad() ? shaped.load(pointers) : storeByShape(shaped, pointers, masked);
  };
  return either(both(inEveryLaneOf(maskBits(), b_.CreateICmpEQ(starts, expected)), safe), whole,
                [this] { return withoutShape(); });
}

Values Access::byLane() {
  if (access_.space == Space::Lds) return ldsByLane();
  if (const auto indexed = asIndexed()) return byIndex(*indexed);
  const int64_t size = 4 * access_.words();
  Value* address = addresses();
  Value* active = maskBits();
  Value* safe = b_.getTrue();
  if (access_.space == Space::Buffer) {
    // Lanes wholly past the limit drop out, and one that straddles it is left to the engine.
    const auto below = [&](int64_t bytes) {
      return b_.CreateICmpULT(address,
                              b_.splat(b_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, e_.get(operand(ir::kLimit)),
                                                                b_.getInt32(access_.offset + bytes - 1))));
    };
    Value* fits = below(access_.bytes);
    if (access_.bytes > 4) safe = inEveryLaneOf(active, b_.CreateICmpEQ(fits, below(4)));
    active = b_.CreateAnd(active, b_.ballot(fits));
    address = b_.CreateAdd(b_.splat(e_.get(operand(ir::kBase))), b_.CreateZExt(address, b_.vectorOf(b_.waveSize, 64)));
  }
  address = plus(address, access_.offset);
  return guarded(both(safe, allInRange(active, address, size)), [&] {
    return gatherOrScatter(b_.CreateIntToPtr(address, llvm::FixedVectorType::get(b_.getPtrTy(), b_.waveSize)),
                           access_.space == Space::Buffer ? b_.toMask(active) : mask(), 4);
  });
}

}  // namespace gfxrun::translator
