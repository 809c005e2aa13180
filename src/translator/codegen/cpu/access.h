#pragma once

#include "translator/codegen/cpu/emitter.h"
#include "translator/codegen/cpu/shaped_access.h"

namespace gfxrun::translator {

/// A Load, Store or Atomic. It tries the shortest way that its address allows, behind a test, and the engine's routine
/// does all the rest.
class Access {
 public:
  Access(Emitter& emitter, ir::Value value);

  /// Gives the words of the result.
  Values emit();

  /// Whether a load needs no test, so that each of its words may be fetched later, just before it is used. LDS must
  /// not change meanwhile.
  [[nodiscard]] bool canLoadWordByWord() const;
  llvm::Value* loadWord(unsigned word);
  /// Bounds on the bytes of LDS that it may touch.
  [[nodiscard]] ShapedAccess::Extent placeInLds() const;

 private:
  [[nodiscard]] ir::Value operand(unsigned index) const { return function_.operand(value_, index); }
  [[nodiscard]] const ir::Shape& shape() const { return function_.shapes[inst_.shape]; }
  [[nodiscard]] bool isLoad() const { return inst_.op == ir::Op::Load; }
  [[nodiscard]] bool hasRunTimeMask() const { return !function_.isConstantInEachLane(operand(ir::kMask)); }
  [[nodiscard]] size_t wordStride() const { return inst_.perLane ? 4 * b_.waveSize : 4; }
  llvm::Value* mask() { return e_.lanes(operand(ir::kMask)); }
  llvm::Value* maskBits() { return e_.bits(operand(ir::kMask)); }
  llvm::Value* maskIsFull() { return b_.CreateIsNull(b_.CreateNot(maskBits())); }
  llvm::Value* shapeHolds() { return e_.get(operand(ir::kData + function_.dataWords(value_))); }

  [[nodiscard]] uint64_t possibleLanes() const;
  [[nodiscard]] ir::Value leaderAddress(unsigned leader) const;
  Values data();
  /// Where the engine finds the data, and leaves the results.
  llvm::Value* dataInMemory();
  llvm::Value* encodedSite();
  llvm::Value* addresses();
  Values throughEngine(bool rare);
  Values either(llvm::Value* condition, const std::function<Values()>& usual, const std::function<Values()>& rare);
  Values guarded(llvm::Value* safe, const std::function<Values()>& shortWay);
  Values passedRegister();
  llvm::Value* constantLike(llvm::Value* like, int64_t bits);
  llvm::Value* plus(llvm::Value* x, int64_t amount);
  llvm::Value* spreadLike(llvm::Value* like, llvm::Value* scalar);
  llvm::Value* both(llvm::Value* x, llvm::Value* y);
  std::pair<llvm::Value*, llvm::Value*> rangeFor(int64_t size);
  llvm::Value* inRange(llvm::Value* address, int64_t size);
  llvm::Value* locate(ir::Value scalar, ShapedAccess::Extent extent, llvm::Value*& safe);
  llvm::Value* locateAt(llvm::Value* address, uint64_t maybeSetBits, ShapedAccess::Extent extent, llvm::Value*& safe);
  llvm::Value* locateInMemory(llvm::Value* address, ShapedAccess::Extent extent, llvm::Value*& safe);
  void lookAhead(const ShapedAccess& shaped, const ShapedAccess::Pointers& pointers);
  Values uniformLoad();
  Values uniformStore();
  Values untorn();
  ShapedAccess::Pointers locateClasses(const ShapedAccess& shaped, llvm::Value*& safe);
  Values storeByShape(ShapedAccess& shaped, const ShapedAccess::Pointers& pointers, bool masked);
  Values byShape(ShapedAccess& shaped, bool masked);
  Values storeSparingMasks(ShapedAccess& shaped);

  /// base + (index << shift). Only the index, a signed word, differs from lane to lane. It takes half the registers
  /// that addresses do, and a gather takes twice as many lanes of it at once.
  struct Indexed {
    llvm::Value* base;
    llvm::Value* index;
    unsigned shift;
    uint32_t maybeSetBits = UINT32_MAX;  ///< Of the index.
  };

  // These are in indexed_access.cpp.
  std::optional<Indexed> asIndexed();
  llvm::Value* addressAt(const Indexed& indexed, llvm::Value* index);
  Values byIndex(Indexed indexed);
  std::optional<Indexed> asIndexedLds();
  std::optional<Indexed> asSmallTable();
  Values fromSmallTable(const Indexed& table);

  // These are in shapeless_access.cpp.
  llvm::Value* inEveryLaneOf(llvm::Value* bits, llvm::Value* holds);
  llvm::Value* allInRange(llvm::Value* bits, llvm::Value* address, int64_t size);
  Values gatherOrScatter(llvm::Value* pointers, llvm::Value* active, int64_t stride);
  [[nodiscard]] bool canScatter() const;
  Values withoutShape();
  Values tryingLikelyShape();
  Values byLane();

  // These are in lds_access.cpp.
  llvm::Value* lds();
  llvm::Value* idlePlace();
  llvm::Value* locateInLds(llvm::Value* address, uint64_t maybeSetBits);
  llvm::Value* fitsInLds(llvm::Value* offset, int64_t bytes);
  llvm::Value* liesInLds(llvm::Value* address, uint64_t maybeSetBits, ShapedAccess::Extent extent);
  llvm::Value* orActiveLanesInLds(llvm::Value* inside);
  Values ldsByLane();
  Values addInLds();
  [[nodiscard]] bool mayWrap(ir::Value address, unsigned depth) const;
  Values tryingRows();

  // These are in shown_access.cpp.
  [[nodiscard]] bool isShown() const;
  /// None if there are too many, or they are not known.
  [[nodiscard]] std::vector<observe::Run> knownRuns() const;
  void show(const ShapedAccess::Pointers& pointers);
  void showRuns(const ShapedAccess::Pointers& pointers, std::vector<observe::Run> runs);
  [[nodiscard]] bool isPlainReadInHotCode() const;
  [[nodiscard]] bool isSummedByLane() const;
  Values summedByLane();
  Values watch();
  Values watchTaintLoad(llvm::Value* hasTaint);
  Values watchSpecial();
  Values logLds();

  // These are in counting.cpp.
  void addToCounter(uint64_t counter, llvm::Value* amount);
  Values countLanes();
  llvm::Value* trafficPattern();
  Values countTraffic();

  // These are in scratch_access.cpp.
  Values scratch();
  Values scratchRows(llvm::Value* first, llvm::Value* shift);

  Emitter& e_;
  VectorBuilder& b_;
  const ir::Function& function_;
  ir::Value value_;
  const ir::Inst& inst_;
  ir::MemoryAccess access_;
  uint8_t range_ = 0;
};

}  // namespace gfxrun::translator
