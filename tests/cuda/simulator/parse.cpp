#include <algorithm>
#include <cctype>
#include <map>
#include <stdexcept>
#include <string>

#include "cuda/simulator/ptx.h"

namespace simulator {
namespace {

#define SIMULATOR_TEXT(name) std::string_view(#name),
constexpr std::array kOpcodes{SIMULATOR_OPCODES(SIMULATOR_TEXT)};
constexpr std::array kModifiers{SIMULATOR_MODIFIERS(SIMULATOR_TEXT)};
/// These change nothing on a card that runs one thread at a time and rounds to nearest.
constexpr std::string_view kIgnored =
    " rn lo approx sync aligned uni idx any r wrap v2 v4 nc volatile relaxed acquire release acq_rel sc sys gpu cta "
    "row col m16n8k8 m16n8k16 m16n8k32 ";
constexpr uint64_t kGarbage = 0xdeadbeefdeadbeef;

class Parser {
 public:
  Parser(Program& program, std::string_view text) : program_(program), text_(text) {
    for (const char* name : {"%true", "%tid.x", "%ctaid.x", "%ctaid.y", "%ctaid.z", "%globaltimer"}) registerOf(name);
    program.registers[kTrue] = 1;
    for (std::string token; !(token = next()).empty();) statement(token);
  }

 private:
  static bool isInWord(char c) {
    return std::isalnum(c) != 0 || std::string_view("_$%.-").find(c) != std::string_view::npos;
  }

  std::string next() {
    for (; !text_.empty() && (std::isspace(text_[0]) != 0 || text_.starts_with("//"));) {
      text_.remove_prefix(text_[0] == '/' ? std::min(text_.find('\n'), text_.size()) : 1);
    }
    const size_t length =
        std::max<size_t>(std::ranges::find_if_not(text_, isInWord) - text_.begin(), text_.empty() ? 0 : 1);
    std::string token(text_.substr(0, length));
    text_.remove_prefix(length);
    return token;
  }

  std::vector<std::string> until(std::string_view end) {
    std::vector<std::string> tokens;
    for (std::string token; (token = next()) != end && !token.empty();) tokens.push_back(token);
    return tokens;
  }

  uint32_t registerOf(const std::string& name) {
    const bool isNumber = std::isdigit(name[0]) != 0 || name[0] == '-';
    // Names without a sigil belong to one block of inline PTX.
    const bool isScoped = std::islower(name[0]) != 0 && !name.starts_with("gfxrun");
    const auto [entry, isNew] =
        names_.try_emplace(isScoped ? name + "@" + std::to_string(scope_) : name, names_.size());
    if (!isNew) return entry->second;
    const bool isFloat = name.starts_with("0f") || name.starts_with("0d");
    program_.registers.push_back(!isNumber ? kGarbage
                                 : isFloat ? std::stoull(name.substr(2), nullptr, 16)
                                           : std::stoull(name, nullptr, 0));
    return entry->second;
  }

  void define(const std::string& name, uint64_t value) {
    const uint32_t index = registerOf(name);
    program_.registers[index] = value;
  }

  void declare(const std::string& space) {
    const std::vector<std::string> tokens = until(space == ".param" ? ")" : ";");
    const auto bracket = std::ranges::find(tokens, "[");
    if (bracket == tokens.end()) return;
    define(bracket[-1], space == ".shared" ? kSharedStart : 0);
    if (space == ".param") program_.parameterBytes = std::stoul(bracket[1]);
    if (space == ".local") program_.localBytes = std::stoul(bracket[1]);
    if (space != ".global") return;
    std::vector<uint8_t>& table = program_.tables.emplace_back(std::stoul(bracket[1]));
    for (size_t index = 0; bracket + 5 + 2 * std::ptrdiff_t(index) < tokens.end(); ++index)
      table[index] = std::stoul(bracket[5 + 2 * std::ptrdiff_t(index)]);
    define(bracket[-1], reinterpret_cast<uint64_t>(table.data()));
  }

  void statement(const std::string& token) {
    if (token == "{") {
      ++scope_;
    } else if (token == ".param" || token == ".shared" || token == ".local" || token == ".global" || token == ".reg" ||
               token == ".pragma") {
      declare(token);
    } else if (token == ".version" || token == ".target" || token == ".address_size" || token == ".entry") {
      next();
    } else if (token == ".branchtargets") {
      for (const std::string& label : until(";")) {
        if (label != ",") branchTargets_[lastLabel_].push_back(registerOf(label));
      }
    } else if (text_.starts_with(':')) {
      define(lastLabel_ = token, program_.code.size());
      next();
    } else if (token != "}" && token != "(" && token != ".visible" && token != ".extern") {
      instruction(token);
    }
  }

  static void addSuffix(Instruction& made, const std::string& word) {
    if (const auto* modifier = std::ranges::find(kModifiers, word); modifier != kModifiers.end()) {
      made.modifiers |= uint64_t{1} << (modifier - kModifiers.begin());
    } else if (word == "pred") {
      made.types.push_back({'p', 1});
    } else if (word == "bf16" || word == "bf16x2" || word == "f16x2") {
      made.types.push_back({word[0] == 'b' ? 'h' : 'f', word.ends_with("x2") ? 32U : 16U, word.ends_with("x2")});
    } else if (kIgnored.find(" " + word + " ") == std::string_view::npos) {
      if (word.find_first_not_of("0123456789", 1) != std::string::npos)
        throw std::runtime_error("unknown suffix " + word);
      made.types.push_back({word[0], static_cast<unsigned>(std::stoul(word.substr(1)))});
    }
  }

  void instruction(std::string name) {
    Instruction made;
    if (name == "@") {
      name = next();
      made.guardWants = name != "!";
      made.guard = registerOf(made.guardWants ? name : next());
      name = next();
    }
    const auto* opcode = std::ranges::find(kOpcodes, name.substr(0, name.find('.')));
    if (opcode == kOpcodes.end()) throw std::runtime_error("unknown instruction " + name);
    made.opcode = static_cast<Opcode>(opcode - kOpcodes.begin());
    for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
      addSuffix(made, name.substr(dot + 1, name.find('.', dot + 1) - dot - 1));
    }
    bool grouped = false;
    for (const std::string& token : until(";")) {
      if (token == "{" || token == "[" || token == "}" || token == "]") {
        grouped = token == "{" || token == "[";
        if (grouped) made.operands.emplace_back();
      } else if (branchTargets_.contains(token)) {
        made.operands.push_back(branchTargets_[token]);
      } else if (token != "," && token != "+") {
        if (!grouped) made.operands.emplace_back();
        made.operands.back().push_back(registerOf(token));
      }
    }
    program_.code.push_back(made);
  }

  Program& program_;
  std::string_view text_;
  std::map<std::string, uint32_t> names_;
  std::map<std::string, std::vector<uint32_t>> branchTargets_;
  std::string lastLabel_;
  unsigned scope_ = 0;
};

}  // namespace

Program::Program(std::string_view text) { const Parser parser(*this, text); }

}  // namespace simulator
