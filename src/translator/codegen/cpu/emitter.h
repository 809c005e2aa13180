#pragma once

#include <functional>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "abi/wave_context.h"
#include "ir/analysis/lane_offsets.h"
#include "translator/codegen/cpu/inline_products.h"
#include "translator/codegen/cpu/lookahead.h"
#include "translator/codegen/cpu/pieces.h"
#include "translator/codegen/cpu/vectors.h"

namespace gfxrun::translator {

/// Turns one function of wave IR into LLVM IR.
class Emitter {
 public:
  Emitter(llvm::Module& module, const ir::Function& source, const abi::Request& wanted, const Pieces* pieces);

  void emitFunction();
  void emitPiece(uint32_t piece);

  const ir::Function& function;
  const abi::Request& request;
  VectorBuilder b;

  /// A value as it is: a scalar if it is uniform.
  llvm::Value* get(ir::Value value);
  /// As a vector.
  llvm::Value* lanes(ir::Value value);
  /// A mask as a scalar with a bit for each lane.
  llvm::Value* bits(ir::Value mask);
  /// A mask as a vector of words that are negative where it holds. Only for hosts that use packets.
  llvm::Value* signs(ir::Value mask);

  llvm::Value* context() { return target_->getArg(0); }
  /// A field of the abi::WaveContext that stays the same while the wave runs.
  llvm::Value* field(llvm::Type* type, size_t offset);
  /// The wave's abi::WaveItems.
  llvm::Value* items();
  /// Aligned memory on the stack for vectors that the engine reads or writes. Each `which` has its own.
  llvm::Value* buffer(unsigned which, size_t bytes);
  /// Calls a function of the context's. A rare call goes through a stub that keeps every register, so that the code
  /// around it need not.
  llvm::Value* callEngine(size_t functionField, const Values& arguments, bool rare);
  /// The results of `usual` if `condition` holds, else those of `rare`.
  Values either(llvm::Value* condition, const std::function<Values()>& usual, const std::function<Values()>& rare);
  llvm::BasicBlock* newBlock() { return llvm::BasicBlock::Create(b.getContext(), "", target_); }
  /// The number of the next access's abi::Range.
  uint8_t nextRange() { return ranges_++ % abi::kRangesPerKernel; }

  /// If not, a value may be at hand although its operands are not.
  [[nodiscard]] bool isWhole() const { return pieces_ == nullptr; }
  [[nodiscard]] bool isUsed(ir::Value value) const { return useCounts_[indexOf(value)] != 0; }
  /// Whether a load's words are used two by two, as 64-bit values.
  [[nodiscard]] bool givesPairs(ir::Value load) const { return pairedLoads_.contains(load); }
  [[nodiscard]] bool isInLoop(const ir::Inst& inst) const { return inCycle_[inst.block]; }
  /// Whether an access of no known shape is worth the long code of a gather or a scatter.
  [[nodiscard]] bool deservesInlining(const ir::Inst& access) const {
    constexpr unsigned kMostInlinedOutsideLoops = 48;
    return inCycle_[access.block] || shapelessOutsideLoops_ <= kMostInlinedOutsideLoops;
  }

  /// The shape that an access without one probably has when it runs.
  std::optional<ir::Shape> likelyShapeOf(ir::Value access);
  Lookahead& lookahead() { return *lookahead_; }

  /// Whether it is a watch that is mostly skipped.
  [[nodiscard]] bool isRareWatch(const ir::Inst& inst) const;

  /// Whether other groups may touch an access's place meanwhile, and count on each lane's 8 or 16 bytes to move in one
  /// piece. rocPRIM's scans do. Before gfx942 only their loads are marked, so any store of such a load's size may be
  /// one.
  [[nodiscard]] bool mustNotTear(const ir::Inst& access) const;

 private:
  /// What was emitted for a value.
  struct Held {
    /// The value itself. Where packets are used, only a uniform one, or a mask's bits.
    llvm::Value* scalar = nullptr;
    Values packets;
    bool fromBits = false;  ///< The mask was made, at least in part, of scalar bits.
  };

  void findRarelyNeeded();
  void findPairedLoads();
  void branchUnless(llvm::Value* condition, llvm::BasicBlock* rare);
  llvm::Type* typeOf(const ir::Inst& inst);
  llvm::Value* emitLeaf(ir::Value value);
  llvm::Value* emit(ir::Value value);
  llvm::Value* forOtherLanes(ir::Value value);
  llvm::Value* emitPermute(ir::Value value);
  Values emitLibraryCall(ir::Value value);
  llvm::Value* emitService(ir::Value value);
  void emitStop(uint32_t reason, const Values& serviceArguments);
  void addPhi(ir::Value phi, unsigned edges);
  void addIncoming(ir::Value phi, ir::Value incoming);
  [[nodiscard]] bool loopsOverWaves() const;
  void emitEndOfWave();
  void emitEnd(ir::BlockId id);

  // These are in idioms.cpp. Each gives null unless the value has its form.
  llvm::Value* emitIdiom(ir::Value value);
  llvm::Value* emitDotChain(ir::Value value);
  llvm::Value* emitHighProduct(ir::Value value);
  llvm::Value* emitChoiceOfFloats(ir::Value value);
  llvm::Value* emitInverseRoot(ir::Value value);

  // These are in emit_piece.cpp.
  /// Whether this stretch must fetch the value from the pieces' frame.
  [[nodiscard]] bool isInFrame(ir::Value value) const;
  llvm::Value* slotOf(ir::Value value);
  llvm::Value* formInFrame(ir::Value value, const ir::Inst& like);
  llvm::Value* loadFromFrame(ir::Value value);
  void keepInFrame(ir::Value value);
  void goToStretch(uint32_t next);
  void emitEdgeInPiece(ir::BlockId from, ir::BlockId to);
  void emitEndInPiece(ir::BlockId id);

  // These are in packets.cpp.
  [[nodiscard]] bool isHeld(ir::Value value) const;
  llvm::Value* packet(ir::Value value, unsigned index);
  llvm::Value* signs(ir::Value mask, unsigned index);
  llvm::Value* joinPackets(ir::Value value);
  llvm::Value* emitPacket(ir::Value value, unsigned index);
  llvm::Value* emitMaskBits(ir::Value mask);
  bool takesPackets(ir::Value value);
  void emitInPackets(std::span<const ir::Value> stretch);

  // These are in block_order.cpp.
  void addHeldOperands(ir::Value value, std::vector<ir::Value>& list) const;
  bool loadsWordByWord(std::span<const ir::Value> rest);
  bool canWait(ir::Value value);
  void emitNow(ir::Value value);
  void emitBody(std::span<const ir::Value> body);

  const Pieces* pieces_;  ///< Null for a whole function.
  uint32_t stretch_ = 0;
  llvm::Function* target_;
  llvm::PHINode* itemsInLoop_ = nullptr;  ///< If the code runs one wave after another.
  std::vector<Held> held_;
  std::unordered_map<ir::Value, Values> tuples_;
  std::vector<uint32_t> useCounts_;
  std::unordered_set<ir::Value> wordByWord_;  ///< Loads of which each Extract fetches its own word.
  std::unordered_set<ir::Value> pairedLoads_;
  /// Per-lane addresses that only an access's rare path needs. They are computed there.
  std::vector<bool> rarelyNeeded_;
  std::unordered_map<ir::Value, DotSum> dotSums_;
  std::vector<llvm::BasicBlock*> starts_;  ///< Of each block, or of each stretch of this piece.
  std::vector<llvm::AllocaInst*> buffers_;
  std::unique_ptr<Lookahead> lookahead_;
  std::unique_ptr<InlineProducts> matrices_;
  std::optional<ir::LaneOffsetAnalysis> hopes_;
  unsigned ranges_ = 0;
  std::vector<bool> inCycle_;
  unsigned shapelessOutsideLoops_ = 0;
  std::set<unsigned> polledSizes_;  ///< Of the wide loads that must see other groups' stores.
};

}  // namespace gfxrun::translator
