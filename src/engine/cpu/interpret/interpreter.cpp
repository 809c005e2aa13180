#include "engine/cpu/interpret/interpreter.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "engine/cpu/interpret/steps.h"
#include "engine/cpu/schedule/wave.h"
#include "ir/core/evaluate.h"

namespace gfxrun::engine {
namespace {

using namespace ir;

struct Interpreted : Executable {
  uint64_t serial = 0;
  std::vector<Step> steps;
  std::vector<std::byte> constants;  ///< The start of the frame.
  uint32_t frameSize = 0;
};

void interpret(abi::WaveContext* context) {
  Wave& wave = Wave::of(context);
  Activation& own = *wave.running;
  const auto& program = static_cast<const Interpreted&>(wave.runningCode());
  if (std::exchange(own.frameOwner, program.serial) != program.serial) {
    own.frame.reserve(program.frameSize);
    std::ranges::copy(program.constants, own.frame.data());
  }
  program.steps[0].handler(program.steps.data(), own.frame.data(), context);
}

constexpr uint32_t kScalarSize = 8;
constexpr uint32_t kLineSize = 64;

/// A place in the frame that is not yet decided: part of a slot, or of the constants.
struct Ref {
  static constexpr uint32_t kConstants = ~0U;
  uint32_t slot = kConstants;
  uint32_t offset = 0;
};

/// Slots whose lives do not overlap share memory, which keeps the frame in the first-level cache.
class Assembler {
 public:
  Assembler(const Function& function, abi::HostIsa isa)
      : function_(function), isa_(isa), refs_(function.insts.size()), forms_(function.insts.size()) {}

  std::unique_ptr<Interpreted> assemble() {
    for (uint32_t index = 0; index < function_.insts.size(); ++index) declare(static_cast<Value>(index));
    std::vector<uint32_t> starts;
    for (block_ = 0; block_ < function_.blocks.size(); ++block_) {
      starts.push_back(steps_.size());
      for (const Value value : function_.blocks[block_].body) emit(value);
      emitEnd(function_.blocks[block_].end);
    }
    std::multimap<uint32_t, uint32_t> loops;
    for (const auto& [position, target] : jumps_) {
      steps_[position].imm = int64_t{starts[target]} - position;
      if (starts[target] <= position) loops.emplace(starts[target], position);
    }
    for (Slot& slot : slots_) {
      for (auto loop = loops.upper_bound(slot.first); loop != loops.end() && loop->first <= slot.last; ++loop)
        slot.last = std::max(slot.last, loop->second);
    }
    return link();
  }

 private:
  struct Slot {
    uint32_t size;
    uint32_t first = ~0U;
    uint32_t last = 0;
    uint32_t offset = 0;
  };
  /// A uniform value spread over the lanes, and a mask as bits. Each is made once in a block.
  struct Forms {
    BlockId splatBlock = ~0U;
    Ref splat;
    BlockId ballotBlock = ~0U;
    Ref ballot;
  };

  [[nodiscard]] uint32_t vectorSize(Type type = Type::B32) const {
    return function_.waveSize() * (type == Type::B64 ? 8 : 4);
  }

  Ref newSlot(uint32_t size) {
    slots_.push_back({size});
    return {static_cast<uint32_t>(slots_.size() - 1), 0};
  }

  Step& add(Handler handler, std::array<Ref, 4> refs, uint64_t imm = 0) {
    for (const Ref ref : refs) {
      if (ref.slot == Ref::kConstants) continue;
      Slot& slot = slots_[ref.slot];
      slot.last = steps_.size();
      slot.first = std::min(slot.first, slot.last);
    }
    stepRefs_.push_back(refs);
    return steps_.emplace_back(Step{.handler = handler, .imm = imm});
  }
  Step& add(StepKind kind, std::array<Ref, 4> refs, uint64_t imm = 0) {
    return add(stepHandler(isa_, function_.waveSize(), kind), refs, imm);
  }

  Ref constant(Value value, unsigned lanes) {
    const Inst& inst = function_[value];
    const size_t width = inst.type == Type::B64 || lanes == 1 ? 8 : 4;
    const size_t alignment = lanes == 1 ? kScalarSize : kLineSize;
    const size_t offset = (constants_.size() + alignment - 1) / alignment * alignment;
    constants_.resize(offset + lanes * width);
    for (unsigned lane = 0; lane < lanes && inst.op != Op::Undef; ++lane) {
      const uint64_t bits = function_.constantInLane(value, lane);
      const uint64_t stored = inst.type == Type::B1 ? 0 - bits : bits;
      std::memcpy(&constants_[offset + lane * width], &stored, width);
    }
    return {Ref::kConstants, static_cast<uint32_t>(offset)};
  }

  [[nodiscard]] bool isConstant(Value value) const {
    return function_.isConstantInEachLane(value) || function_[value].op == Op::Undef;
  }

  void declare(Value value) {
    const Inst& inst = function_[value];
    Ref& ref = refs_[indexOf(value)];
    if (isConstant(value)) {
      ref = constant(value, inst.perLane ? function_.waveSize() : 1);
    } else if (accessesMemory(inst.op) || inst.op == Op::Library) {
      const unsigned words =
          std::max(function_.tupleWords(value), inst.op == Op::Library ? 0 : function_.dataWords(value));
      ref = newSlot(inst.perLane ? words * vectorSize() : 2 * kLineSize);
    } else if (inst.op != Op::Extract) {
      ref = newSlot(inst.perLane ? vectorSize(inst.type) : kScalarSize);
      if (isLeaf(inst.op))
        add(inst.op == Op::Input     ? StepKind::Input
            : inst.op == Op::Kernarg ? StepKind::Kernarg
                                     : StepKind::LocalId,
            {ref}, inst.imm);
    }
  }

  Ref own(Value value) { return refs_[indexOf(value)]; }

  void copy(Ref to, Value from, bool perLane) {
    const bool wide = function_[from].type == Type::B64;
    const StepKind kind = !perLane                  ? StepKind::CopyScalar
                          : function_[from].perLane ? (wide ? StepKind::CopyLanes64 : StepKind::CopyLanes32)
                                                    : (wide ? StepKind::Splat64 : StepKind::Splat32);
    add(kind, {to, own(from)});
  }

  Ref lanes(Value value) {
    if (function_[value].perLane) return own(value);
    Forms& forms = forms_[indexOf(value)];
    if (isConstant(value)) {
      if (std::exchange(forms.splatBlock, 0) != 0) forms.splat = constant(value, function_.waveSize());
    } else if (std::exchange(forms.splatBlock, block_) != block_) {
      copy(forms.splat = newSlot(vectorSize(function_[value].type)), value, true);
    }
    return forms.splat;
  }

  Ref bits(Value mask) {
    Forms& forms = forms_[indexOf(mask)];
    if (std::exchange(forms.ballotBlock, block_) != block_)
      add(StepKind::Ballot, {forms.ballot = newSlot(kScalarSize), lanes(mask)});
    return forms.ballot;
  }

  /// Lays operands end to end.
  Ref gather(Ref to, std::span<const Value> operands) {
    for (uint32_t index = 0; index < operands.size(); ++index)
      copy({to.slot, index * vectorSize()}, operands[index], true);
    return to;
  }

  void emitAccess(Value value) {
    const Inst& inst = function_[value];
    const auto operands = function_.operands(value);
    const auto data = operands.subspan(kData, function_.dataWords(value));
    const Ref place = inst.op == Op::Store && data.size() == 1 ? lanes(data[0]) : gather(own(value), data);
    const std::array<Ref, 4> refs{place, bits(operands[kMask]),
                                  inst.perLane ? lanes(operands[kAddress]) : own(operands[kAddress])};
    if (function_.access(value).space == Space::Buffer)
      add(StepKind::SetBuffer, {Ref{}, own(operands[kBase]), own(operands[kLimit])});
    add(StepKind::Access, refs, inst.imm);
    add(nullptr, {},
        abi::AccessSite{inst.pc, static_cast<uint8_t>(accesses_++ % abi::kRangesPerKernel), inst.polls, inst.op,
                        inst.perLane}
            .encode());
  }

  void emit(Value value) {
    const Inst& inst = function_[value];
    const auto operands = function_.operands(value);
    Ref& result = refs_[indexOf(value)];
    switch (inst.op) {
      case Op::Extract:
        result = {own(operands[0]).slot, static_cast<uint32_t>(inst.imm) * (inst.perLane ? vectorSize() : 4)};
        break;
      case Op::Ballot: result = bits(operands[0]); break;
      case Op::ToMask: add(StepKind::ToMask, {result, own(operands[0])}); break;
      case Op::ReadLane: add(StepKind::ReadLane, {result, lanes(operands[0]), own(operands[1])}); break;
      case Op::ReadFirstLane: add(StepKind::ReadFirstLane, {result, lanes(operands[0]), bits(operands[1])}); break;
      case Op::Permute:
        if (inst.perLane) {
          add(StepKind::Permute, {result, lanes(operands[0]), lanes(operands[1])});
        } else {
          copy(result, operands[0], false);
        }
        break;
      case Op::Library:
        add(StepKind::Library, {result, gather(newSlot(operands.size() * vectorSize()), operands)}, inst.imm);
        break;
      case Op::Service: add(StepKind::Service, {result, own(operands[0])}, inst.imm).c = inst.pc; break;
      case Op::Load:
      case Op::Store:
      case Op::Atomic: emitAccess(value); break;
      default: {
        std::array<Ref, 4> refs{result};
        for (size_t index = 0; index < operands.size(); ++index)
          refs.at(index + 1) = inst.perLane ? lanes(operands[index]) : own(operands[index]);
        const bool wide = isGeneric(inst.op) && function_[operands[genericOperand(inst.op)]].type == Type::B64;
        add(laneWiseHandler(isa_, inst.perLane ? function_.waveSize() : 1, inst.op, wide), refs);
      }
    }
  }

  /// Phis change together, so one that another reads is set aside first.
  void emitEdge(BlockId target, bool mayFallThrough) {
    const Block& block = function_.blocks[target];
    const unsigned edge = block.predecessorIndex(block_);
    std::map<Value, Ref> setAside;
    for (const Value phi : block.phis) {
      const Value from = function_.operand(phi, edge);
      if (from == phi || function_[from].op != Op::Phi || function_[from].block != target || setAside.contains(from))
        continue;
      copy(setAside[from] = newSlot(slots_[own(from).slot].size), from, function_[from].perLane);
    }
    for (const Value phi : block.phis) {
      const Value from = function_.operand(phi, edge);
      if (from == phi) continue;
      const Ref to = own(phi);
      const auto aside = setAside.find(from);
      if (aside != setAside.end()) std::swap(refs_[indexOf(from)], aside->second);
      copy(to, from, function_[phi].perLane);
      if (aside != setAside.end()) std::swap(refs_[indexOf(from)], aside->second);
    }
    if (!mayFallThrough || target != block_ + 1) jump(StepKind::Jump, {}, target);
  }

  void jump(StepKind kind, Ref condition, BlockId target) {
    jumps_.emplace_back(steps_.size(), target);
    add(kind, {Ref{}, condition});
  }

  void emitEnd(const Terminator& end) {
    if (end.exit == Exit::Return) add(StepKind::Return, {});
    if (end.exit == Exit::Trap) add(StepKind::Trap, {}, static_cast<uint64_t>(end.trap)).c = end.pc;
    if (end.exit == Exit::Jump) emitEdge(end.targets[0], true);
    if (end.exit != Exit::Branch) return;
    const bool farWhenTrue = end.targets[0] != block_ + 1;
    const BlockId far = end.targets[farWhenTrue ? 0 : 1];
    if (function_.blocks[far].phis.empty()) {
      jump(farWhenTrue ? StepKind::JumpIf : StepKind::JumpUnless, own(end.condition), far);
    } else {
      const size_t skip = steps_.size();
      add(farWhenTrue ? StepKind::JumpUnless : StepKind::JumpIf, {Ref{}, own(end.condition)});
      emitEdge(far, false);
      steps_[skip].imm = steps_.size() - skip;
    }
    emitEdge(end.targets[farWhenTrue ? 1 : 0], true);
  }

  std::unique_ptr<Interpreted> link() {
    auto end = static_cast<uint32_t>(constants_.size() + 2 * kLineSize * kScalarSize);
    std::map<uint32_t, std::vector<uint32_t>> freeBySize;
    std::vector<std::vector<uint32_t>> endingAt(steps_.size());
    for (uint32_t position = 0; position < steps_.size(); ++position) {
      const std::array fields{&steps_[position].result, &steps_[position].a, &steps_[position].b, &steps_[position].c};
      for (size_t index = 0; index < fields.size(); ++index) {
        const Ref ref = stepRefs_[position].at(index);
        *fields.at(index) += ref.offset;
        if (ref.slot == Ref::kConstants) continue;
        Slot& slot = slots_[ref.slot];
        if (slot.offset == 0) {
          std::vector<uint32_t>& free = freeBySize[slot.size];
          if (free.empty()) {
            const uint32_t alignment = std::min(slot.size, kLineSize);
            end = free.emplace_back((end + alignment - 1) / alignment * alignment) + slot.size;
          }
          slot.offset = free.back();
          free.pop_back();
          endingAt[slot.last].push_back(ref.slot);
        }
        *fields.at(index) += slot.offset;
      }
      for (const uint32_t slot : endingAt[position]) freeBySize[slots_[slot].size].push_back(slots_[slot].offset);
    }
    auto program = std::make_unique<Interpreted>();
    program->steps = std::move(steps_);
    program->constants = std::move(constants_);
    program->frameSize = end;
    return program;
  }

  const Function& function_;
  abi::HostIsa isa_;
  BlockId block_ = 0;
  unsigned accesses_ = 0;
  std::vector<Ref> refs_;
  std::vector<Forms> forms_;
  std::vector<Slot> slots_;
  std::vector<Step> steps_;
  std::vector<std::array<Ref, 4>> stepRefs_;
  std::vector<std::pair<uint32_t, BlockId>> jumps_;
  std::vector<std::byte> constants_;
};

}  // namespace

std::unique_ptr<Executable> makeInterpreted(const Function& function, abi::HostIsa isa) {
  static std::atomic<uint64_t> made = 0;
  std::unique_ptr<Interpreted> program = Assembler(function, isa).assemble();
  program->serial = ++made;
  program->traits = function.traits;
  program->entry = interpret;
  return program;
}

}  // namespace gfxrun::engine
