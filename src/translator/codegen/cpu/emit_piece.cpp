// Emits one of a large function's Pieces, as an abi::PieceEntry.

#include <map>

#include "translator/codegen/cpu/emitter.h"

namespace gfxrun::translator {

using llvm::Value;

bool Emitter::isInFrame(ir::Value value) const {
  return pieces_ != nullptr && pieces_->slotOf(value) &&
         (function[value].op == ir::Op::Phi || pieces_->stretchOf(value) != stretch_);
}

Value* Emitter::slotOf(ir::Value value) { return b.offset(target_->getArg(1), pieces_->slotOf(value).value_or(0)); }

Value* Emitter::formInFrame(ir::Value value, const ir::Inst& like) {
  if (!like.perLane) return get(value);
  return like.type == ir::Type::B1 ? bits(value) : lanes(value);
}

Value* Emitter::loadFromFrame(ir::Value value) {
  const ir::Inst& inst = function[value];
  const bool isMask = inst.perLane && inst.type == ir::Type::B1;
  return b.loadUnaligned(isMask ? b.getIntNTy(b.waveSize) : typeOf(inst), slotOf(value));
}

void Emitter::keepInFrame(ir::Value value) {
  if (pieces_ != nullptr && pieces_->slotOf(value))
    b.CreateAlignedStore(formInFrame(value, function[value]), slotOf(value), llvm::Align(1));
}

void Emitter::goToStretch(uint32_t next) {
  if (starts_[next] != nullptr) {
    b.CreateBr(starts_[next]);
  } else {
    b.CreateRet(b.getInt64(abi::PiecePlace{next, pieces_->stretches[next].piece}.encode()));
  }
}

void Emitter::emitEdgeInPiece(ir::BlockId from, ir::BlockId to) {
  const ir::Block& block = function.blocks[to];
  const unsigned edge = block.predecessorIndex(from);
  std::set<std::optional<uint32_t>> overwritten;
  std::vector<std::pair<ir::Value, ir::Value>> copies;
  for (const ir::Value phi : block.phis) {
    const ir::Value source = function.operand(phi, edge);
    if (pieces_->slotOf(source) == pieces_->slotOf(phi) && function[source].perLane == function[phi].perLane) continue;
    copies.emplace_back(phi, source);
    overwritten.insert(pieces_->slotOf(phi));
  }
  // Phis change together, so a slot that one of them is about to fill is read first.
  std::map<ir::Value, Value*> early;
  for (const auto& [phi, source] : copies) {
    if (overwritten.contains(pieces_->slotOf(source))) early[phi] = formInFrame(source, function[phi]);
  }
  for (const auto& [phi, source] : copies) {
    Value* value = early.contains(phi) ? early[phi] : formInFrame(source, function[phi]);
    b.CreateAlignedStore(value, slotOf(phi), llvm::Align(1));
  }
  goToStretch(pieces_->firstStretchOf(to));
}

void Emitter::emitEndInPiece(ir::BlockId id) {
  const ir::Terminator& end = function.blocks[id].end;
  switch (end.exit) {
    case ir::Exit::Return: b.CreateRet(b.getInt64(abi::PiecePlace::kEnded)); break;
    case ir::Exit::Trap: emitEnd(id); break;
    case ir::Exit::Jump: emitEdgeInPiece(id, end.targets[0]); break;
    case ir::Exit::Branch: {
      const std::array edges{newBlock(), newBlock()};
      b.CreateCondBr(get(end.condition), edges[0], edges[1]);
      for (size_t side = 0; side < edges.size(); ++side) {
        b.SetInsertPoint(edges.at(side));
        emitEdgeInPiece(id, end.targets.at(side));
      }
    }
  }
}

void Emitter::emitPiece(uint32_t piece) {
  const std::vector<Pieces::Stretch>& stretches = pieces_->stretches;
  starts_.resize(stretches.size());
  llvm::BasicBlock* nowhere = newBlock();
  llvm::SwitchInst* entries = b.CreateSwitch(target_->getArg(2), nowhere);
  b.SetInsertPoint(nowhere);
  b.CreateUnreachable();
  for (uint32_t index = 0; index < stretches.size(); ++index) {
    if (stretches[index].piece == piece) starts_[index] = newBlock();
    if (stretches[index].piece == piece && stretches[index].isEntry)
      entries->addCase(b.getInt32(index), starts_[index]);
    // Each access keeps the range that it would have in a whole function.
    if (stretches[index].piece < piece) {
      ranges_ += std::ranges::count_if(stretches[index].body,
                                       [this](ir::Value value) { return ir::accessesMemory(function[value].op); });
    }
  }
  for (stretch_ = 0; stretch_ < stretches.size(); ++stretch_) {
    if (starts_[stretch_] == nullptr) continue;
    const Pieces::Stretch& stretch = stretches[stretch_];
    b.SetInsertPoint(starts_[stretch_]);
    emitBody(stretch.body);
    stretch.endsBlock ? emitEndInPiece(stretch.block) : goToStretch(stretch_ + 1);
    for (const ir::Value value : stretch.body) held_[indexOf(value)] = {};
    dotSums_.clear();
  }
}

}  // namespace gfxrun::translator
