#include "translator/instrument/value_facts.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/core/matrix.h"

namespace gfxrun::translator {
namespace {

using namespace ir;
using abi::Element;

/// Follows values forward until nothing changes. An element only ever moves to a later one, so that ends.
class ElementAnalysis {
 public:
  explicit ElementAnalysis(const Function& function) : function_(function), elements_(function.insts.size()) {
    for (size_t index = 0; index < elements_.size(); ++index) {
      const Op op = function.insts[index].op;
      if (op == Op::LocalId || op == Op::Input || op == Op::LaneConst) elements_[index] = Element::Integer;
    }
    do {
      for (const Block& block : function.blocks) {
        for (const auto* list : {&block.phis, &block.body}) {
          for (const Value value : *list) visit(value);
        }
      }
    } while (std::exchange(changed_, false));
  }

  [[nodiscard]] Element stored(Value access, unsigned word) const {
    const MemoryAccess what = function_.access(access);
    if (what.atomic == AtomicOp::PackedAddF16) return Element::F16;
    if (what.atomic == AtomicOp::PackedAddBf16) return Element::Bf16;
    if (isFloatArithmetic(what.atomic)) return what.bytes == 8 ? Element::F64 : Element::F32;
    const Element element = of(function_.operand(access, kData + word));
    // A float that is cut to its upper half is a bf16. Smaller ones are codes, as quantised integers are.
    if (element == Element::F32 && what.bytes == 2) return Element::Bf16;
    const bool adds = what.atomic == AtomicOp::Add || what.atomic == AtomicOp::Sub;
    return adds || (what.bytes == 1 && element != Element::Unknown) ? Element::Integer : element;
  }

 private:
  /// A word of the wave's own memory, as far as the instruction tells it from others.
  using Cell = std::pair<Space, int32_t>;

  [[nodiscard]] Element of(Value value) const { return elements_[indexOf(value)]; }
  [[nodiscard]] Element ofOperands(Value value, unsigned first, unsigned end) const {
    Element element = Element::Unknown;
    for (const Value operand : function_.operands(value).subspan(first, end - first))
      element = std::max(element, of(operand));
    return element;
  }
  void raise(Element& known, Element element) {
    changed_ |= element > known;
    known = std::max(known, element);
  }

  /// Scratch words with a constant place are told apart, as -O0 code needs. The rest of a space is one cell.
  [[nodiscard]] Cell cellOf(Value access, unsigned word) const {
    const MemoryAccess what = function_.access(access);
    const auto address = function_.constantOf(function_.operand(access, kAddress));
    const bool isPrivate = what.space == Space::Scratch || (what.space == Space::Flat && address);
    if (isPrivate && address) return {Space::Scratch, static_cast<int32_t>(*address) + what.offset + 4 * word};
    return {what.space, -1};
  }

  void visit(Value value) {
    const Inst& inst = function_[value];
    if (inst.op != Op::Store && inst.op != Op::Atomic) return raise(elements_[indexOf(value)], compute(value));
    const MemoryAccess what = function_.access(value);
    for (unsigned word = 0; word < what.words(); ++word) {
      if (const Cell cell = cellOf(value, word); cell.first >= Space::Lds) raise(cells_[cell], stored(value, word));
    }
  }

  [[nodiscard]] Element extracted(Value value) const {
    const Value tuple = function_.operand(value, 0);
    const Inst& source = function_[tuple];
    if (source.op == Op::Library) {
      const LibraryCall call = LibraryCall::decode(source.imm);
      if (call.function != LibraryFunction::MatrixProduct) return ofOperands(tuple, 0, 1);
      const MatrixProduct product = MatrixProduct::of(call);
      return product.isInteger() ? Element::Integer : product.a == MatrixElement::F64 ? Element::F64 : Element::F32;
    }
    if (source.op == Op::Atomic) return stored(tuple, function_[value].imm);
    if (source.op != Op::Load) return Element::Unknown;
    const auto cell = cells_.find(cellOf(tuple, function_[value].imm));
    return cell != cells_.end() ? cell->second : Element::Unknown;
  }

  [[nodiscard]] Element compute(Value value) const {
    const Inst& inst = function_[value];
    const Element real = inst.type == Type::B64 ? Element::F64 : Element::F32;
    if (inst.type == Type::B1) return Element::Unknown;
    switch (inst.op) {
      case Op::Extract: return extracted(value);
      case Op::Select: return ofOperands(value, 1, 3);
      case Op::Phi:
      case Op::Pack:
      case Op::Low:
      case Op::High:
      case Op::ZeroExtend:
      case Op::And:
      case Op::Or:
      case Op::Xor: return ofOperands(value, 0, inst.operandCount);
      case Op::Permute:
      case Op::ReadLane:
      case Op::ReadFirstLane:
      case Op::Shl: return ofOperands(value, 0, 1);
      // These two cut an f32 to a bf16, once an addition has rounded it.
      case Op::LShr:
      case Op::PermuteBytes: {
        const Element source = ofOperands(value, 0, inst.op == Op::LShr ? 1 : 2);
        if (source != Element::F32) return source;
        const bool takesHalf = inst.op == Op::PermuteBytes || function_.constantOf(function_.operand(value, 1)) == 16;
        return takesHalf ? Element::Bf16 : Element::Integer;
      }
      case Op::Add: return ofOperands(value, 0, 2) >= Element::F32 ? Element::F32 : Element::Integer;
      case Op::F16FromF32: return Element::F16;
      case Op::S32FromFloat:
      case Op::U32FromFloat: return Element::Integer;
      case Op::Load: return Element::Unknown;
      default:
        return isFloatArithmetic(inst.op) || inst.op == Op::FrexpMantissa ||
                       (inst.op >= Op::FAdd && inst.op <= Op::F32FromF16)
                   ? real
                   : Element::Integer;
    }
  }

  const Function& function_;
  std::vector<Element> elements_;
  std::map<Cell, Element> cells_;
  bool changed_ = false;
};

void narrowTo(unsigned bits, abi::ValueFacts& facts) {
  if (facts.narrowestFloatBits == 0 || bits < facts.narrowestFloatBits) facts.narrowestFloatBits = bits;
}

}  // namespace

abi::ValueFacts findValueFacts(const Function& function) {
  const ElementAnalysis analysis(function);
  abi::ValueFacts facts{.flushesF32Denormals = function.traits.flushDenormals};
  std::map<uint32_t, abi::StoredElements> stores;
  for (const Block& block : function.blocks) {
    for (const Value value : block.body) {
      const Inst& inst = function[value];
      // A ballot that is only compared steers a branch.
      const bool countsVotes = inst.op != Op::Eq && std::ranges::any_of(function.operands(value), [&](Value operand) {
                                 return function[operand].op == Op::Ballot;
                               });
      if (facts.laneExchangePc == 0 && (inst.op == Op::Permute || inst.op == Op::ReadLane || countsVotes))
        facts.laneExchangePc = inst.pc;
      if ((inst.op != Op::Store && inst.op != Op::Atomic) || function.access(value).space >= Space::Lds) continue;
      abi::StoredElements& store = stores.try_emplace(inst.pc, abi::StoredElements{inst.pc}).first->second;
      for (unsigned word = 0; word < std::min<size_t>(function.access(value).words(), store.words.size()); ++word)
        store.words.at(word) = std::max(store.words.at(word), analysis.stored(value, word));
    }
  }
  for (const auto& [pc, store] : stores) facts.stores.push_back(store);
  return facts;
}

void noteInstruction(const Instruction& instruction, uint32_t pc, abi::ValueFacts& facts) {
  const auto holds = [&](std::initializer_list<const char*> parts) {
    return std::ranges::any_of(parts,
                               [&](const char* part) { return instruction.mnemonic.find(part) != std::string::npos; });
  };
  if (!instruction.mnemonic.starts_with("v_")) return;
  const bool isProduct = holds({"mfma", "smfmac", "wmma", "v_dot"});
  if (isProduct && holds({"f16"}) && facts.halfProductPc == 0) {
    facts.halfProductPc = pc;
    facts.halfProductFactors = holds({"bf16"}) ? Element::Bf16 : Element::F16;
  }
  if (holds({"fp8", "bf8", "f8f6f4"}) || (isProduct && holds({"i8", "u8", "i4", "u4"}))) narrowTo(8, facts);
  if (holds({"f16", "_mix", "xf32"})) narrowTo(16, facts);
  // Compilers divide integers, and begin an f64 division, with the f32 instructions that are left out here.
  if (holds({"add_f32", "sub_f32", "fma_f32", "fmac_f32", "mac_f32", "mfma_f32"})) narrowTo(32, facts);
  if (holds({"f64"})) narrowTo(64, facts);
}

}  // namespace gfxrun::translator
