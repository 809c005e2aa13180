#include "translator/codegen/cpu/emitter.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>

#include "translator/codegen/cpu/access.h"
#include "translator/codegen/cpu/emit.h"
#include "translator/codegen/lane_wise.h"

namespace gfxrun::translator {

using abi::WaveContext;
using ir::Op;
using llvm::Value;

Emitter::Emitter(llvm::Module& module, const ir::Function& source, const abi::Request& wanted, const Pieces* pieces)
    : function(source),
      request(wanted),
      b(module.getContext(), source.waveSize(), wanted.isa),
      pieces_(pieces),
      target_(llvm::Function::Create(
          pieces == nullptr
              ? llvm::FunctionType::get(b.getVoidTy(), {b.getPtrTy()}, false)
              : llvm::FunctionType::get(b.getInt64Ty(), {b.getPtrTy(), b.getPtrTy(), b.getInt32Ty()}, false),
          llvm::Function::ExternalLinkage, "wave", module)),
      held_(source.insts.size()),
      useCounts_(source.insts.size()) {
  for (const ir::Value used : source.operandPool) ++useCounts_[indexOf(used)];
  target_->addFnAttr(llvm::Attribute::NoUnwind);
  target_->addFnAttr(llvm::Attribute::NoRedZone);  // Rare calls are hidden in inline assembly.
  target_->addFnAttr("no-jump-tables", "true");
  target_->addFnAttr("no-builtins");
  target_->addFnAttr("warn-stack-size", std::to_string(abi::kWaveStackSize / 2));
  target_->addFnAttr("prefer-vector-width", "512");
  target_->addFnAttr("min-legal-vector-width", "512");
  if (source.traits.flushDenormals) target_->addFnAttr("denormal-fp-math", "preserve-sign,preserve-sign");
  findRarelyNeeded();
  if (b.hasAvx512()) findPairedLoads();
  inCycle_ = ir::blocksInCycles(source);
  shapelessOutsideLoops_ = std::ranges::count_if(source.insts, [this](const ir::Inst& inst) {
    return ir::accessesMemory(inst.op) && inst.perLane && inst.shape == ir::kNoShape && !inCycle_[inst.block] &&
           ir::MemoryAccess::decode(inst.imm).space != ir::Space::Scratch &&
           ir::MemoryAccess::decode(inst.imm).space != ir::Space::Registers;
  });
  for (const ir::Inst& inst : source.insts) {
    if (inst.op == Op::Load && mustNotTear(inst)) polledSizes_.insert(ir::MemoryAccess::decode(inst.imm).bytes);
  }
  matrices_ = std::make_unique<InlineProducts>(*this);
  b.SetInsertPoint(newBlock());
  lookahead_ = std::make_unique<Lookahead>(*this, llvm::cast<llvm::Instruction>(b.CreateFreeze(b.getFalse())));
}

bool Emitter::mustNotTear(const ir::Inst& access) const {
  const auto what = ir::MemoryAccess::decode(access.imm);
  return (what.space == ir::Space::Global || what.space == ir::Space::Flat) && (what.bytes == 8 || what.bytes == 16) &&
         (what.isCoherent() || access.polls || (access.op == Op::Store && polledSizes_.contains(what.bytes)));
}

std::optional<ir::Shape> Emitter::likelyShapeOf(ir::Value access) {
  if (!hopes_) hopes_.emplace(function, ir::LaneOffsetAnalysis::Mode::Hopeful);
  return hopes_->shapeOf(access);
}

bool Emitter::isRareWatch(const ir::Inst& inst) const {
  const auto access = ir::MemoryAccess::decode(inst.imm);
  if (!ir::accessesMemory(inst.op) || access.space != ir::Space::Watch) return false;
  const observe::WatchKind kind = observe::Watch::of(access).kind;
  return kind >= observe::WatchKind::Poll || (kind <= observe::WatchKind::LdsWrite && function.traits.groupsRepeat);
}

void Emitter::findRarelyNeeded() {
  // Each rare path gets its own copy, so only short computations qualify.
  constexpr unsigned kMostCopied = 8;
  std::vector<unsigned> cost(function.insts.size());
  rarelyNeeded_.assign(function.insts.size(), false);
  for (const ir::Block& block : function.blocks) {
    for (const ir::Value value : block.body) {
      if (!function[value].perLane || !ir::isEvaluable(function[value].op)) continue;
      if (pieces_ != nullptr && pieces_->slotOf(value)) continue;
      unsigned total = 1;
      for (const ir::Value operand : function.operands(value)) total += cost[indexOf(operand)];
      rarelyNeeded_[indexOf(value)] = total <= kMostCopied;
      cost[indexOf(value)] = total <= kMostCopied ? total : 0;
    }
  }
  for (const ir::Block& block : function.blocks) {
    for (const ir::Value phi : block.phis) {
      for (const ir::Value operand : function.operands(phi)) rarelyNeeded_[indexOf(operand)] = false;
    }
  }
  for (const ir::Block& block : llvm::reverse(function.blocks)) {
    for (const ir::Value value : llvm::reverse(block.body)) {
      for (unsigned index = 0; index < function[value].operandCount && !rarelyNeeded_[indexOf(value)]; ++index) {
        const bool isShapedAddress = index == ir::kAddress && function[value].shape != ir::kNoShape;
        if (!isShapedAddress && (index < ir::kData || !isRareWatch(function[value])))
          rarelyNeeded_[indexOf(function.operand(value, index))] = false;
      }
    }
  }
}

void Emitter::findPairedLoads() {
  for (const ir::Block& block : function.blocks) {
    for (const ir::Value value : block.body) {
      if (function[value].op != Op::Pack) continue;
      const auto words = function.operands(value);
      if (function[words[0]].op != Op::Extract || function[words[1]].op != Op::Extract) continue;
      const ir::Value load = function.operand(words[0], 0);
      if (function[load].op == Op::Load && function[load].perLane && function.operand(words[1], 0) == load &&
          function.tupleWords(load) % 2 == 0 && function[words[0]].imm % 2 == 0 &&
          function[words[1]].imm == function[words[0]].imm + 1)
        pairedLoads_.insert(load);
    }
  }
}

llvm::Type* Emitter::typeOf(const ir::Inst& inst) {
  const unsigned width = ir::bitWidth(inst.type);
  return inst.perLane ? static_cast<llvm::Type*>(b.vectorOf(b.waveSize, width)) : b.getIntNTy(width);
}

Value* Emitter::field(llvm::Type* type, size_t offset) {
  llvm::LoadInst* load = b.CreateLoad(type, b.offset(context(), offset));
  load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b.getContext(), {}));
  return load;
}

Value* Emitter::items() {
  return itemsInLoop_ != nullptr ? itemsInLoop_ : field(b.getPtrTy(), offsetof(WaveContext, items));
}

Value* Emitter::buffer(unsigned which, size_t bytes) {
  if (buffers_.size() <= which) buffers_.resize(which + 1);
  llvm::AllocaInst*& memory = buffers_[which];
  if (memory == nullptr)
    memory =
        new llvm::AllocaInst(b.getInt8Ty(), 0, b.getInt64(0), llvm::Align(64), "", target_->getEntryBlock().begin());
  if (llvm::cast<llvm::ConstantInt>(memory->getArraySize())->getZExtValue() < bytes)
    memory->setOperand(0, b.getInt64(bytes));
  return memory;
}

Value* Emitter::callEngine(size_t functionField, const Values& arguments, bool rare) {
  Value* callee = field(b.getPtrTy(), functionField);
  Values operands = arguments;
  if (rare) operands.push_back(callee);
  std::vector<llvm::Type*> types;
  for (const Value* operand : operands) types.push_back(operand->getType());
  llvm::FunctionType* signature = llvm::FunctionType::get(rare ? b.getVoidTy() : b.getInt64Ty(), types, false);
  if (!rare) return b.CreateCall(signature, callee, operands);
  constexpr std::array kRegisters{"{rdi},", "{rsi},", "{rdx},", "{rcx},", "{r8},", "{r9},"};
  std::string constraints;
  for (size_t index = 0; index < arguments.size(); ++index) constraints += kRegisters.at(index);
  const size_t stub = b.hasAvx512() ? offsetof(WaveContext, callKeepingAvx512) : offsetof(WaveContext, callKeepingAvx2);
  return b.CreateCall(llvm::InlineAsm::get(signature, "callq *" + std::to_string(stub) + "(%rdi)",
                                           constraints + "{rax},~{memory},~{flags}", true),
                      operands);
}

/// Each part of a conjunction gets its own branch, which fuses with its comparison. LLVM would and the flags together.
void Emitter::branchUnless(Value* condition, llvm::BasicBlock* rare) {
  llvm::SmallSetVector<Value*, 8> parts;
  parts.insert(condition);
  const llvm::BasicBlock* here = b.GetInsertBlock();
  for (size_t index = 0; index < parts.size(); ++index) {
    auto* both = llvm::dyn_cast<llvm::BinaryOperator>(parts[index]);
    if (both != nullptr && both->getOpcode() == llvm::Instruction::And && both->getParent() == here) {
      parts.insert(both->op_begin(), both->op_end());
      continue;
    }
    llvm::BasicBlock* next = newBlock();
    b.CreateCondBr(parts[index], next, rare, llvm::MDBuilder(b.getContext()).createLikelyBranchWeights());
    b.SetInsertPoint(next);
  }
}

Values Emitter::either(Value* condition, const std::function<Values()>& usual, const std::function<Values()>& rare) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) return known->isOne() ? usual() : rare();
  std::array<llvm::BasicBlock*, 3> blocks{};
  for (llvm::BasicBlock*& block : blocks) block = newBlock();
  branchUnless(condition, blocks[1]);
  b.CreateBr(blocks[0]);
  std::array<Values, 2> results;
  for (size_t side = 0; side < 2; ++side) {
    b.SetInsertPoint(blocks.at(side));
    results.at(side) = side == 0 ? usual() : rare();
    blocks.at(side) = b.GetInsertBlock();
    b.CreateBr(blocks[2]);
  }
  b.SetInsertPoint(blocks[2]);
  Values merged;
  for (size_t index = 0; index < results[0].size(); ++index) {
    llvm::PHINode* phi = b.CreatePHI(results[0][index]->getType(), 2);
    for (size_t side = 0; side < 2; ++side) phi->addIncoming(results.at(side)[index], blocks.at(side));
    merged.push_back(phi);
  }
  return merged;
}

Value* Emitter::emitLeaf(ir::Value value) {
  const ir::Inst& inst = function[value];
  const auto through = [&](Value* pointer, size_t offset) {
    llvm::LoadInst* load = b.CreateLoad(typeOf(inst), b.offset(pointer, offset));
    load->setAlignment(llvm::Align(4));
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b.getContext(), {}));
    return load;
  };
  switch (inst.op) {
    case Op::Const: return llvm::ConstantInt::get(typeOf(inst), inst.imm);
    case Op::LaneConst:
      return b.constantVector(b.waveSize, ir::bitWidth(inst.type),
                              [&](unsigned lane) { return function.constantInLane(value, lane); });
    case Op::Input:
      if (const auto place = abi::placeAmongItems(static_cast<ir::Input>(inst.imm))) return through(items(), *place);
      return field(typeOf(inst), offsetof(WaveContext, inputs) + 8 * inst.imm);
    case Op::Kernarg: return through(field(b.getPtrTy(), offsetof(WaveContext, kernargs)), inst.imm);
    case Op::LocalId: return through(items(), inst.imm * sizeof(abi::WaveItems::localIds[0]));
    default: return llvm::Constant::getNullValue(typeOf(inst));
  }
}

Value* Emitter::get(ir::Value value) {
  if (ir::isLeaf(function[value].op)) return emitLeaf(value);
  if (isInFrame(value)) {
    const bool isMask = function[value].perLane && function[value].type == ir::Type::B1;
    return isMask ? b.toMask(loadFromFrame(value)) : loadFromFrame(value);
  }
  if (b.usesPackets() && function[value].perLane) return joinPackets(value);
  return rarelyNeeded_[indexOf(value)] ? emit(value) : held_[indexOf(value)].scalar;
}

Value* Emitter::lanes(ir::Value value) { return function[value].perLane ? get(value) : b.splat(get(value)); }

/// LLVM 22 merges a masked load into a shuffle that has the same mask, and the shuffle then reads unmasked lanes.
Value* Emitter::forOtherLanes(ir::Value value) {
  const bool mayBeMasked =
      function[value].perLane && (function[value].op == Op::Select || function[value].op == Op::And);
  return b.hasAvx512() && mayBeMasked ? b.opaque(lanes(value)) : lanes(value);
}

Value* Emitter::emitPermute(ir::Value value) {
  const ir::Value from = function.operand(value, 1);
  Value* source = forOtherLanes(function.operand(value, 0));
  if (function.isConstantInEachLane(from)) {
    std::vector<int> indices(b.waveSize);
    for (unsigned lane = 0; lane < b.waveSize; ++lane)
      indices[lane] = static_cast<int>(function.constantInLane(from, lane) % b.waveSize);
    return b.CreateShuffleVector(source, indices);
  }
  return lookUp(b, b.split(source), lanes(from));
}

Values Emitter::emitLibraryCall(ir::Value value) {
  const size_t stride = 4 * b.waveSize;
  const auto operands = function.operands(value);
  Value* in = buffer(0, operands.size() * stride);
  Value* out = buffer(1, function.tupleWords(value) * stride);
  for (size_t index = 0; index < operands.size(); ++index)
    b.CreateAlignedStore(lanes(operands[index]), b.offset(in, index * stride), llvm::Align(64));
  callEngine(offsetof(WaveContext, library), {b.getInt64(function[value].imm), b.getInt32(b.waveSize), in, out}, false);
  Values words;
  for (unsigned word = 0; word < function.tupleWords(value); ++word) {
    words.push_back(b.CreateAlignedLoad(b.vectorOf(b.waveSize, 32), b.offset(out, word * stride), llvm::Align(64)));
  }
  return words;
}

/// Goes straight on with the next wave. With every register given up, LLVM saves only what is live, and only once.
void Emitter::emitStop(uint32_t reason, const Values& serviceArguments) {
  const auto word = [this](size_t offset) { return b.CreateLoad(b.getInt32Ty(), b.offset(context(), offset)); };
  const auto switchWaves = [&] {
    Value* next = b.CreateLoad(b.getPtrTy(), b.offset(context(), offsetof(WaveContext, nextInStep)));
    b.CreateStore(b.CreateOr(word(offsetof(WaveContext, stopsFreedForNext)), reason),
                  b.offset(next, offsetof(WaveContext, allowedStops)));
    const std::string stack = std::to_string(offsetof(WaveContext, suspendedStack));
    const std::string code = "push %rbp; lea 1f(%rip), %rax; push %rax; mov %rsp, " + stack + "(%rdi); mov " + stack +
                             "(%rsi), %rsp; pop %rax; jmp *%rax; 1: pop %rbp";
    std::string constraints = "={rdi},={rsi},0,1,~{rax},~{rbx},~{rcx},~{rdx},~{memory},~{flags}";
    const auto clobber = [&](const char* prefix, unsigned first, unsigned end) {
      for (unsigned number = first; number < end; ++number)
        constraints += std::string(",~{") + prefix + std::to_string(number) + "}";
    };
    clobber("r", 8, 16);
    clobber(b.hasAvx512() ? "zmm" : "ymm", 0, b.hasAvx512() ? 32 : 16);
    clobber("k", 0, b.hasAvx512() ? 8 : 0);
    auto* signature =
        llvm::FunctionType::get(llvm::StructType::get(b.getPtrTy(), b.getPtrTy()), {b.getPtrTy(), b.getPtrTy()}, false);
    b.CreateCall(llvm::InlineAsm::get(signature, code, constraints, true), {context(), next});
    return Values();
  };
  either(b.CreateIsNotNull(b.CreateAnd(word(offsetof(WaveContext, allowedStops)), reason)), switchWaves, [&] {
    callEngine(offsetof(WaveContext, service), serviceArguments, false);
    return Values();
  });
}

Value* Emitter::emitService(ir::Value value) {
  const ir::Inst& inst = function[value];
  const auto service = static_cast<ir::Service>(inst.imm);
  const Values arguments{context(), b.getInt32(inst.imm), get(function.operand(value, 0)), b.getInt32(inst.pc)};
  if (service == ir::Service::Fence) return b.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent);
  if ((service == ir::Service::Barrier || service == ir::Service::CatchUp) &&
      (!request.events.has(observe::Event::Barrier) || function.traits.groupsRepeat)) {
    emitStop(service == ir::Service::Barrier ? abi::kStopAtBarrier : abi::kStopToCatchUp, arguments);
    return nullptr;
  }
  if (service != ir::Service::Yield) return callEngine(offsetof(WaveContext, service), arguments, false);
  Value* countdown = b.offset(context(), offsetof(WaveContext, yieldCountdown));
  Value* left = b.CreateSub(b.CreateLoad(b.getInt32Ty(), countdown), b.getInt32(1));
  b.CreateStore(left, countdown);
  either(
      b.CreateIsNotNull(left), [] { return Values(); },
      [&] {
        callEngine(offsetof(WaveContext, service), arguments, true);
        return Values();
      });
  return nullptr;
}

Value* Emitter::emit(ir::Value value) {
  const ir::Inst& inst = function[value];
  const auto operands = function.operands(value);
  const auto firstLane = [&](Value* vector) {
    return inst.perLane ? vector : b.CreateExtractElement(vector, uint64_t{0});
  };
  const auto readLane = [&](Value* lane) {
    return b.CreateExtractElement(forOtherLanes(operands[0]), b.CreateAnd(lane, b.waveSize - 1));
  };
  switch (inst.op) {
    case Op::Extract:
      return wordByWord_.contains(operands[0]) ? Access(*this, operands[0]).loadWord(inst.imm)
                                               : tuples_.at(operands[0])[inst.imm];
    case Op::Ballot: return bits(operands[0]);
    case Op::ToMask: return b.CreateBitCast(get(operands[0]), typeOf(inst));
    case Op::ReadLane: return readLane(get(operands[1]));
    case Op::ReadFirstLane:
      return readLane(b.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits(operands[1]), b.getFalse()));
    case Op::Permute: return firstLane(emitPermute(value));
    case Op::Service: return emitService(value);
    case Op::Library:
      tuples_[value] = matrices_->takes(value) ? matrices_->emit(value) : emitLibraryCall(value);
      return nullptr;
    case Op::Load:
    case Op::Store:
    case Op::Atomic: tuples_[value] = Access(*this, value).emit(); return nullptr;
    default: break;
  }
  const bool asVectors = inst.perLane || !ir::isEvaluable(inst.op);
  if (Value* shorter = asVectors ? emitIdiom(value) : nullptr) return firstLane(shorter);
  Values sources;
  for (const ir::Value operand : operands) sources.push_back(asVectors ? lanes(operand) : get(operand));
  // LLVM 22 cannot compile a scalar half whose bits go on to become a mask.
  if (!asVectors && inst.op == Op::F16FromF32) return b.opaqueScalar(emitLaneWise(b, inst.op, sources));
  Value* native = asVectors ? emitHostInstruction(b, inst.op, sources) : nullptr;
  return native != nullptr ? firstLane(native) : emitLaneWise(b, inst.op, sources);
}

void Emitter::addPhi(ir::Value phi, unsigned edges) {
  const ir::Inst& inst = function[phi];
  Held& held = held_[indexOf(phi)];
  if (!b.usesPackets() || !inst.perLane) {
    held.scalar = b.CreatePHI(typeOf(inst), edges);
  } else if (inst.type == ir::Type::B1) {
    held = {.scalar = b.CreatePHI(b.getIntNTy(b.waveSize), edges), .fromBits = true};
  } else {
    held.packets.resize(b.packets());
    for (Value*& part : held.packets)
      part = b.CreatePHI(b.vectorOf(VectorBuilder::kPacketLanes, ir::bitWidth(inst.type)), edges);
  }
}

void Emitter::addIncoming(ir::Value phi, ir::Value incoming) {
  const auto add = [this](Value* node, Value* value) {
    llvm::cast<llvm::PHINode>(node)->addIncoming(value, b.GetInsertBlock());
  };
  const Held& held = held_[indexOf(phi)];
  for (unsigned index = 0; index < held.packets.size(); ++index) add(held.packets[index], packet(incoming, index));
  if (held.scalar != nullptr)
    add(held.scalar, held.fromBits ? bits(incoming) : function[phi].perLane ? lanes(incoming) : get(incoming));
}

/// A short wave would spend a third of its time on being called, and on the stores that go with that.
bool Emitter::loopsOverWaves() const {
  constexpr size_t kLongestWave = 400;
  return request.options == 0 && !function.traits.suspends && !function.traits.callsApart &&
         function.insts.size() <= kLongestWave && std::ranges::count(inCycle_, true) == 0;
}

void Emitter::emitEndOfWave() {
  if (itemsInLoop_ != nullptr) {
    Value* next = b.offset(itemsInLoop_, sizeof(abi::WaveItems));
    itemsInLoop_->addIncoming(next, b.GetInsertBlock());
    llvm::BasicBlock* done = newBlock();
    b.CreateCondBr(b.CreateICmpNE(itemsInLoop_, field(b.getPtrTy(), offsetof(WaveContext, lastItems))),
                   itemsInLoop_->getParent(), done);
    b.SetInsertPoint(done);
  }
  b.CreateRetVoid();
}

void Emitter::emitEnd(ir::BlockId id) {
  const ir::Terminator& end = function.blocks[id].end;
  for (const ir::BlockId successor : end.successors()) {
    const unsigned edge = function.blocks[successor].predecessorIndex(id);
    for (const ir::Value phi : function.blocks[successor].phis) addIncoming(phi, function.operand(phi, edge));
  }
  switch (end.exit) {
    case ir::Exit::Return: emitEndOfWave(); break;
    case ir::Exit::Jump: b.CreateBr(starts_[end.targets[0]]); break;
    case ir::Exit::Branch: b.CreateCondBr(get(end.condition), starts_[end.targets[0]], starts_[end.targets[1]]); break;
    case ir::Exit::Trap:
      callEngine(offsetof(WaveContext, trap),
                 {context(), b.getInt32(static_cast<uint32_t>(end.trap)), b.getInt32(end.pc)}, false);
      b.CreateUnreachable();
  }
}

void Emitter::emitFunction() {
  for (const ir::Block& block : function.blocks) {
    b.SetInsertPoint(starts_.emplace_back(newBlock()));
    for (const ir::Value phi : block.phis) addPhi(phi, block.predecessors.size());
  }
  b.SetInsertPoint(&target_->getEntryBlock());
  if (loopsOverWaves()) {
    Value* place = b.offset(context(), offsetof(WaveContext, items));
    Value* first = b.CreateLoad(b.getPtrTy(), place);
    b.SetInsertPoint(b.CreateBr(newBlock())->getSuccessor(0));
    itemsInLoop_ = b.CreatePHI(b.getPtrTy(), 2);
    itemsInLoop_->addIncoming(first, &target_->getEntryBlock());
    b.CreateStore(itemsInLoop_, place);
  }
  b.CreateBr(starts_[0]);
  for (ir::BlockId id = 0; id < function.blocks.size(); ++id) {
    b.SetInsertPoint(starts_[id]);
    emitBody(function.blocks[id].body);
    emitEnd(id);
  }
}

void emitHostFunction(LLVMModuleRef module, const ir::Function& function, const abi::Request& request,
                      const Pieces* pieces) {
  Emitter emitter(*llvm::unwrap(module), function, request, pieces);
  pieces != nullptr ? emitter.emitPiece(request.piece - 1) : emitter.emitFunction();
}

}  // namespace gfxrun::translator
