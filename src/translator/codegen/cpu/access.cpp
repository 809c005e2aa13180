#include "translator/codegen/cpu/access.h"

#include <algorithm>

namespace gfxrun::translator {

using abi::WaveContext;
using ir::Op;
using ir::Space;
using llvm::Value;

Access::Access(Emitter& emitter, ir::Value value)
    : e_(emitter),
      b_(emitter.b),
      function_(emitter.function),
      value_(value),
      inst_(function_[value]),
      access_(function_.access(value)) {}

Values Access::emit() {
  if (access_.space == Space::Registers) return passedRegister();
  if (access_.space == Space::Watch) return watch();
  range_ = e_.nextRange();
  if (isSummedByLane()) return summedByLane();
  if (inst_.op == Op::Atomic && access_.space == Space::Lds && access_.atomic == ir::AtomicOp::Add &&
      access_.bytes == 4 && e_.isInLoop(inst_) && inst_.perLane && function_[operand(ir::kAddress)].perLane)
    return addInLds();
  if (inst_.op == Op::Atomic || inst_.polls || (isShown() && knownRuns().empty()) ||
      (access_.space == Space::Scratch && e_.request.events.has(observe::Event::ScratchAccess)))
    return throughEngine(false);
  if (access_.space == Space::Scratch) return scratch();
  if (!inst_.perLane) return uniformLoad();
  if (isShown()) {
    ShapedAccess shaped(b_, shape(), access_, possibleLanes());
    const bool masked = !isLoad() && hasRunTimeMask();
    return isLoad() || shaped.storesBetterThanScatter(masked) ? byShape(shaped, masked) : throughEngine(false);
  }
  if (!isLoad() && !function_[operand(ir::kAddress)].perLane) return uniformStore();
  if (e_.mustNotTear(inst_)) return untorn();
  if (inst_.shape != ir::kNoShape) {
    ShapedAccess shaped(b_, shape(), access_, possibleLanes());
    const bool masked = hasRunTimeMask();
    if (isLoad() && shaped.isWorthLoading(e_.deservesInlining(inst_))) return byShape(shaped, false);
    if (!isLoad() && masked && shaped.isWorthSparingMasks()) return storeSparingMasks(shaped);
    if (!isLoad() && shaped.storesBetterThanScatter(masked)) return byShape(shaped, masked);
  }
  if (inst_.shape != ir::kNoShape) return withoutShape();
  if (const auto table = asSmallTable()) return fromSmallTable(*table);
  if (access_.space != Space::Lds) return tryingLikelyShape();
  if (!e_.isInLoop(inst_)) return withoutShape();
  const std::optional<ir::Shape> likely = e_.likelyShapeOf(value_);
  const bool mayBeRows =
      access_.bytes == 4 && (!likely || ShapedAccess(b_, *likely, access_, possibleLanes()).isOneRow());
  return mayBeRows ? tryingRows() : likely ? tryingLikelyShape() : withoutShape();
}

uint64_t Access::possibleLanes() const {
  uint64_t lanes = 0;
  for (unsigned lane = 0; lane < b_.waveSize; ++lane)
    lanes |= (hasRunTimeMask() ? 1 : function_.constantInLane(operand(ir::kMask), lane)) << lane;
  return lanes;
}

ir::Value Access::leaderAddress(unsigned leader) const {
  unsigned position = ir::kData + function_.dataWords(value_) + 1;
  for (unsigned lane = 0; lane < leader; ++lane) position += shape().leader[lane] == lane ? 1 : 0;
  return operand(position);
}

Values Access::data() {
  Values words;
  for (unsigned word = 0; word < function_.dataWords(value_); ++word)
    words.push_back(b_.takenHere(e_.lanes(operand(ir::kData + word))));
  return words;
}

/// One for each lane.
Value* Access::addresses() {
  const ir::Inst& address = function_[operand(ir::kAddress)];
  // The usual path may need only the index, so the addresses are made here.
  if (const auto indexed = inst_.shape == ir::kNoShape ? asIndexed() : std::nullopt)
    return addressAt(*indexed, indexed->index);
  if (inst_.shape == ir::kNoShape || address.op != Op::Undef) return e_.lanes(operand(ir::kAddress));
  Value* leaders = b_.splat(e_.get(leaderAddress(0)));
  for (unsigned leader = 1; leader < b_.waveSize; ++leader) {
    if (shape().leader[leader] != leader) continue;
    Value* members = b_.constantVector(b_.waveSize, 1, [&](unsigned lane) { return shape().leader[lane] == leader; });
    leaders = b_.CreateSelect(members, b_.splat(e_.get(leaderAddress(leader))), leaders);
  }
  return b_.CreateAdd(leaders, b_.constantVector(b_.waveSize, ir::bitWidth(address.type),
                                                 [&](unsigned lane) { return shape().distance[lane]; }));
}

Value* Access::encodedSite() {
  return b_.getInt64(abi::AccessSite{inst_.pc, range_, inst_.polls, inst_.op, inst_.perLane}.encode());
}

Value* Access::dataInMemory() {
  Value* memory = e_.buffer(1, wordStride() * std::max(access_.words(), function_.dataWords(value_)));
  const Values words = data();
  for (size_t word = 0; word < words.size(); ++word)
    b_.CreateAlignedStore(words[word], b_.offset(memory, word * wordStride()), llvm::Align(64));
  return memory;
}

Values Access::throughEngine(bool rare) {
  Value* addressMemory = e_.buffer(0, 8 * b_.waveSize);
  b_.CreateAlignedStore(inst_.perLane ? addresses() : e_.get(operand(ir::kAddress)), addressMemory, llvm::Align(64));
  Value* dataMemory = dataInMemory();
  if (access_.space == Space::Buffer) {
    b_.CreateStore(e_.get(operand(ir::kBase)), b_.offset(e_.context(), offsetof(WaveContext, bufferBase)));
    b_.CreateStore(e_.get(operand(ir::kLimit)), b_.offset(e_.context(), offsetof(WaveContext, bufferLimit)));
  }
  e_.callEngine(offsetof(WaveContext, access),
                {e_.context(), b_.getInt64(inst_.imm), encodedSite(), b_.CreateZExt(maskBits(), b_.getInt64Ty()),
                 addressMemory, dataMemory},
                rare);
  Values results;
  llvm::Type* type = inst_.perLane ? static_cast<llvm::Type*>(b_.vectorOf(b_.waveSize, 32)) : b_.getInt32Ty();
  for (unsigned word = 0; inst_.op != Op::Store && word < access_.words(); ++word) {
    results.push_back(
        b_.CreateAlignedLoad(type, b_.offset(dataMemory, word * wordStride()), llvm::Align(inst_.perLane ? 64 : 4)));
  }
  return results;
}

/// As Emitter::either(). Doubles and pointers leave both ways whole, which spares taking them apart and back together.
Values Access::either(Value* condition, const std::function<Values()>& usual, const std::function<Values()>& rare) {
  if (!e_.givesPairs(value_)) return e_.either(condition, usual, rare);
  const auto paired = [this](const Values& words) {
    Values pairs;
    for (size_t word = 0; word < words.size(); word += 2) pairs.push_back(b_.pairs(words[word], words[word + 1]));
    return pairs;
  };
  Values words;
  for (Value* pair : e_.either(condition, [&] { return paired(usual()); }, [&] { return paired(rare()); }))
    words.insert(words.end(), {b_.halves(pair, 0), b_.halves(pair, 1)});
  return words;
}

Values Access::guarded(Value* safe, const std::function<Values()>& shortWay) {
  return either(safe, shortWay, [this] { return throughEngine(true); });
}

Values Access::passedRegister() {
  Value* place =
      b_.offset(e_.field(b_.getPtrTy(), offsetof(WaveContext, registers)), int64_t{access_.offset} * 4 * b_.waveSize);
  if (isLoad()) {
    llvm::Type* type = inst_.perLane ? static_cast<llvm::Type*>(b_.vectorOf(b_.waveSize, 32)) : b_.getInt32Ty();
    return {b_.CreateAlignedLoad(type, place, llvm::Align(64))};
  }
  b_.CreateAlignedStore(data().front(), place, llvm::Align(64));
  return {};
}

Value* Access::constantLike(Value* like, int64_t bits) {
  return llvm::ConstantInt::get(like->getType(),
                                bits & (~uint64_t{0} >> (64 - like->getType()->getScalarSizeInBits())));
}

Value* Access::plus(Value* x, int64_t amount) { return amount == 0 ? x : b_.CreateAdd(x, constantLike(x, amount)); }

Value* Access::spreadLike(Value* like, Value* scalar) {
  return like->getType()->isVectorTy() ? b_.splat(scalar) : scalar;
}

Value* Access::both(Value* x, Value* y) { return x == b_.getTrue() ? y : y == b_.getTrue() ? x : b_.CreateAnd(x, y); }

/// The first and the last address at which `size` bytes lie in this access's remembered range.
std::pair<Value*, Value*> Access::rangeFor(int64_t size) {
  Value* range = b_.offset(e_.field(b_.getPtrTy(), offsetof(WaveContext, ranges)), range_ * sizeof(abi::Range));
  Value* first = b_.CreateLoad(b_.getInt64Ty(), range);
  Value* last = plus(b_.CreateLoad(b_.getInt64Ty(), b_.offset(range, offsetof(abi::Range, end))), -size);
  return {first, last};
}

/// `address` is a scalar or a vector.
Value* Access::inRange(Value* address, int64_t size) {
  if (!address->getType()->isVectorTy()) {
    // Both bounds can then stay in memory. The sum cannot wrap if the first, signed test holds.
    const auto [first, end] = rangeFor(0);
    return b_.CreateAnd(b_.CreateICmpSGE(address, first), b_.CreateICmpULE(plus(address, size), end));
  }
  const auto [first, last] = rangeFor(size);
  return b_.CreateAnd(b_.CreateICmpSGE(address, b_.splat(first)), b_.CreateICmpSLE(address, b_.splat(last)));
}

/// The pointer that a scalar address stands for. `safe` gains the test that the extent around it may be touched.
Value* Access::locate(ir::Value scalar, ShapedAccess::Extent extent, Value*& safe) {
  return locateAt(e_.get(scalar), function_[scalar].maybeSetBits, extent, safe);
}

Value* Access::locateAt(Value* address, uint64_t maybeSetBits, ShapedAccess::Extent extent, Value*& safe) {
  if (access_.space != Space::Lds) return locateInMemory(address, extent, safe);
  if (!isLoad()) safe = both(safe, liesInLds(address, maybeSetBits, extent));
  return locateInLds(address, maybeSetBits);
}

Value* Access::locateInMemory(Value* address, ShapedAccess::Extent extent, Value*& safe) {
  const int64_t size = extent.end - extent.first;
  if (access_.space == Space::Buffer) {
    Value* first = b_.CreateZExt(plus(address, extent.first), b_.getInt64Ty());
    safe = both(safe, b_.CreateICmpULE(plus(first, access_.offset + size),
                                       b_.CreateZExt(e_.get(operand(ir::kLimit)), b_.getInt64Ty())));
    address = plus(b_.CreateAdd(e_.get(operand(ir::kBase)), first), -extent.first);
  }
  safe = both(safe, inRange(plus(address, access_.offset + extent.first), size));
  return b_.offset(b_.CreateIntToPtr(address, b_.getPtrTy()), access_.offset);
}

/// An accessible address is harmless to read whether or not any lane is active.
Values Access::uniformLoad() {
  Value* safe = b_.getTrue();
  Value* pointer = locate(operand(ir::kAddress), {0, access_.bytes}, safe);
  return guarded(safe, [&] {
    show({{0, pointer}});
    Values words;
    Value* whole = e_.mustNotTear(inst_)
                       ? b_.CreateAlignedLoad(b_.vectorOf(access_.words(), 32), pointer, llvm::Align(1), true)
                       : nullptr;
    for (unsigned word = 0; word < access_.words(); ++word) {
      Value* loaded = whole != nullptr ? b_.CreateExtractElement(whole, word)
                                       : b_.loadUnaligned(b_.getIntNTy(8 * std::min<unsigned>(access_.bytes, 4)),
                                                          b_.offset(pointer, 4 * word));
      words.push_back(b_.CreateZExt(loaded, b_.getInt32Ty()));
    }
    return words;
  });
}

/// Every lane names the same place, as after `if (threadIdx.x == 0)`. The last active lane's data lands there.
Values Access::uniformStore() {
  Value* active = maskBits();
  const auto store = [&] {
    Value* safe = b_.getTrue();
    Value* pointer = locate(operand(ir::kAddress), {0, access_.bytes}, safe);
    return guarded(safe, [&] {
      Value* lane =
          b_.CreateXor(b_.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, active, b_.getTrue()), b_.waveSize - 1);
      llvm::Type* unit = b_.getIntNTy(8 * std::min<unsigned>(access_.bytes, 4));
      Value* whole = llvm::PoisonValue::get(llvm::FixedVectorType::get(unit, access_.words()));
      for (unsigned word = 0; word < access_.words(); ++word) {
        const ir::Value source = operand(ir::kData + word);
        Value* value = function_[source].perLane ? b_.CreateExtractElement(e_.get(source), lane) : e_.get(source);
        whole = b_.CreateInsertElement(whole, b_.CreateTrunc(value, unit), word);
      }
      // LLVM does not split a volatile store.
      b_.CreateAlignedStore(whole, pointer, llvm::Align(1), e_.mustNotTear(inst_));
      return Values();
    });
  };
  return e_.either(b_.CreateIsNotNull(active), store, [] { return Values(); });
}

/// Broadcasts, masks, gathers and scatters may each move a lane's words apart. Whole registers of a whole row do not,
/// and nor does the engine's routine.
Values Access::untorn() {
  if (inst_.shape == ir::kNoShape) return throughEngine(false);
  ShapedAccess shaped(b_, shape(), access_, ~uint64_t{0} >> (64 - b_.waveSize));
  if (!shaped.isOneRow()) return throughEngine(false);
  Value* safe = isLoad() ? shapeHolds() : both(shapeHolds(), maskIsFull());
  const ShapedAccess::Pointers pointers = locateClasses(shaped, safe);
  return guarded(safe, [&] { return isLoad() ? shaped.loadRowOnce(pointers) : storeByShape(shaped, pointers, false); });
}

ShapedAccess::Pointers Access::locateClasses(const ShapedAccess& shaped, Value*& safe) {
  ShapedAccess::Pointers pointers;
  Value* inside = b_.getTrue();
  for (const auto& [leader, extent] : shaped.extents())
    pointers[leader] = locate(leaderAddress(leader), extent, inside);
  safe = both(safe, access_.space == Space::Lds ? orActiveLanesInLds(inside) : inside);
  return pointers;
}

void Access::lookAhead(const ShapedAccess& shaped, const ShapedAccess::Pointers& pointers) {
  if (access_.space == Space::Lds || pointers.empty()) return;
  const auto addressOf = [this](unsigned leader) {
    return inst_.shape != ir::kNoShape ? leaderAddress(leader) : operand(ir::kAddress);
  };
  Value* step = e_.lookahead().stepFor(value_, addressOf(pointers.begin()->first), pointers.begin()->second);
  if (step == nullptr) return;
  for (const auto& [leader, pointer] : pointers) {
    for (const int64_t distance : shaped.distancesIn(leader)) {
      if (e_.lookahead().isNewLine(value_, addressOf(leader), distance))
        b_.prefetch(b_.offset(b_.CreatePtrAdd(pointer, step), distance));
    }
  }
}

Values Access::storeByShape(ShapedAccess& shaped, const ShapedAccess::Pointers& pointers, bool masked) {
  // Stores wait for their cache lines one after another, and the processor cannot foresee those of separate rows.
  for (const auto& [leader, pointer] : pointers) {
    if (pointers.size() == 1 || access_.space == Space::Lds) break;
    b_.prefetch(pointer);
  }
  shaped.store(pointers, data(), !masked ? nullptr : b_.usesPackets() ? e_.signs(operand(ir::kMask)) : mask());
  return {};
}

Values Access::byShape(ShapedAccess& shaped, bool masked) {
  Value* safe = shapeHolds();
  const ShapedAccess::Pointers pointers = locateClasses(shaped, safe);
  return guarded(safe, [&] {
    show(pointers);
    lookAhead(shaped, pointers);
    return isLoad() ? shaped.load(pointers) : storeByShape(shaped, pointers, masked);
  });
}

Values Access::storeSparingMasks(ShapedAccess& shaped) {
  Value* safe = shapeHolds();
  const ShapedAccess::Pointers pointers = locateClasses(shaped, safe);
  lookAhead(shaped, pointers);
  Value* full = maskIsFull();
  const auto whole = [&] { return storeByShape(shaped, pointers, false); };
  if (!shaped.storesBetterThanScatter(true))
    return e_.either(both(safe, full), whole, [this] { return withoutShape(); });
  return guarded(safe, [&] { return e_.either(full, whole, [&] { return storeByShape(shaped, pointers, true); }); });
}

}  // namespace gfxrun::translator
