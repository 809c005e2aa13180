#include "translator/instrument/instrument.h"

#include <algorithm>
#include <set>
#include <utility>

namespace gfxrun::translator {

using namespace ir;
using observe::Event;
using observe::LdsRole;
using observe::WatchKind;

namespace {

bool usesLds(const Function& function, Value value) {
  return accessesMemory(function[value].op) && function.access(value).space == Space::Lds;
}

/// Makes each load end at the last word that is used. Compilers do not widen a coherent one, and cut to 12 bytes it
/// would no longer move in one piece.
void trimLoads(Function& function) {
  std::vector<uint8_t> usedWords(function.insts.size());
  for (const Block& block : function.blocks) {
    for (const Value value : block.body) {
      if (function[value].op != Op::Extract) continue;
      uint8_t& used = usedWords[indexOf(function.operand(value, 0))];
      used = std::max<uint8_t>(used, function[value].imm + 1);
    }
  }
  for (uint32_t index = 0; index < usedWords.size(); ++index) {
    Inst& inst = function.insts[index];
    if (inst.op != Op::Load || usedWords[index] == 0 || MemoryAccess::decode(inst.imm).isCoherent()) continue;
    MemoryAccess access = MemoryAccess::decode(inst.imm);
    access.bytes = std::min<unsigned>(access.bytes, 4 * usedWords[index]);
    inst.imm = access.encode();
  }
}

class LdsWatcher {
 public:
  LdsWatcher(Function& function, const Polls& polls) : function_(function), polls_(polls) {}

  void run() {
    for (const Block& block : function_.blocks) survey(block);
    rebuild(function_, [this](Expr e) {
      // A wave may give way just before it reads a flag, so the event must come after the read.
      if (flag_ != Value::None) watchReads(e.with(std::exchange(flag_, Value::None)), LdsRole::Flag);
      const Value value = e.value();
      if (!usesLds(function_, value)) return Expr{};
      if (e.op() == Op::Store) {
        watchWrite(e);
      } else if (spins(value)) {
        flag_ = value;  // Its result is used, so something follows it in its block.
      } else if (runs_.contains(value)) {
        watchReads(e, roleOf(value));
      }
      return Expr{};
    });
  }

 private:
  [[nodiscard]] LdsRole roleOf(Value value) const {
    return polls_.contains(value) ? observe::ldsRoleOf(polls_.at(value)) : LdsRole::Data;
  }
  [[nodiscard]] bool spins(Value value) const { return roleOf(value) == LdsRole::Flag; }

  /// Finds the runs: the reads that share an address and a mask, with no write or barrier between them. An unrolled
  /// loop then costs one call.
  void survey(const Block& block) {
    std::map<std::pair<Value, Value>, std::vector<Value>*> open;
    uint32_t lastPc = 0;
    for (const Value value : block.body) {
      const bool inLds = usesLds(function_, value);
      const Op op = function_[value].op;
      if (inLds && std::exchange(lastPc, function_[value].pc) == function_[value].pc) seconds_.insert(value);
      if (inLds && op == Op::Load && !spins(value)) {
        auto*& run = open[{function_.operand(value, kAddress), function_.operand(value, kMask)}];
        if (run == nullptr || run->size() == observe::kMostLdsParts) run = &runs_[value];
        run->push_back(value);
      } else if (inLds || op == Op::Service || (accessesMemory(op) && function_.access(value).space == Space::Flat)) {
        open.clear();
        if (inLds) runs_[value] = {value};
      }
    }
  }

  void watchReads(Expr first, LdsRole role) {
    const std::vector<Value>& run = runs_.at(first.value());
    int32_t nearest = INT32_MAX;
    for (const Value value : run) nearest = std::min(nearest, function_.access(value).offset);
    LaneValues parts{};
    LaneValues pcs{};
    for (size_t index = 0; index < run.size(); ++index) {
      const MemoryAccess access = function_.access(run[index]);
      parts.at(index) = std::bit_cast<uint32_t>(observe::LdsPart{static_cast<uint32_t>(access.offset - nearest),
                                                                 access.bytes, seconds_.contains(run[index])});
      pcs.at(index) = function_[run[index]].pc;
    }
    emitWatch({first.op() == Op::Load ? WatchKind::LdsReads : WatchKind::LdsAtomic, static_cast<uint8_t>(run.size()),
               static_cast<uint8_t>(role)},
              first[kMask],
              std::array{first[kAddress] + nearest, first.with(function_.laneConstant(Type::B32, parts)),
                         first.with(function_.laneConstant(Type::B32, pcs))});
  }

  void watchWrite(Expr store) {
    const MemoryAccess access = function_.access(store.value());
    std::vector words{store[kAddress] + access.offset};
    for (unsigned word = 0; word < access.words(); ++word) words.push_back(store[kData + word]);
    emitWatch({WatchKind::LdsWrite, access.bytes, seconds_.contains(store.value())}, store[kMask], words);
  }

  Function& function_;
  const Polls& polls_;
  std::map<Value, std::vector<Value>> runs_;  ///< By their first access.
  std::set<Value> seconds_;
  Value flag_ = Value::None;
};

void watchPolls(Function& function, const Polls& polls) {
  if (polls.empty()) return;
  rebuild(function, [&](Expr e) {
    if (const auto poll = polls.find(e.value()); poll != polls.end() && !usesLds(function, e.value())) {
      const auto [lowHalf, highHalf] = flatAddress(e, 0);
      emitWatch({WatchKind::Poll, 0, static_cast<uint8_t>(poll->second)}, e[kMask], std::array{lowHalf, highHalf});
    }
    return Expr{};
  });
}

/// Lets the engine tell later, from a count, that a barrier lies between two accesses.
void countBarriers(Function& function) {
  rebuild(function, [](Expr e) {
    if (!isBarrier(e.inst())) return Expr{};
    const Expr barrier = e.with(e.builder().reemit(e.value()));
    emitWatch({WatchKind::Passed}, e.literal(Type::B1, 1), std::array{e.literal(Type::B32, 0)});
    return barrier;
  });
}

void watchArrivals(Function& function) {
  rebuild(function, [](Expr e) {
    if (isBarrier(e.inst()))
      emitWatch({WatchKind::Arrives}, e.literal(Type::B1, 1), std::array{e.literal(Type::B32, 0)});
    return Expr{};
  });
}

/// Compilers put waits and invalidations around every barrier. Those order nothing between groups unless the kernel
/// can read a flag.
void dropIdleFences(Function& function, const Polls& polls) {
  const auto is = [&](Value value, Service service) {
    return function[value].op == Op::Service && static_cast<Service>(function[value].imm) == service;
  };
  const auto mayReadFlag = [&](Value value) {
    if (!accessesMemory(function[value].op)) return is(value, Service::GridBarrier);
    const MemoryAccess access = function.access(value);
    return access.space == Space::Registers ||
           (access.space < Space::Lds && access.isCoherent() && function[value].op != Op::Store);
  };
  if (!polls.empty() || std::ranges::any_of(function.blocks, [&](const Block& block) {
        return std::ranges::any_of(block.body, mayReadFlag);
      }))
    return;
  for (Block& block : function.blocks) {
    std::erase_if(block.body, [&](Value value) {
      return is(value, Service::Release) ||
             (is(value, Service::Acquire) &&
              function.constantOf(function.operand(value, 0)) < static_cast<uint64_t>(Scope::Device));
    });
  }
}

/// Drops the watches whose answers nothing needs, such as those of floats that are only compared.
void dropIdleQuestions(Function& function) {
  const auto asks = [&](Value value) {
    return function[value].op == Op::Atomic && function.access(value).space == Space::Watch;
  };
  std::vector<bool> isNeeded(function.insts.size());
  std::vector<Value> pending;
  for (const Block& block : function.blocks) {
    std::ranges::copy_if(block.body, std::back_inserter(pending),
                         [&](Value value) { return hasEffect(function[value].op) && !asks(value); });
    if (block.end.exit == Exit::Branch) pending.push_back(block.end.condition);
  }
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (isNeeded[indexOf(value)]) continue;
    isNeeded[indexOf(value)] = true;
    pending.insert(pending.end(), function.operands(value).begin(), function.operands(value).end());
  }
  for (Block& block : function.blocks) {
    for (auto* list : {&block.phis, &block.body})
      std::erase_if(*list, [&](Value value) { return !isNeeded[indexOf(value)]; });
  }
}

/// Adds a Yield to every loop.
void watchLoops(Function& function) {
  const Value operand = function.constant(Type::B64, kOnlyPolls);
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    Block& block = function.blocks[id];
    if (std::ranges::none_of(block.end.successors(), [id](BlockId next) { return next <= id; })) continue;
    block.body.push_back(function.create({.op = Op::Service,
                                          .type = Type::B64,
                                          .block = id,
                                          .pc = block.end.pc,
                                          .imm = static_cast<uint64_t>(Service::Yield)},
                                         {&operand, 1}));
  }
}

}  // namespace

Expr emitWatch(observe::Watch watch, Expr mask, std::span<const Expr> words, Expr address) {
  const bool answers = watch.answers();
  const Value zero = mask.function().constant(Type::B32, 0);
  std::vector operands{mask.value(), address ? address.value() : zero, mask.function().constant(Type::B64, 0), zero};
  for (const Expr word : words) operands.push_back(word.value());
  const MemoryAccess access{std::bit_cast<int32_t>(watch), static_cast<uint8_t>(4 * words.size()), Space::Watch,
                            answers ? AtomicOp::Swap : AtomicOp::None};
  const Expr result = mask.with(mask.builder().emit(answers ? Op::Atomic : Op::Store, operands, access.encode()));
  return answers ? extract(result, 0) : Expr{};
}

std::pair<Expr, Expr> flatAddress(Expr access, unsigned word) {
  const MemoryAccess what = access.function().access(access.value());
  const int64_t offset = what.offset + 4 * word;
  const Expr address = access[kAddress];
  if (what.space == Space::Lds) return {address + offset, address.like(kSharedAperture >> 32)};
  if (what.space == Space::Scratch) return {address + offset, address.like(kPrivateAperture >> 32)};
  const Expr flat = (what.space == Space::Buffer ? access[kBase] + zext(address) : address) + offset;
  return {low(flat), high(flat)};
}

void instrument(Function& function, observe::Events events) {
  if (events.has(Event::LostLanes)) watchLostLanes(function);
  if (events.has(Event::ExactLoads)) trimLoads(function);
  const Polls polls = events.has(Event::Poll) ? findPolls(function) : Polls{};
  if (events.has(Event::LdsAccess)) narrowSpeculatedReads(function, polls);
  function.traits.groupsRepeat = events.has(Event::Poll) && groupsRepeat(function, polls);
  if (events.has(Event::Fence) && events.has(Event::Poll)) dropIdleFences(function, polls);
  if (events.has(Event::LdsAccess)) LdsWatcher(function, polls).run();
  watchPolls(function, polls);
  if (function.traits.groupsRepeat && events.has(Event::Barrier) && events.has(Event::GlobalAccess))
    countBarriers(function);
  if (!function.traits.groupsRepeat && observe::letsLdsWait(events)) watchArrivals(function);
  if (events.has(Event::Taint)) watchTaint(function);
  if (events.has(Event::SpecialFloat)) watchFloats(function);
  if (events.has(Event::Taint) || events.has(Event::SpecialFloat)) dropIdleQuestions(function);
  if (events.has(Event::Loop)) watchLoops(function);
}

}  // namespace gfxrun::translator
