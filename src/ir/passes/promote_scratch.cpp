// A compiler that runs out of registers spills them to scratch, and all that is known about a value is lost on the way:
// an address comes back without its shape. So where every access to scratch names a constant place, its words become
// values again.

#include <unordered_map>
#include <utility>

#include "ir/core/variables.h"
#include "ir/passes/passes.h"
#include "ir/passes/replacements.h"

namespace gfxrun::ir {
namespace {

bool isInScratch(const Function& function, Value value) {
  return accessesMemory(function[value].op) && function.access(value).space == Space::Scratch;
}

/// The first word of an access, if it is a load or a store of whole words that every launch has.
std::optional<uint32_t> fixedWordOf(const Function& function, Value value) {
  const MemoryAccess access = function.access(value);
  const auto address = function.constantOf(function.operand(value, kAddress));
  if (!address || function[value].op == Op::Atomic) return std::nullopt;
  const uint32_t first = *address + access.offset;
  const bool fits = uint64_t{first} + access.bytes <= function.traits.fixedScratchSize;
  return fits && (first | access.bytes) % 4 == 0 ? std::optional(first / 4) : std::nullopt;
}

/// A flat address may lead to scratch, and a function that is called apart shares its caller's.
bool mayReachAnyWord(const Function& function, Value value) {
  const Inst& inst = function[value];
  if (inst.op == Op::Service)
    return static_cast<Service>(inst.imm) == Service::Call || static_cast<Service>(inst.imm) == Service::Return;
  if (!accessesMemory(inst.op)) return false;
  return function.access(value).space == Space::Flat || (isInScratch(function, value) && !fixedWordOf(function, value));
}

bool canPromote(const Function& function) {
  constexpr uint32_t kMostBytes = 2048;
  if (function.traits.fixedScratchSize > kMostBytes) return false;
  bool usesScratch = false;
  for (const Block& block : function.blocks) {
    for (const Value value : block.body) {
      if (mayReachAnyWord(function, value)) return false;
      usesScratch |= isInScratch(function, value);
    }
  }
  return usesScratch;
}

}  // namespace

bool promoteScratch(Function& function) {
  if (!canPromote(function)) return false;
  Variables words(function,
                  std::vector<Variables::Declaration>(function.traits.fixedScratchSize / 4, {Type::B32, true}));
  Builder builder(function);
  Replacements replacements;
  std::unordered_map<Value, std::vector<Value>> loaded;
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    words.enter(id);
    builder.setBlock(id);
    for (const Value value : std::exchange(function.blocks[id].body, {})) {
      const Expr e(builder, value);
      if (e.op() == Op::Extract && loaded.contains(e[0].value())) {
        replacements.add(value, loaded[e[0].value()][e.inst().imm]);
        continue;
      }
      const std::optional<uint32_t> first = isInScratch(function, value) ? fixedWordOf(function, value) : std::nullopt;
      if (!first) {
        function.blocks[id].body.push_back(value);
        continue;
      }
      builder.setPc(e.inst().pc);
      for (unsigned word = 0; word < function.access(value).words(); ++word) {
        const Value old = words.read(*first + word);
        if (e.op() == Op::Load) {
          loaded[value].push_back(old);
        } else {
          words.write(*first + word,
                      replacements.resolve(selectByExec(e[kMask], e[kData + word], e.with(old)).value()));
        }
      }
    }
  }
  replacements.applyTo(function);
  words.finish();
  return true;
}

}  // namespace gfxrun::ir
