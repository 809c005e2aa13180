#include "translator/lift/routine.h"

#include <elf.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <set>

namespace gfxrun::translator {
namespace {

constexpr unsigned kReturnAddressRegister = 30;
constexpr uint16_t kDebugTrap = 3;

/// The scalar registers, and lanes of vector ones, that are known to hold the low half of an address, or a distance to
/// add to one.
class KnownAddresses {
 public:
  [[nodiscard]] std::optional<uint32_t> of(const Operand& operand) const {
    if (operand.isInteger()) return operand.integer;
    return operand.isScalar() ? at(operand.first) : std::nullopt;
  }

  /// Returns what the instruction computed, if that is known.
  std::optional<uint32_t> step(const Instruction& instruction, uint32_t nextPc) {
    const std::vector<Operand>& operands = instruction.operands;
    const std::string& name = instruction.mnemonic;
    if (!operands.empty() && operands[0].isVector()) stepVector(instruction);
    for (const Instruction& partner : instruction.partner) stepVector(partner);
    if (operands.empty() || !operands[0].isScalar() || name.starts_with("s_cmp") || name == "s_setpc_b64") return {};
    const auto a = operands.size() > 1 ? of(operands[1]) : std::nullopt;
    const auto b = operands.size() > 2 ? of(operands[2]) : std::nullopt;
    std::optional<uint32_t> result;
    if (name == "s_getpc_b64") result = nextPc;
    if (name == "v_readlane_b32" && operands[2].isInteger())
      result = at(laneKey(operands[1].first, operands[2].integer));
    if (a && operands[1].isScalar() && (name == "s_mov_b32" || name == "s_mov_b64")) result = a;
    if (a && name == "s_abs_i32") result = static_cast<int32_t>(*a) < 0 ? 0 - *a : *a;
    if (a && b && name.starts_with("s_add_")) result = *a + *b;
    if (a && b && name.starts_with("s_sub_")) result = *a - *b;
    values_.erase(values_.lower_bound(operands[0].first), values_.lower_bound(operands[0].first + operands[0].count));
    if (result) values_[operands[0].first] = *result;
    return result;
  }

  /// Keeps what both know. Returns whether anything was lost.
  bool meet(const KnownAddresses& other) {
    return std::erase_if(values_, [&](const auto& entry) {
             const auto found = other.values_.find(entry.first);
             return found == other.values_.end() || found->second != entry.second;
           }) != 0;
  }

 private:
  static unsigned laneKey(unsigned vector, int64_t lane) { return kScalarRegisters + 64 * vector + (lane & 63); }

  [[nodiscard]] std::optional<uint32_t> at(unsigned key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  }

  /// Compilers spill scalar registers, a callee's address among them, to lanes of vector registers.
  void stepVector(const Instruction& instruction) {
    const std::vector<Operand>& operands = instruction.operands;
    const unsigned first = operands[0].first;
    if (instruction.mnemonic == "v_writelane_b32" && operands[2].isInteger()) {
      const unsigned key = laneKey(first, operands[2].integer);
      values_.erase(key);
      if (operands[1].isScalar() && of(operands[1])) values_[key] = *of(operands[1]);
    } else if (instruction.mnemonic.find("_store_") == std::string::npos) {
      values_.erase(values_.lower_bound(laneKey(first, 0)), values_.lower_bound(laneKey(first + operands[0].count, 0)));
    }
  }

  std::map<unsigned, uint32_t> values_;
};

class Explorer {
 public:
  Explorer(const binary::CodeObject& object, Decoder& decoder) : object_(object), decoder_(decoder) {}

  Routine explore(uint32_t entry) {
    // A new leader may split a block that was already walked, and a new address may be an earlier jump's target.
    do {
      stale_ = false;
      routine_ = {};
      known_.clear();
      reach(entry, {});
      while (!pending_.empty()) walk(pending_.extract(pending_.begin()).value());
    } while (stale_);
    for (const auto& [begin, block] : routine_.blocks) routine_.instructionCount += block.instructions.size();
    return std::move(routine_);
  }

 private:
  void reach(uint32_t pc, const KnownAddresses& known) {
    if (leaders_.insert(pc).second) {
      const auto after = routine_.blocks.upper_bound(pc);
      stale_ |= after != routine_.blocks.begin() && std::prev(after)->second.end > pc;
    }
    const auto [entry, isNew] = known_.try_emplace(pc, known);
    if (isNew || entry->second.meet(known)) pending_.insert(pc);
  }

  void walk(uint32_t begin) {
    KnownAddresses known = known_[begin];
    CodeBlock& block = routine_.blocks[begin] = {.begin = begin, .end = begin};
    const auto nextLeader = leaders_.upper_bound(begin);
    const binary::Bytes code = object_.bytesFrom(begin);
    do {
      const Instruction& instruction = decoder_.decode(code.subspan(block.end - begin));
      block.instructions.push_back(&instruction);
      block.end += instruction.size;
      classify(block, instruction, known);
      const auto address = known.step(instruction, block.end);
      if (address && instruction.mnemonic != "s_getpc_b64" && isCode(*address) && computed_.insert(*address).second) {
        stale_ |= guessed_;
      }
    } while (block.flow == Flow::Next && (nextLeader == leaders_.end() || block.end < *nextLeader));

    if (block.flow == Flow::Next || block.flow == Flow::Branch || block.flow == Flow::Call) reach(block.end, known);
    if (block.flow == Flow::Call) return;
    for (const uint32_t target : block.targets) reach(target, known);
  }

  void classify(CodeBlock& block, const Instruction& instruction, const KnownAddresses& known) {
    const std::string& name = instruction.mnemonic;
    if (!name.empty() && name[0] != 's') return;
    const uint32_t relative = block.end + 4 * static_cast<int16_t>(instruction.immediate16());
    if (name == "s_branch" || name == "s_call_b64" || name.starts_with("s_cbranch_")) {
      block.flow = name == "s_branch" ? Flow::Jump : name == "s_call_b64" ? Flow::Call : Flow::Branch;
      block.targets = {relative};
    } else if (name == "s_setpc_b64" || name == "s_swappc_b64") {
      const Operand& address = instruction.operands.back();
      const auto target = known.of(address);
      block.flow = name == "s_swappc_b64" ? Flow::Call : target ? Flow::ComputedJump : Flow::Return;
      if (target) {
        if (isCode(*target)) block.targets = {*target};
      } else if (block.flow == Flow::Call || address.first != kReturnAddressRegister) {
        block.targets = anyCallable();
      }
    } else if (name.empty() || name.starts_with("s_endpgm") || name == "s_code_end" || name == "s_sethalt" ||
               (name == "s_trap" && instruction.immediate16() != kDebugTrap)) {
      block.flow = Flow::Stop;
    }
  }

  std::vector<uint32_t> anyCallable() {
    guessed_ = true;
    std::set<uint32_t> targets = computed_;
    for (const binary::Function& function : object_.functions()) targets.insert(function.address);
    for (const binary::Kernel& kernel : object_.kernels()) targets.erase(kernel.entryAddress);
    return {targets.begin(), targets.end()};
  }

  [[nodiscard]] bool isCode(uint32_t address) const {
    return address % 4 == 0 && std::ranges::any_of(object_.elf().segments(), [address](const binary::Segment& segment) {
             return segment.type == PT_LOAD && (segment.flags & PF_X) != 0 &&
                    address - segment.address < segment.contents.size();
           });
  }

  const binary::CodeObject& object_;
  Decoder& decoder_;
  Routine routine_;
  std::set<uint32_t> leaders_;
  std::set<uint32_t> pending_;
  std::set<uint32_t> computed_;  ///< Code addresses that the routine computes.
  std::map<uint32_t, KnownAddresses> known_;
  bool guessed_ = false;
  bool stale_ = false;
};

}  // namespace

Routine findRoutine(const binary::CodeObject& object, Decoder& decoder, uint32_t entry) {
  return Explorer(object, decoder).explore(entry);
}

}  // namespace gfxrun::translator
