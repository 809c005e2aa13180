// An access tries the shortest way that its address allows, behind a test. The engine's routine does all the rest.

#include <algorithm>
#include <optional>

#include "ir/watch.h"
#include "translator/codegen/cpu/emitter.h"
#include "translator/codegen/cpu/scattered_access.h"
#include "translator/codegen/cpu/shaped_access.h"

namespace gfxrun::translator {
namespace {

using ir::Op;
using ir::Space;
using ir::WaveContext;
using llvm::Value;

// Wild LDS addresses are sent to the margins: loads to a part that nothing writes.
constexpr uint32_t kLdsReach = 128 << 10;
constexpr int32_t kLdsZeros = 352 << 10;
constexpr int32_t kLdsDump = -(384 << 10);

class Access {
 public:
  Access(Emitter& emitter, ir::Value value)
      : e_(emitter),
        b_(emitter.b),
        function_(emitter.function),
        value_(value),
        inst_(function_[value]),
        access_(function_.access(value)),
        range_(emitter.nextRange()) {}

  Values emit() {
    if (access_.space == Space::Watch) return watch();
    if (inst_.op == Op::Atomic || (access_.space < Space::Lds && (e_.request.checks & ir::kCheckAllGlobal) != 0))
      return throughEngine(false);
    if (access_.space == Space::Scratch) return scratch();
    if (!inst_.perLane) return uniformLoad();
    if (inst_.shape != ir::kNoShape) {
      ShapedAccess shaped(b_, shape(), access_, possibleLanes());
      // AVX2 loads lane by lane either way, and a shape spares it the work on addresses.
      if (isLoad() &&
          (shaped.loadsBetterThanGather() || (!b_.hasAvx512() && access_.bytes <= 8 && e_.deservesInlining(inst_))))
        return byShape(shaped, false);
      if (!isLoad() && hasRunTimeMask() && !b_.hasAvx512() && access_.space != Space::Lds &&
          shaped.storesBetterThanScatter(false))
        return storeSparingMasks(shaped);
      if (!isLoad() && shaped.storesBetterThanScatter(hasRunTimeMask())) return byShape(shaped, hasRunTimeMask());
    }
    const bool guesses =
        inst_.shape == ir::kNoShape && access_.space == Space::Lds && access_.bytes == 4 && e_.isInLoop(inst_);
    return guesses ? tryingRow() : withoutShape();
  }

 private:
  [[nodiscard]] ir::Value operand(unsigned index) const { return function_.operand(value_, index); }
  [[nodiscard]] const ir::Shape& shape() const { return function_.shapes[inst_.shape]; }
  [[nodiscard]] bool isLoad() const { return inst_.op == Op::Load; }
  [[nodiscard]] bool hasRunTimeMask() const { return !function_.isConstantInEachLane(operand(ir::kMask)); }
  [[nodiscard]] bool canScatter() const { return isLoad() || access_.bytes >= 4 || !b_.hasAvx512(); }
  Value* mask() { return e_.lanes(operand(ir::kMask)); }
  Value* maskBits() { return e_.bits(operand(ir::kMask)); }
  Value* shapeHolds() { return e_.get(operand(ir::kData + function_.dataWords(value_))); }

  [[nodiscard]] uint64_t possibleLanes() const {
    uint64_t lanes = 0;
    for (unsigned lane = 0; lane < b_.waveSize; ++lane)
      lanes |= (hasRunTimeMask() ? 1 : function_.constantInLane(operand(ir::kMask), lane)) << lane;
    return lanes;
  }

  [[nodiscard]] ir::Value leaderAddress(unsigned leader) const {
    unsigned position = ir::kData + function_.dataWords(value_) + 1;
    for (unsigned lane = 0; lane < leader; ++lane) position += shape().leader[lane] == lane ? 1 : 0;
    return operand(position);
  }

  Values data() {
    Values words;
    for (unsigned word = 0; word < function_.dataWords(value_); ++word)
      words.push_back(e_.lanes(operand(ir::kData + word)));
    return words;
  }

  /// One for each lane.
  Value* addresses() {
    const ir::Inst& address = function_[operand(ir::kAddress)];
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

  Values throughEngine(bool rare) {
    const size_t stride = inst_.perLane ? 4 * b_.waveSize : 4;
    Value* addressMemory = e_.buffer(0, 8 * b_.waveSize);
    Value* dataMemory = e_.buffer(1, stride * std::max(access_.words(), function_.dataWords(value_)));
    b_.CreateAlignedStore(inst_.perLane ? addresses() : e_.get(operand(ir::kAddress)), addressMemory, llvm::Align(64));
    const Values words = data();
    for (size_t word = 0; word < words.size(); ++word)
      b_.CreateAlignedStore(words[word], b_.offset(dataMemory, word * stride), llvm::Align(64));
    if (access_.space == Space::Buffer) {
      b_.CreateStore(e_.get(operand(ir::kBase)), b_.offset(e_.context(), offsetof(WaveContext, bufferBase)));
      b_.CreateStore(e_.get(operand(ir::kLimit)), b_.offset(e_.context(), offsetof(WaveContext, bufferLimit)));
    }
    const ir::AccessSite site{inst_.pc, range_, inst_.op, inst_.perLane};
    e_.callEngine(offsetof(WaveContext, access),
                  {e_.context(), b_.getInt64(inst_.imm), b_.getInt64(site.encode()),
                   b_.CreateZExt(maskBits(), b_.getInt64Ty()), addressMemory, dataMemory},
                  rare);
    Values results;
    llvm::Type* type = inst_.perLane ? static_cast<llvm::Type*>(b_.vectorOf(b_.waveSize, 32)) : b_.getInt32Ty();
    for (unsigned word = 0; inst_.op != Op::Store && word < access_.words(); ++word) {
      results.push_back(
          b_.CreateAlignedLoad(type, b_.offset(dataMemory, word * stride), llvm::Align(inst_.perLane ? 64 : 4)));
    }
    return results;
  }

  Values guarded(Value* safe, const std::function<Values()>& shortWay) {
    return e_.either(safe, shortWay, [this] { return throughEngine(true); });
  }

  /// Those that follow floats seldom have an active lane.
  Values watch() {
    if (ir::Watch::of(access_).kind < ir::WatchKind::Special) return throughEngine(false);
    Value* zeros = llvm::Constant::getNullValue(b_.vectorOf(b_.waveSize, 32));
    return guarded(b_.CreateIsNull(maskBits()),
                   [&] { return Values(inst_.op == Op::Store ? 0 : access_.words(), zeros); });
  }

  Value* constantLike(Value* like, int64_t bits) {
    return llvm::ConstantInt::get(like->getType(),
                                  bits & (~uint64_t{0} >> (64 - like->getType()->getScalarSizeInBits())));
  }
  Value* plus(Value* x, int64_t amount) { return amount == 0 ? x : b_.CreateAdd(x, constantLike(x, amount)); }
  Value* spreadLike(Value* like, Value* scalar) { return like->getType()->isVectorTy() ? b_.splat(scalar) : scalar; }
  Value* both(Value* x, Value* y) { return x == b_.getTrue() ? y : y == b_.getTrue() ? x : b_.CreateAnd(x, y); }

  /// The first and the last address at which `size` bytes lie in this access's remembered range.
  std::pair<Value*, Value*> rangeFor(int64_t size) {
    Value* range = b_.offset(e_.field(b_.getPtrTy(), offsetof(WaveContext, ranges)), range_ * sizeof(ir::Range));
    Value* first = b_.CreateLoad(b_.getInt64Ty(), range);
    Value* last = plus(b_.CreateLoad(b_.getInt64Ty(), b_.offset(range, offsetof(ir::Range, end))), -size);
    return {first, last};
  }

  /// `address` is a scalar or a vector.
  Value* inRange(Value* address, int64_t size) {
    const auto [first, last] = rangeFor(size);
    return b_.CreateAnd(b_.CreateICmpSGE(address, spreadLike(address, first)),
                        b_.CreateICmpSLE(address, spreadLike(address, last)));
  }

  Value* lds() { return e_.field(b_.getPtrTy(), offsetof(WaveContext, lds)); }

  /// The pointer that a scalar address stands for. `safe` gains the test that the extent around it may be touched.
  Value* locate(ir::Value scalar, ShapedAccess::Extent extent, Value*& safe) {
    return locate(e_.get(scalar), function_[scalar].possibleOnes, extent, safe);
  }

  Value* locate(Value* address, uint64_t possibleOnes, ShapedAccess::Extent extent, Value*& safe) {
    const int64_t size = extent.end - extent.first;
    if (access_.space == Space::Lds) {
      if (possibleOnes >= kLdsReach) {
        Value* near = b_.CreateICmpULT(plus(address, kLdsReach), b_.getInt32(2 * kLdsReach));
        address = b_.CreateSelect(near, address, constantLike(address, isLoad() ? kLdsZeros : kLdsDump));
      }
      return b_.offset(b_.CreatePtrAdd(lds(), b_.CreateSExt(address, b_.getInt64Ty())), access_.offset);
    }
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
  Values uniformLoad() {
    Value* safe = b_.getTrue();
    Value* pointer = locate(operand(ir::kAddress), {0, access_.bytes}, safe);
    return guarded(safe, [&] {
      Values words;
      // Programs read a pair of words in one piece, to see both or neither of another group's stores.
      Value* pair = access_.bytes == 8 && access_.coherent
                        ? b_.CreateAlignedLoad(b_.getInt64Ty(), pointer, llvm::Align(1), true)
                        : nullptr;
      for (unsigned word = 0; word < access_.words(); ++word) {
        Value* loaded = pair != nullptr ? b_.CreateLShr(pair, 32 * word)
                                        : b_.loadUnaligned(b_.getIntNTy(8 * std::min<unsigned>(access_.bytes, 4)),
                                                           b_.offset(pointer, 4 * word));
        words.push_back(b_.CreateZExtOrTrunc(loaded, b_.getInt32Ty()));
      }
      return words;
    });
  }

  ShapedAccess::Pointers locateClasses(const ShapedAccess& shaped, Value*& safe) {
    ShapedAccess::Pointers pointers;
    for (const auto& [leader, extent] : shaped.extents())
      pointers[leader] = locate(leaderAddress(leader), extent, safe);
    return pointers;
  }

  Values storeByShape(ShapedAccess& shaped, const ShapedAccess::Pointers& pointers, bool masked) {
    // Stores wait for their cache lines one after another, and the processor cannot foresee those of separate rows.
    for (const auto& [leader, pointer] : pointers) {
      if (pointers.size() == 1 || access_.space == Space::Lds) break;
      b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                         {pointer, b_.getInt32(0), b_.getInt32(3), b_.getInt32(1)});
    }
    shaped.store(pointers, data(), !masked ? nullptr : b_.usesPackets() ? e_.signs(operand(ir::kMask)) : mask());
    return {};
  }

  Values byShape(ShapedAccess& shaped, bool masked) {
    Value* safe = shapeHolds();
    const ShapedAccess::Pointers pointers = locateClasses(shaped, safe);
    return guarded(safe, [&] { return isLoad() ? shaped.load(pointers) : storeByShape(shaped, pointers, masked); });
  }

  /// AVX2's masked stores are slow, and most masks turn out to be full.
  Values storeSparingMasks(ShapedAccess& shaped) {
    Value* safe = shapeHolds();
    const ShapedAccess::Pointers pointers = locateClasses(shaped, safe);
    Value* full = b_.CreateIsNull(b_.CreateNot(maskBits()));
    const auto whole = [&] { return storeByShape(shaped, pointers, false); };
    if (!shaped.storesBetterThanScatter(true))
      return e_.either(both(safe, full), whole, [this] { return withoutShape(); });
    return guarded(safe, [&] { return e_.either(full, whole, [&] { return storeByShape(shaped, pointers, true); }); });
  }

  Value* inEveryLaneOf(Value* bits, Value* holds) {
    return b_.CreateIsNull(b_.CreateAnd(bits, b_.CreateNot(b_.ballot(holds))));
  }

  /// Whether every lane of the mask `bits` may touch `size` bytes.
  Value* allInRange(Value* bits, Value* address, int64_t size) {
    if (b_.hasAvx512()) return inEveryLaneOf(bits, inRange(address, size));
    // A lane's number is negative if its address is, or lies on either side of the range.
    const auto [first, last] = rangeFor(size);
    Value* outside =
        b_.CreateOr({address, b_.CreateSub(address, b_.splat(first)), b_.CreateSub(b_.splat(last), address)});
    return b_.CreateIsNotNeg(b_.CreateOrReduce(b_.CreateSelect(b_.toMask(bits), outside, constantLike(outside, 0))));
  }

  Values gatherOrScatter(Value* pointers, Value* active, int64_t stride) {
    return emitScattered(
        b_, {pointers, active, b_.offset(lds(), isLoad() ? kLdsZeros : kLdsDump), access_.bytes, stride, data()});
  }

  /// An index that wraps around, or passes through memory, hides that the lanes mostly touch one word after another.
  Values tryingRow() {
    ir::Shape row;
    for (unsigned lane = 0; lane < b_.waveSize; ++lane) row.distance[lane] = 4 * lane;
    ShapedAccess shaped(b_, row, access_, possibleLanes());
    Value* starts =
        b_.CreateSub(addresses(), b_.constantVector(b_.waveSize, 32, [](unsigned lane) { return 4 * lane; }));
    Value* first = b_.CreateExtractElement(starts, uint64_t{0});
    Value* safe = inEveryLaneOf(maskBits(), b_.CreateICmpEQ(starts, b_.splat(first)));
    if (shaped.extents().empty()) return withoutShape();
    return e_.either(
        safe,
        [&] {
          const ShapedAccess::Pointers pointers{{0, locate(first, ~uint64_t{0}, shaped.extents().at(0), safe)}};
          return isLoad() ? shaped.load(pointers) : storeByShape(shaped, pointers, hasRunTimeMask());
        },
        [this] { return withoutShape(); });
  }

  Values withoutShape() { return canScatter() && e_.deservesInlining(inst_) ? byLane() : throughEngine(false); }

  Values byLane() {
    const int64_t size = 4 * access_.words();
    Value* address = addresses();
    if (access_.space == Space::Lds) {
      Value* offsets = plus(address, access_.offset);
      Value* near = b_.CreateICmpULT(offsets, constantLike(offsets, ir::kLdsCapacity));
      return gatherOrScatter(b_.CreatePtrAdd(lds(), offsets), b_.CreateAnd(mask(), near), 4);
    }
    Value* active = maskBits();
    Value* safe = b_.getTrue();
    if (access_.space == Space::Buffer) {
      // Lanes wholly past the limit drop out, and one that straddles it is left to the engine.
      const auto below = [&](int64_t bytes) {
        return b_.CreateICmpULT(
            address, b_.splat(b_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, e_.get(operand(ir::kLimit)),
                                                       b_.getInt32(access_.offset + bytes - 1))));
      };
      Value* fits = below(access_.bytes);
      if (access_.bytes > 4) safe = inEveryLaneOf(active, b_.CreateICmpEQ(fits, below(4)));
      active = b_.CreateAnd(active, b_.ballot(fits));
      address =
          b_.CreateAdd(b_.splat(e_.get(operand(ir::kBase))), b_.CreateZExt(address, b_.vectorOf(b_.waveSize, 64)));
    }
    address = plus(address, access_.offset);
    return guarded(both(safe, allInRange(active, address, size)), [&] {
      return gatherOrScatter(b_.CreateIntToPtr(address, llvm::FixedVectorType::get(b_.getPtrTy(), b_.waveSize)),
                             access_.space == Space::Buffer ? b_.toMask(active) : mask(), 4);
    });
  }

  /// The same word of every lane is one vector.
  Values scratch() {
    const bool uniform = !function_[operand(ir::kAddress)].perLane;
    if (!uniform && !canScatter()) return throughEngine(false);
    const int64_t stride = 4 * b_.waveSize;
    Value* offset = plus(e_.get(operand(ir::kAddress)), access_.offset);
    Value* size =
        e_.field(b_.getInt32Ty(), offsetof(WaveContext, inputs) + 8 * static_cast<size_t>(ir::Input::ScratchSize));
    Value* end = b_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, size, b_.getInt32(access_.bytes - 1));
    Value* safe = b_.CreateAnd(b_.CreateICmpULT(offset, spreadLike(offset, end)),
                               b_.CreateIsNull(b_.CreateAnd(offset, std::min<unsigned>(access_.bytes, 4) - 1)));
    if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(offset);
        known != nullptr && known->getZExtValue() % std::min<unsigned>(access_.bytes, 4) == 0 &&
        known->getZExtValue() + access_.bytes <= function_.traits.fixedScratchSize) {
      safe = b_.getTrue();
    }
    return guarded(uniform ? safe : inEveryLaneOf(maskBits(), safe), [&] {
      Value* row = b_.CreateMul(b_.CreateLShr(offset, 2), constantLike(offset, stride));
      Value* memory = e_.field(b_.getPtrTy(), offsetof(WaveContext, scratch));
      if (uniform) return scratchRows(b_.CreatePtrAdd(memory, row), b_.CreateShl(b_.CreateAnd(offset, 3), 3));
      Value* column = b_.CreateAdd(b_.constantVector(b_.waveSize, 32, [](unsigned lane) { return 4 * lane; }),
                                   b_.CreateAnd(offset, 3));
      return gatherOrScatter(b_.CreatePtrAdd(memory, b_.CreateAdd(row, column)), mask(), stride);
    });
  }

  /// `shift` is where an access of less than a word lies in it.
  Values scratchRows(Value* first, Value* shift) {
    Values words = data();
    for (unsigned word = 0; word < access_.words(); ++word) {
      Value* row = b_.offset(first, word * 4 * b_.waveSize);
      Value* old = b_.CreateAlignedLoad(b_.vectorOf(b_.waveSize, 32), row, llvm::Align(64));
      const uint32_t part = access_.bytes < 4 ? (1U << 8 * access_.bytes) - 1 : 0;
      if (isLoad()) {
        words.push_back(part == 0 ? old : b_.CreateAnd(b_.CreateLShr(old, b_.splat(shift)), part));
        continue;
      }
      Value* value = words[word];
      if (part != 0) {
        Value* kept = b_.CreateAnd(old, b_.splat(b_.CreateNot(b_.CreateShl(b_.getInt32(part), shift))));
        value = b_.CreateOr(kept, b_.CreateShl(b_.CreateAnd(value, part), b_.splat(shift)));
      }
      b_.CreateAlignedStore(b_.CreateSelect(mask(), value, old), row, llvm::Align(64));
    }
    return isLoad() ? words : Values();
  }

  Emitter& e_;
  VectorBuilder& b_;
  const ir::Function& function_;
  ir::Value value_;
  const ir::Inst& inst_;
  ir::MemoryAccess access_;
  uint16_t range_;
};

}  // namespace

Values emitAccess(Emitter& emitter, ir::Value access) { return Access(emitter, access).emit(); }

}  // namespace gfxrun::translator
