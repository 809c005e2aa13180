// Gives every value a companion, its taint: the lanes in which it rests on memory that nothing wrote. Idle lanes load
// such memory all the time, and compilers load it on speculation. So the observer hears of it only where it is stored,
// or decides an address or a branch.
//
// A taint is uniform, with a bit for each lane, so it costs one scalar instruction for most operations. That of a
// uniform value has all its bits set, or none.

#include <algorithm>
#include <utility>

#include "ir/core/matrix.h"
#include "translator/instrument/companions.h"
#include "translator/instrument/instrument.h"

namespace gfxrun::translator {
namespace {

using namespace ir;
using observe::WatchKind;

/// For each value, the loads that it may rest on. Each has one of 32 bits, in turn.
std::vector<uint32_t> findSources(const Function& function) {
  std::vector<uint32_t> sources(function.insts.size());
  unsigned loads = 0;
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Block& block : function.blocks) {
      for (const auto* list : {&block.phis, &block.body}) {
        for (const Value value : *list) {
          uint32_t& own = sources[indexOf(value)];
          const uint32_t before = own;
          const Op op = function[value].op;
          if (op == Op::Load && own == 0 && function.access(value).space < Space::Registers) own = 1U << loads++ % 32;
          if (op == Op::Load && function.access(value).space >= Space::Lds)
            own |= sources[indexOf(function.operand(value, kAddress))];
          for (const Value operand : function.operands(value)) own |= hasEffect(op) ? 0 : sources[indexOf(operand)];
          changed |= own != before;
        }
      }
    }
  }
  return sources;
}

class TaintWatcher final : public CompanionWalk {
 public:
  explicit TaintWatcher(Function& function)
      : CompanionWalk(function, function.maskBitsType(), false), sources_(findSources(function)) {}

 private:
  [[nodiscard]] bool needsCompanion(Value phi) const override { return sources_[indexOf(phi)] != 0; }

  void visitEnd(const Terminator& end) override {
    if (end.exit == Exit::Branch) use(taintOf({builder_, end.condition}), sources_[indexOf(end.condition)]);
  }

  Expr taintOf(Expr e) { return companionOf(e); }
  Expr constant(uint64_t lanes) { return {builder_, function_.constant(function_.maskBitsType(), lanes)}; }
  [[nodiscard]] uint32_t sourcesOf(Expr e) const { return sources_[indexOf(e.value())]; }
  Expr allIf(Expr condition) { return select(condition, constant(~uint64_t{0}), constant(0)); }
  Expr allIfAny(Expr lanes) { return allIf(ne(lanes, 0)); }
  Expr lanesOf(Expr mask) { return mask.perLane() ? ballot(mask) : allIf(mask); }

  void visit(Expr e) override {
    const bool isAccess = accessesMemory(e.op()) && function_.access(e.value()).space != Space::Watch;
    if (isAccess) watchOperands(e);
    function_.blocks[builder_.block()].body.push_back(e.value());
    if (sourcesOf(e) == 0) return;
    if (!isAccess) {
      companions_[indexOf(e.value())] = follow(e).value();
    } else if (function_.access(e.value()).space < Space::Lds) {
      answerFor(e);  // Before the observer is shown another access.
    }
  }

  Expr follow(Expr e) {
    switch (e.op()) {
      case Op::Extract: return e[0].op() == Op::Load ? followLoad(e[0], e.inst().imm) : followLibrary(e);
      case Op::Library: return {};
      case Op::Select: {
        const Expr first = taintOf(e[1]);
        const Expr second = taintOf(e[2]);
        if (first.is(second)) return taintOf(e[0]) | first;
        return taintOf(e[0]) | (lanesOf(e[0]) & first) | (~lanesOf(e[0]) & second);
      }
      case Op::And:
      case Op::Or: {
        if (e.type() != Type::B1) break;
        // One side may settle the result, as in `i < n && data[i] > 0`.
        const auto leavesOpen = [&](Expr side) { return e.op() == Op::And ? lanesOf(side) : ~lanesOf(side); };
        return (taintOf(e[0]) & (taintOf(e[1]) | leavesOpen(e[1]))) | (taintOf(e[1]) & leavesOpen(e[0]));
      }
      case Op::Eq:
        // One sound lane settles that a mask is not empty.
        if (e[0].op() != Op::Ballot || !e[1].isConstant(0)) break;
        return allIf(ne(taintOf(e[0][0]), 0) & eq(e[0] & ~taintOf(e[0][0]), 0));
      case Op::Ballot: return allIfAny(taintOf(e[0]));
      case Op::ReadLane: return allIf(isBitSet(taintOf(e[0]), e[1])) | taintOf(e[1]);
      case Op::ReadFirstLane: return allIfAny(taintOf(e[0]) & lanesOf(e[1]) & (constant(0) - lanesOf(e[1])));
      case Op::Permute: return lanesOf(isBitSet(taintOf(e[0]), e[1])) | taintOf(e[1]);
      default: break;
    }
    return ofOperands(e, 0, e.inst().operandCount);
  }

  Expr ofOperands(Expr e, unsigned first, unsigned count) {
    Expr taint = constant(0);
    for (unsigned index = first; index < first + count; ++index) taint = taint | taintOf(e[index]);
    return taint;
  }

  Expr followLibrary(Expr word) {
    const Expr call = word[0];
    const LibraryCall what = LibraryCall::decode(call.inst().imm);
    if (what.function == LibraryFunction::PushPermute)
      return allIfAny(ofOperands(call, 0, 2) & lanesOf(ne(call[2], 0)));
    // A sum rests on one row of A and one column of B. These are the lanes that hold them, for each lane's sum.
    const MatrixProduct product = MatrixProduct::of(what);
    const unsigned lanes = function_.waveSize();
    const unsigned index = word.inst().imm;
    const auto holdersOf = [&](unsigned block, unsigned line) {
      uint64_t holders = 0;
      for (unsigned k = 0; k < product.depth; ++k)
        holders |= uint64_t{1} << product.factorSlot(lanes, block, line, k).lane;
      return holders;
    };
    LaneValues ofA{};
    LaneValues ofB{};
    for (unsigned block = 0; block < product.blocks; ++block) {
      for (unsigned row = 0; row < product.size; ++row) {
        for (unsigned column = 0; column < product.size; ++column) {
          const MatrixSlot slot = product.sumSlot(lanes, block, row, column);
          if (slot.word != index - index % product.wordsPerSum()) continue;
          ofA.at(slot.lane) = holdersOf(block, row);
          ofB.at(slot.lane) = holdersOf(block, column);
        }
      }
    }
    const unsigned words = product.factorWords(lanes);
    const auto through = [&](const LaneValues& holders, unsigned first) {
      const Expr table = word.with(function_.laneConstant(function_.maskBitsType(), holders));
      return lanesOf(ne(table & ofOperands(call, first, words), 0));
    };
    return through(ofA, 0) | through(ofB, words) | taintOf(call[2 * words + index]);
  }

  /// The words with which the watch of an access begins.
  std::vector<Expr> describe(Expr access, uint32_t sources) {
    std::vector words{access.literal(Type::B32, sources)};
    if (const Space space = function_.access(access.value()).space; space == Space::Global || space == Space::Buffer)
      return words;
    const auto [lowHalf, highHalf] = flatAddress(access, 0);
    words.insert(words.end(), {lowHalf, highHalf});
    return words;
  }

  /// A load's companion is the answer of its watch.
  Expr answerFor(Expr load) {
    Value& answer = companions_[indexOf(load.value())];
    if (answer == Value::None) {
      builder_.setPc(load.inst().pc);
      answer = emitWatch({WatchKind::TaintLoad, function_.access(load.value()).bytes}, load[kMask],
                         describe(load, sourcesOf(load)))
                   .value();
    }
    return load.with(answer);
  }

  Expr followLoad(Expr load, unsigned word) {
    const auto half = [&](unsigned lane) {
      return apply(Op::ReadLane, answerFor(load), load.literal(Type::B32, lane));
    };
    Expr taint = function_.waveSize() == 32 ? half(2 * word) : pack(half(2 * word), half(2 * word + 1));
    if (!load.perLane()) taint = allIfAny(taint);
    return function_.access(load.value()).space < Space::Lds ? taint : taint | taintOf(load[kAddress]);
  }

  void use(Expr lanes, uint32_t sources) {
    if (!lanes.isConstant(0))
      emitWatch({WatchKind::TaintUse}, toMask(lanes), std::array{lanes.literal(Type::B32, sources)});
  }

  void watchOperands(Expr access) {
    const MemoryAccess what = function_.access(access.value());
    const bool loads = access.op() == Op::Load;
    // No address in LDS or scratch can make a load fault, so a table look-up there only passes the taint on.
    if (loads && what.space >= Space::Lds) return;
    const bool mayKeep = access.op() == Op::Store &&
                         (what.space == Space::Flat || what.space == Space::Lds || what.space == Space::Scratch);
    uint32_t sources = 0;
    for (const Value operand : function_.operands(access.value())) sources |= sources_[indexOf(operand)];
    Expr data = mayKeep ? constant(0) : ofOperands(access, kData, function_.dataWords(access.value()));
    if (what.space == Space::Buffer && !data.isConstant(0))
      data = data & lanesOf(ltU(zext(access[kAddress]) + what.offset, zext(access[kLimit])));
    const Expr inActiveLanes = (ofOperands(access, kAddress, kData - kAddress) | data) & lanesOf(access[kMask]);
    use(loads ? inActiveLanes : inActiveLanes | taintOf(access[kMask]), sources);
    if (!mayKeep) return;
    std::vector<Expr> words = describe(access, sources);
    for (unsigned word = 0; word < what.words(); ++word) {
      const Expr taint = taintOf(access[kData + word]);
      words.insert(words.end(), {taint.isWide() ? low(taint) : taint, taint.isWide() ? high(taint) : taint.like(0)});
    }
    emitWatch({WatchKind::TaintStore, what.bytes}, access[kMask], words);
  }

  const std::vector<uint32_t> sources_;
};

}  // namespace

void watchTaint(ir::Function& function) { TaintWatcher(function).run(); }

}  // namespace gfxrun::translator
