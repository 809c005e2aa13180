#include "translator/codegen/cpu/pieces.h"

#include <algorithm>
#include <map>

#include "support/error.h"

namespace gfxrun::translator {
namespace {

/// How many phis get a new value as this block ends.
size_t copiesAfter(const ir::Function& function, ir::BlockId id) {
  size_t copies = 0;
  for (const ir::BlockId next : function.blocks[id].end.successors()) {
    const unsigned edge = function.blocks[next].predecessorIndex(id);
    copies += std::ranges::count_if(function.blocks[next].phis,
                                    [&](ir::Value phi) { return function.operand(phi, edge) != phi; });
  }
  return copies;
}

uint32_t slotSizeOf(const ir::Function& function, const ir::Inst& inst) {
  if (inst.type == ir::Type::Tuple) fail("the words of a load are taken in another block");
  return inst.perLane && inst.type != ir::Type::B1 ? function.waveSize() * ir::bitWidth(inst.type) / 8 : 8;
}

}  // namespace

std::optional<Pieces> Pieces::of(const ir::Function& function, const abi::Request& request) {
  if (request.pieceSize != 0) return Pieces(function, request.pieceSize);
  // All three count lanes. LLVM takes about a second for a piece, and minutes once very many registers merge in phis.
  constexpr size_t kLargestWhole = 600'000;
  constexpr size_t kMostMerged = 400'000;
  constexpr size_t kPiece = 150'000;
  size_t merged = 0;
  for (const ir::Inst& inst : function.insts) merged += inst.op == ir::Op::Phi && inst.perLane ? inst.operandCount : 0;
  const size_t lanes = function.waveSize();
  if (function.insts.size() * lanes <= kLargestWhole && merged * lanes <= kMostMerged) return std::nullopt;
  return Pieces(function, kPiece / lanes);
}

Pieces::Pieces(const ir::Function& function, size_t size)
    : lives_(function.insts.size()), slots_(function.insts.size()) {
  cut(function, size);
  findLives(function);
  assignSlots(function);
}

void Pieces::cut(const ir::Function& function, size_t size) {
  uint32_t piece = 0;
  size_t filled = 0;
  const auto add = [&](Stretch stretch, size_t weight) {
    if (filled != 0 && filled + weight > size) {
      ++piece;
      filled = 0;
    }
    filled += weight + 1;
    stretch.piece = piece;
    for (const ir::Value value : stretch.body) lives_[indexOf(value)].first = stretches.size();
    stretches.push_back(stretch);
  };
  for (ir::BlockId id = 0; id < function.blocks.size(); ++id) {
    firstStretches_.push_back(stretches.size());
    for (const ir::Value phi : function.blocks[id].phis) lives_[indexOf(phi)].first = stretches.size();
    std::span<const ir::Value> rest = function.blocks[id].body;
    // A tuple has no slot, so no cut may come between it and its Extracts.
    std::map<ir::Value, size_t> lastExtracts;
    for (size_t position = 0; position < rest.size(); ++position) {
      if (function[rest[position]].op == ir::Op::Extract) lastExtracts[function.operand(rest[position], 0)] = position;
    }
    for (size_t position = 0, start = 0, held = 0; position + 1 < function.blocks[id].body.size(); ++position) {
      if (const auto last = lastExtracts.find(function.blocks[id].body[position]); last != lastExtracts.end())
        held = std::max(held, last->second);
      if (const size_t length = position + 1 - start; length >= size && held <= position) {
        add({id, rest.first(length), false}, length);
        rest = rest.subspan(length);
        start += length;
      }
    }
    add({id, rest}, rest.size() + copiesAfter(function, id));
  }
  firstStretches_.push_back(stretches.size());
}

void Pieces::findLives(const ir::Function& function) {
  std::multimap<uint32_t, uint32_t> loops;  // From the top of each to its end.
  stretches[0].isEntry = true;
  for (uint32_t index = 0; index < stretches.size(); ++index) {
    const Stretch stretch = stretches[index];
    const auto use = [&](ir::Value value) {
      if (!ir::isLeaf(function[value].op)) lives_[indexOf(value)].last = index;
    };
    const auto leadTo = [&](uint32_t next) {
      stretches[next].isEntry |= stretches[next].piece != stretch.piece;
      if (next <= index) loops.emplace(next, index);
    };
    for (const ir::Value value : stretch.body) std::ranges::for_each(function.operands(value), use);
    if (!stretch.endsBlock) {
      leadTo(index + 1);
      continue;
    }
    const ir::Terminator& end = function.blocks[stretch.block].end;
    if (end.exit == ir::Exit::Branch) use(end.condition);
    for (const ir::BlockId next : end.successors()) {
      leadTo(firstStretchOf(next));
      const unsigned edge = function.blocks[next].predecessorIndex(stretch.block);
      for (const ir::Value phi : function.blocks[next].phis) use(function.operand(phi, edge));
    }
  }
  // What is needed inside a loop, but made before it, must last through all of it.
  for (Life& life : lives_) {
    life.last = std::max(life.last, life.first);
    for (auto loop = loops.upper_bound(life.first); loop != loops.end() && loop->first <= life.last; ++loop)
      life.last = std::max(life.last, loop->second);
  }
}

void Pieces::assignSlots(const ir::Function& function) {
  std::map<uint32_t, std::vector<uint32_t>> freeBySize;
  std::vector<std::vector<std::pair<uint32_t, uint32_t>>> endingAt(stretches.size());
  const auto assign = [&](ir::Value value) {
    const Life life = lives_[indexOf(value)];
    if (life.last == life.first && function[value].op != ir::Op::Phi) return;
    const uint32_t size = slotSizeOf(function, function[value]);
    std::vector<uint32_t>& free = freeBySize[size];
    if (free.empty()) {
      const uint32_t alignment = std::min(size, 64U);
      frameBytes = free.emplace_back((frameBytes + alignment - 1) / alignment * alignment) + size;
    }
    slots_[indexOf(value)] = free.back();
    endingAt[life.last].emplace_back(size, free.back());
    free.pop_back();
  };
  for (uint32_t index = 0; index < stretches.size(); ++index) {
    const Stretch& stretch = stretches[index];
    if (index == firstStretchOf(stretch.block)) std::ranges::for_each(function.blocks[stretch.block].phis, assign);
    std::ranges::for_each(stretch.body, assign);
    for (const auto& [size, slot] : endingAt[index]) freeBySize[size].push_back(slot);
  }
}

}  // namespace gfxrun::translator
