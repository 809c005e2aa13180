#include "translator/codegen/lanes/lowering.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "ir/analysis/mask_analysis.h"
#include "translator/codegen/lane_wise.h"
#include "translator/codegen/lanes/exchange.h"
#include "translator/codegen/lanes/memory.h"
#include "translator/codegen/lanes/partings.h"
#include "translator/codegen/lanes/tiles.h"

namespace gfxrun::translator::lanes {
namespace {

using ir::Op;
using llvm::Value;

constexpr uint32_t kPacketSize = 64;

class Lowering {
 public:
  Lowering(const ir::Function& function, const Alignments& alignments, bool checksLdsLoads, Target& target,
           llvm::IRBuilder<>& builder)
      : f_(function),
        alignments_(alignments),
        checksLdsLoads_(checksLdsLoads),
        target_(target),
        b_(builder),
        exchange_(builder, target),
        width_(target.width()),
        slots_(function.waveSize() / width_),
        orderings_(findOrderings(function)),
        pastLds_(findAddressesPastLds(function)),
        inCycle_(ir::blocksInCycles(function)),
        tiles_(function, target),
        partings_(findPartings(function, slots_, [this](ir::Value value) { return needsAllThreads(value); })),
        inBits_(findMasksToKeepAsBits(function, slots_, partings_.isApart)),
        words_(function.insts.size() * slots_),
        anyLane_(function.insts.size()),
        bits_(function.insts.size()) {}

  void run() {
    llvm::BasicBlock* entry = b_.GetInsertBlock();
    for (size_t id = 0; id < f_.blocks.size(); ++id) {
      starts_.push_back(llvm::BasicBlock::Create(b_.getContext(), "", entry->getParent()));
    }
    leavesEnd_ = b_.CreateBr(starts_[0]);
    for (ir::BlockId id = 0; id < f_.blocks.size(); ++id) {
      b_.SetInsertPoint(starts_[block_ = id]);
      startPhis(f_.blocks[id]);
      for (const ir::Value value : f_.blocks[id].body) emit(value);
      finish(id);
      ends_.push_back(b_.GetInsertBlock());
    }
    for (const ir::Block& block : f_.blocks) connectPhis(block);
  }

 private:
  llvm::IntegerType* typeOf(ir::Value value) { return b_.getIntNTy(ir::bitWidth(f_[value].type)); }
  [[nodiscard]] unsigned slotsOf(ir::Value value) const { return f_[value].perLane ? slots_ : 1; }
  Words& wordsOf(ir::Value value, unsigned slot) { return words_[indexOf(value) * slots_ + slot % slotsOf(value)]; }

  void define(ir::Value value, llvm::function_ref<Value*(unsigned)> make) {
    for (unsigned slot = 0; slot < slotsOf(value); ++slot) wordsOf(value, slot) = {make(slot)};
  }

  /// The block that is being emitted ends where the builder stands.
  void moveToEndOf(ir::BlockId block) {
    if (block < ends_.size()) b_.SetInsertPoint(ends_[block]->getTerminator());
  }

  Value* get(ir::Value value, unsigned slot = 0) {
    if (const Tiles::Group* group = tiles_.groupOf(value)) return untiled(*group, value, slot);
    if (wordsOf(value, slot).empty()) {
      const llvm::IRBuilderBase::InsertPointGuard guard(b_);
      b_.SetInsertPoint(leavesEnd_);
      define(value, [&](unsigned each) { return leaf(value, each); });
    }
    return wordsOf(value, slot).front();
  }

  Words operandsOf(ir::Value value, unsigned slot) {
    Words operands;
    for (const ir::Value operand : f_.operands(value)) operands.push_back(get(operand, slot));
    return operands;
  }

  Value* leaf(ir::Value value, unsigned slot) {
    const ir::Inst& inst = f_[value];
    switch (inst.op) {
      case Op::Const: return llvm::ConstantInt::get(typeOf(value), inst.imm);
      case Op::LaneConst: return exchange_.constant(typeOf(value), constantsOf(value, slot));
      case Op::Input: return target_.input(static_cast<ir::Input>(inst.imm));
      case Op::LocalId: return target_.localId(inst.imm, slot);
      case Op::Kernarg: return target_.kernargWord(inst.imm);
      default: return llvm::ConstantInt::get(typeOf(value), 0);
    }
  }

  [[nodiscard]] std::span<const uint64_t> constantsOf(ir::Value value, unsigned slot) const {
    return std::span(f_.laneConstants[f_[value].imm]).subspan(size_t{slot} * width_, width_);
  }

  [[nodiscard]] bool needsAllThreads(ir::Value value) const {
    const auto isTiled = [this](ir::Value each) { return tiles_.groupOf(each) != nullptr; };
    const Ordering ordering = orderings_[indexOf(value)];
    return ordering.lanes || ordering.release || isTiled(value) || std::ranges::any_of(f_.operands(value), isTiled);
  }

  Value* inThread(ir::Value mask) {
    Value* any = get(mask);
    for (unsigned slot = 1; slot < slots_; ++slot) any = b_.CreateOr(any, get(mask, slot));
    return any;
  }

  /// Voted once, beside the mask's definition, which keeps the vote out of loops that only use it.
  Value* anyLane(ir::Value mask) {
    if (!f_[mask].perLane) return get(mask);
    if (partings_.isApart[block_]) return inThread(mask);
    if (partings_.isApart[f_[mask].block]) return target_.any(inThread(mask));
    if (f_[mask].op == Op::ToMask || inBits_[indexOf(mask)]) return b_.CreateIsNotNull(ballot(mask));
    if (f_[mask].op == Op::LaneConst) return b_.getTrue();
    Value*& known = anyLane_[indexOf(mask)];
    if (known != nullptr) return known;
    const llvm::IRBuilderBase::InsertPointGuard guard(b_);
    moveToEndOf(f_[mask].block);
    return known = target_.any(inThread(mask));
  }

  /// Likewise.
  Value* ballot(ir::Value mask) {
    llvm::Type* type = b_.getIntNTy(f_.waveSize());
    if (!f_[mask].perLane) return b_.CreateSExt(get(mask), type);
    if (f_[mask].op == Op::ToMask) return b_.CreateZExtOrTrunc(get(f_.operand(mask, 0)), type);
    if (partings_.isApart[f_[mask].block]) return vote(mask);
    Value*& bits = bits_[indexOf(mask)];
    if (bits != nullptr) return bits;
    const llvm::IRBuilderBase::InsertPointGuard guard(b_);
    moveToEndOf(f_[mask].block);
    return bits = vote(mask);
  }

  Value* vote(ir::Value mask) {
    llvm::Type* type = b_.getIntNTy(f_.waveSize());
    Value* bits = llvm::ConstantInt::get(type, 0);
    for (unsigned slot = 0; slot < slots_; ++slot) {
      Value* votes = b_.CreateZExt(target_.ballot(get(mask, slot)), type);
      bits = b_.CreateOr(b_.CreateShl(votes, uint64_t{slot} * width_), bits);
    }
    return bits;
  }

  Value* bitOfLane(Value* bits, unsigned slot) {
    return exchange_.bitOfThread(b_.CreateTrunc(b_.CreateLShr(bits, uint64_t{slot} * width_), b_.getIntNTy(width_)));
  }

  Value* isInSlot(Value* lane, unsigned slot) {
    return b_.CreateICmpEQ(b_.CreateAnd(lane, f_.waveSize() - width_), b_.getInt32(slot * width_));
  }

  Value* readLane(ir::Value source, Value* lane) {
    if (!f_[source].perLane) return get(source);
    Value* offered = get(source);
    for (unsigned slot = 1; slot < slots_; ++slot) {
      offered = b_.CreateSelect(isInSlot(lane, slot), get(source, slot), offered);
    }
    return target_.shuffle(offered, lane);
  }

  Value* firstLane(ir::Value mask) {
    // An empty mask gives the wave's size, which counts as lane 0.
    return b_.CreateTrunc(b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, ballot(mask), b_.getFalse()),
                          b_.getInt32Ty());
  }

  Value* permute(ir::Value source, ir::Value lanes, unsigned slot) {
    const bool isKnown = f_[lanes].op == Op::LaneConst;
    const auto known = isKnown ? constantsOf(lanes, slot) : std::span<const uint64_t>();
    const bool staysInThread = isKnown && std::ranges::all_of(known, [&](const uint64_t& lane) {
                                 return lane % width_ == static_cast<uint64_t>(&lane - known.data());
                               });
    Value* result = nullptr;
    for (unsigned from = 0; from < slots_; ++from) {
      const auto isFrom = [&](uint64_t lane) { return lane / width_ % slots_ == from; };
      if (isKnown && std::ranges::none_of(known, isFrom)) continue;
      Value* offered = get(source, from);
      Value* read = staysInThread ? offered : target_.shuffle(offered, get(lanes, slot));
      result = result != nullptr ? b_.CreateSelect(isInSlot(get(lanes, slot), from), read, result) : read;
    }
    return result;
  }

  Value* laneWise(ir::Value value, unsigned slot) {
    const auto operands = f_.operands(value);
    if (f_[value].op == Op::Eq && f_[operands[0]].op == Op::Ballot && f_.constantOf(operands[1]) == 0) {
      return b_.CreateNot(anyLane(f_.operand(operands[0], 0)));
    }
    if (Value* native = target_.laneWise(value, slot, [&](ir::Value operand) { return get(operand, slot); }))
      return native;
    return emitLaneWise(b_, f_[value].op, operandsOf(value, slot));
  }

  Value* compute(ir::Value value, unsigned slot) {
    const auto operands = f_.operands(value);
    switch (f_[value].op) {
      case Op::Extract:
        return f_[operands[0]].op == Op::Undef ? b_.getInt32(0) : wordsOf(operands[0], slot)[f_[value].imm];
      case Op::Ballot: return ballot(operands[0]);
      case Op::ToMask: return bitOfLane(get(operands[0]), slot);
      case Op::ReadLane: return readLane(operands[0], get(operands[1]));
      case Op::ReadFirstLane: return readLane(operands[0], firstLane(operands[1]));
      case Op::Permute: return permute(operands[0], operands[1], slot);
      case Op::Service: return target_.service(static_cast<ir::Service>(f_[value].imm), get(operands[0]));
      default: return laneWise(value, slot);
    }
  }

  void readPacket(ir::Value load) {
    const ir::MemoryAccess what = f_.access(load);
    Words& words = wordsOf(load, 0);
    for (unsigned word = 0; word < what.words(); ++word)
      words.push_back(target_.packetWord((what.offset / 4 + word) * 4));
    if (what.bytes >= 4) return;
    words[0] = b_.CreateAnd(b_.CreateLShr(words[0], uint64_t{8} * (what.offset % 4)), (1U << 8 * what.bytes) - 1);
  }

  void access(ir::Value value) {
    const ir::Inst& inst = f_[value];
    const ir::MemoryAccess what = f_.access(value);
    if (!inst.perLane && f_.readsLaunchData(value, ir::Input::PacketPointer) &&
        what.offset + 0U + what.bytes <= kPacketSize) {
      return readPacket(value);
    }
    if (orderings_[indexOf(value)].lanes) target_.orderThreads();
    if (orderings_[indexOf(value)].release) target_.release();
    const bool checks = checksLdsLoads_ || pastLds_[indexOf(f_.operand(value, ir::kAddress))];
    for (unsigned slot = 0; slot < slotsOf(value); ++slot) {
      Words operands = operandsOf(value, slot);
      if (!inst.perLane) operands[ir::kMask] = anyLane(f_.operand(value, ir::kMask));
      wordsOf(value, slot) = emitAccess(b_, target_, {inst.op, what, operands, slot, alignments_.of(value), checks});
    }
  }

  WordsBySlot getAll(std::span<const ir::Value> values) {
    WordsBySlot all(slots_);
    for (unsigned slot = 0; slot < slots_; ++slot) {
      for (const ir::Value value : values) all[slot].push_back(get(value, slot));
    }
    return all;
  }

  WordsBySlot inTileOrder(const ir::MatrixProduct& product, std::span<const ir::Value> sums) {
    if (tiles_.areAllEqual(sums)) return getAll(sums);
    if (!tiles_.areTiled(sums)) return toTiles(product, getAll(sums), exchange_);
    WordsBySlot all(slots_);
    for (unsigned slot = 0; slot < slots_; ++slot) {
      for (const ir::Value sum : sums) {
        // A product's later words may not have been extracted yet.
        const bool isResult = f_[sum].op == Op::Extract;
        all[slot].push_back(isResult ? wordsOf(f_.operand(sum, 0), slot)[f_[sum].imm] : wordsOf(sum, slot)[0]);
      }
    }
    return all;
  }

  /// Sums from a loop are moved where they are used, so that the loop does not pay for it; others once for all uses.
  Value* untiled(const Tiles::Group& group, ir::Value sum, unsigned slot) {
    const bool once = !inCycle_[f_[sum].block];
    Value*& known = untiled_[{sum, slot, once ? nullptr : b_.GetInsertBlock()}];
    if (known != nullptr) return known;
    const llvm::IRBuilderBase::InsertPointGuard guard(b_);
    if (once) moveToEndOf(f_[sum].block);
    const unsigned word = std::ranges::find(group.words, sum) - group.words.begin();
    return known = fromTiles(group.product, inTileOrder(group.product, group.words), word, slot, exchange_);
  }

  WordsBySlot multiplyOnMatrixUnit(ir::Value call, const ir::MatrixProduct& product) {
    const auto operands = f_.operands(call);
    const unsigned words = product.sumWords(f_.waveSize());
    const bool stays = tiles_.keepsTiled(call);
    Words start(stays ? 0 : words * slots_, b_.getInt32(0));
    if (stays) {
      for (const Words& ofSlot : inTileOrder(product, operands.last(words))) start.append(ofSlot);
    }
    const Words all = target_.multiply(call, getAll(operands.first(operands.size() - words)), start, exchange_);
    WordsBySlot tiled;
    for (size_t first = 0; first < all.size(); first += words)
      tiled.emplace_back(llvm::ArrayRef(all).slice(first, words));
    if (stays) return tiled;

    // Adding C where it lies saves moving it.
    WordsBySlot sums = getAll(operands.last(words));
    for (unsigned slot = 0; slot < slots_; ++slot) {
      for (unsigned word = 0; word < words; ++word) {
        const Words terms{fromTiles(product, tiled, word, slot, exchange_), sums[slot][word]};
        sums[slot][word] = emitLaneWise(b_, product.isInteger() ? Op::Add : Op::FAdd, terms);
      }
    }
    return sums;
  }

  void callLibrary(ir::Value value) {
    const auto call = ir::LibraryCall::decode(f_[value].imm);
    const bool onUnit =
        call.function == ir::LibraryFunction::MatrixProduct && target_.hasMatrixUnitFor(ir::MatrixProduct::of(call));
    const WordsBySlot results = onUnit ? multiplyOnMatrixUnit(value, ir::MatrixProduct::of(call))
                                       : emitLibraryCall(call, getAll(f_.operands(value)), exchange_);
    for (unsigned slot = 0; slot < slots_; ++slot) wordsOf(value, slot) = results[slot];
  }

  void emit(ir::Value value) {
    if (ir::accessesMemory(f_[value].op)) return access(value);
    if (f_[value].op == Op::Library) return callLibrary(value);
    if (f_[value].op == Op::Ballot && partings_.isApart[block_])
      return;  // Only branches use it, and they go by the mask.
    if (!inBits_[indexOf(value)]) return define(value, [&](unsigned slot) { return compute(value, slot); });
    Words operands;
    for (const ir::Value operand : f_.operands(value)) operands.push_back(ballot(operand));
    defineByBits(value, emitLaneWise(b_, f_[value].op, operands));
  }

  void defineByBits(ir::Value mask, Value* bits) {
    bits_[indexOf(mask)] = bits;
    define(mask, [&](unsigned slot) { return bitOfLane(bits, slot); });
  }

  void startPhis(const ir::Block& block) {
    for (const ir::Value phi : block.phis) {
      if (inBits_[indexOf(phi)]) {
        bits_[indexOf(phi)] = b_.CreatePHI(b_.getIntNTy(f_.waveSize()), f_[phi].operandCount);
      } else {
        define(phi, [&](unsigned) { return b_.CreatePHI(typeOf(phi), f_[phi].operandCount); });
      }
    }
    for (const ir::Value phi : block.phis) {
      if (inBits_[indexOf(phi)]) defineByBits(phi, bits_[indexOf(phi)]);
    }
  }

  void finish(ir::BlockId id) {
    const ir::Terminator& end = f_.blocks[id].end;
    if (end.exit == ir::Exit::Jump) {
      b_.CreateBr(starts_[end.targets[0]]);
    } else if (end.exit == ir::Exit::Branch) {
      const std::optional<ir::Value> own = partings_.branchesAlone[id] ? ir::maskTestedBy(f_, id) : std::nullopt;
      b_.CreateCondBr(own ? b_.CreateNot(inThread(*own)) : get(end.condition), starts_[end.targets[0]],
                      starts_[end.targets[1]]);
    } else {
      if (end.exit == ir::Exit::Trap) target_.trap(end);
      b_.CreateRetVoid();
    }
  }

  void connectPhi(ir::Value phi, unsigned edge, llvm::BasicBlock* from) {
    const auto connect = [from](Value* node, Value* incoming) {
      llvm::cast<llvm::PHINode>(node)->addIncoming(incoming, from);
    };
    const Tiles::Group* group = tiles_.groupOf(phi);
    if (inBits_[indexOf(phi)]) {
      connect(bits_[indexOf(phi)], ballot(f_.operand(phi, edge)));
    } else if (group == nullptr) {
      for (unsigned slot = 0; slot < slotsOf(phi); ++slot)
        connect(wordsOf(phi, slot)[0], get(f_.operand(phi, edge), slot));
    } else if (phi == group->words[0]) {
      std::vector<ir::Value> sums(group->words.size());
      std::ranges::transform(group->words, sums.begin(), [&](ir::Value each) { return f_.operand(each, edge); });
      const WordsBySlot incoming = inTileOrder(group->product, sums);
      for (unsigned slot = 0; slot < slots_; ++slot) {
        for (size_t word = 0; word < sums.size(); ++word)
          connect(wordsOf(group->words[word], slot)[0], incoming[slot][word]);
      }
    }
  }

  void connectPhis(const ir::Block& block) {
    for (unsigned edge = 0; edge < block.predecessors.size(); ++edge) {
      moveToEndOf(block_ = block.predecessors[edge]);
      for (const ir::Value phi : block.phis) connectPhi(phi, edge, ends_[block.predecessors[edge]]);
    }
  }

  const ir::Function& f_;
  const Alignments& alignments_;
  bool checksLdsLoads_;
  Target& target_;
  llvm::IRBuilder<>& b_;
  Exchange exchange_;
  unsigned width_;
  unsigned slots_;
  std::vector<Ordering> orderings_;
  std::vector<bool> pastLds_;
  std::vector<bool> inCycle_;
  Tiles tiles_;
  Partings partings_;
  std::vector<bool> inBits_;
  ir::BlockId block_ = 0;     ///< Where the builder stands.
  std::vector<Words> words_;  ///< By value, then slot. Only a tuple has more than one word.
  std::vector<Value*> anyLane_;
  std::vector<Value*> bits_;
  std::map<std::tuple<ir::Value, unsigned, llvm::BasicBlock*>, Value*> untiled_;
  std::vector<llvm::BasicBlock*> starts_;
  std::vector<llvm::BasicBlock*> ends_;
  llvm::Instruction* leavesEnd_ = nullptr;
};

}  // namespace

void lower(const ir::Function& function, const Alignments& alignments, bool checksLdsLoads, Target& target,
           llvm::IRBuilder<>& builder) {
  Lowering(function, alignments, checksLdsLoads, target, builder).run();
}

}  // namespace gfxrun::translator::lanes
