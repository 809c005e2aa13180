#include "translator/codegen/nvptx/fragment_loads.h"

#include <algorithm>
#include <set>

#include "abi/ptx_protocol.h"
#include "ir/passes/passes.h"

namespace gfxrun::translator::nvptx::fragments {
namespace {

using namespace ir;
using ir::Value;
using Words = std::vector<Value>;

/// Where each lane of one new word finds its bits among a factor's old words.
struct Sources {
  LaneValues lanes{};
  LaneValues words{};

  auto operator<=>(const Sources&) const = default;
};
using Pattern = std::vector<Sources>;

Pattern patternOf(const MatrixProduct& product, unsigned waveSize, bool ofA) {
  Pattern pattern(tensor_cores::fragmentCount(product) * abi::kWarpSize / waveSize);
  for (unsigned place = 0; place < pattern.size() * waveSize; ++place) {
    const MatrixSlot source =
        tensor_cores::sourceOfFragment(product, waveSize, ofA, place / abi::kWarpSize, place % abi::kWarpSize);
    pattern[place / waveSize].lanes[place % waveSize] = source.lane;
    pattern[place / waveSize].words[place % waveSize] = source.word;
  }
  return pattern;
}

class Arranger {
 public:
  explicit Arranger(Function& function) : f_(function) {}

  /// Returns whether it has replaced the factor's words.
  bool arrangeFactor(Value call, const MatrixProduct& product, bool ofA) {
    const unsigned count = product.factorWords(f_.waveSize());
    const unsigned first = ofA ? 0 : count;
    const auto old = f_.operands(call).subspan(first, count);
    const Words words(old.begin(), old.end());
    const Pattern pattern = patternOf(product, f_.waveSize(), ofA);
    if (std::set<Words> seen; !mayComeFromLds(words, pattern, seen)) return false;
    Words arranged = arrange(words, pattern);
    arranged.resize(count, f_.constant(Type::B32, 0));  // gfx11 holds each factor twice.
    std::ranges::copy(arranged, f_.operands(call).begin() + first);
    return true;
  }

 private:
  [[nodiscard]] bool areAll(const Words& words, Op op) const {
    return std::ranges::all_of(words,
                               [&](Value word) { return f_[word].op == op && f_[word].block == f_[words[0]].block; });
  }
  [[nodiscard]] Words operandsOf(const Words& words, unsigned index) const {
    Words operands;
    for (const Value word : words) operands.push_back(f_.operand(word, index));
    return operands;
  }
  [[nodiscard]] bool areFlushed(const Words& words) const {
    return areAll(words, Op::FlushHalves) &&
           std::ranges::count(operandsOf(words, 1), f_.operand(words[0], 1)) == std::ssize(words);
  }

  /// The one load of a whole wave from LDS that gives all of a new word, or None.
  [[nodiscard]] Value loadOf(const Words& words, const Sources& sources) const {
    const Value first = words[sources.words[0]];
    const Value load = f_[first].op == Op::Extract ? f_.operand(first, 0) : first;
    const auto isItsWord = [&](uint64_t word) {
      return f_[words[word]].op == Op::Extract && f_.operand(words[word], 0) == load;
    };
    const bool fits = f_[load].op == Op::Load && f_.access(load).space == Space::Lds && f_.access(load).bytes >= 4 &&
                      f_.constantOf(f_.operand(load, kMask)) == 1 &&
                      std::ranges::all_of(std::span(sources.words).first(f_.waveSize()), isItsWord);
    return fits ? load : Value::None;
  }

  bool mayComeFromLds(const Words& words, const Pattern& pattern, std::set<Words>& seen) const {
    if (!seen.insert(words).second) return false;
    if (areFlushed(words)) return mayComeFromLds(operandsOf(words, 0), pattern, seen);
    for (unsigned edge = 0; areAll(words, Op::Phi) && edge < f_[words[0]].operandCount; ++edge) {
      if (mayComeFromLds(operandsOf(words, edge), pattern, seen)) return true;
    }
    return std::ranges::all_of(pattern, [&](const Sources& sources) { return loadOf(words, sources) != Value::None; });
  }

  /// The first place in a block's body that comes after all these values.
  std::pair<BlockId, size_t> placeAfter(const Words& values) {
    BlockId id = 0;
    for (const Value value : values) id = std::max(id, f_[value].block);
    const Words& body = f_.blocks[id].body;
    const auto last = std::find_first_of(body.rbegin(), body.rend(), values.begin(), values.end());
    return {id, body.rend() - last};
  }

  Value add(std::pair<BlockId, size_t>& place, Op op, const Words& operands, uint64_t imm = 0) {
    const Type type = op == Op::Load ? Type::Tuple : Type::B32;
    const Value value =
        f_.create({.op = op, .type = type, .perLane = true, .block = place.first, .imm = imm}, operands);
    Words& body = f_.blocks[place.first].body;
    body.insert(body.begin() + static_cast<ptrdiff_t>(place.second++), value);
    return value;
  }

  Value reload(Value load, const Words& words, const Sources& sources) {
    LaneValues offsets{};
    for (unsigned lane = 0; lane < f_.waveSize(); ++lane) offsets[lane] = 4 * f_[words[sources.words[lane]]].imm;
    auto place = placeAfter({load});
    Words operands(f_.operands(load).begin(), f_.operands(load).end());
    const Value line = add(place, Op::Permute, {operands[kAddress], f_.laneConstant(Type::B32, sources.lanes)});
    operands[kAddress] = add(place, Op::Add, {line, f_.laneConstant(Type::B32, offsets)});
    MemoryAccess access = f_.access(load);
    access.bytes = 4;
    return add(place, Op::Extract, {add(place, Op::Load, operands, access.encode())});
  }

  Value shuffle(const Words& words, const Sources& sources) {
    auto place = placeAfter(words);
    Value result = Value::None;
    for (const uint64_t word : std::set(sources.words.begin(), sources.words.begin() + f_.waveSize())) {
      LaneValues wanted{};
      std::ranges::transform(sources.words, wanted.begin(), [&](uint64_t source) { return source == word ? 1 : 0; });
      const Value read = add(place, Op::Permute, {words[word], f_.laneConstant(Type::B32, sources.lanes)});
      result = result == Value::None ? read : add(place, Op::Select, {f_.laneConstant(Type::B1, wanted), read, result});
    }
    return result;
  }

  Words arrange(const Words& words, const Pattern& pattern) {
    if (areFlushed(words)) {
      Words flushed = arrange(operandsOf(words, 0), pattern);
      for (Value& word : flushed) {
        auto place = placeAfter({word, words[0]});
        word = add(place, Op::FlushHalves, {word, f_.operand(words[0], 1)});
      }
      return flushed;
    }
    const auto [entry, isNew] = arranged_.try_emplace({words, pattern});
    Words& made = entry->second;
    if (!isNew) return made;
    if (areAll(words, Op::Phi)) {
      // The new phis come first, since a loop may lead back to them.
      while (made.size() < pattern.size()) made.push_back(f_.createPhi(f_[words[0]].block, Type::B32, true));
      for (unsigned edge = 0; edge < f_[words[0]].operandCount; ++edge) {
        const Words incoming = arrange(operandsOf(words, edge), pattern);
        for (size_t index = 0; index < made.size(); ++index) f_.operands(made[index])[edge] = incoming[index];
      }
    } else {
      for (const Sources& sources : pattern) {
        const Value load = loadOf(words, sources);
        made.push_back(load != Value::None ? reload(load, words, sources) : shuffle(words, sources));
      }
    }
    return made;
  }

  Function& f_;
  std::map<std::pair<Words, Pattern>, Words> arranged_;
};

}  // namespace

Factors loadFromLds(Function& function) {
  Factors factors;
  Arranger arranger(function);
  for (const Block& block : function.blocks) {
    for (const Value value : Words(block.body)) {
      const auto call = LibraryCall::decode(function[value].imm);
      if (function[value].op != Op::Library || call.function != LibraryFunction::MatrixProduct) continue;
      const auto product = MatrixProduct::of(call);
      if (tensor_cores::accept(product))
        factors[value] = {arranger.arrangeFactor(value, product, true), arranger.arrangeFactor(value, product, false)};
    }
  }
  if (factors.empty()) return factors;
  // This merges the shuffles of equal addresses, and drops the old loads.
  rebuild(function);
  removeDeadCode(function);
  inferUniformity(function);
  return factors;
}

}  // namespace gfxrun::translator::nvptx::fragments
