#include "translator/lift/program.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "support/error.h"

namespace gfxrun::translator {
namespace {

constexpr size_t kMostCopiedInstructions = 40'000;
/// Copies of one call have the same return address, so a shared routine's callers mark theirs above its 48 bits.
constexpr unsigned kCallMarkShift = 48;

ir::Terminator jumpTo(ir::BlockId target, uint32_t pc) {
  return {.exit = ir::Exit::Jump, .pc = pc, .targets = {target}};
}

uint32_t lastPcOf(const CodeBlock& code) { return code.end - code.instructions.back()->size; }

}  // namespace

Program::Program(const binary::CodeObject& object, Decoder& decoder, uint32_t entry, Start start, size_t longestCopied)
    : object_(object), decoder_(decoder), longestCopied_(longestCopied), nodes_(1) {
  const ir::BlockId first = addCopy(entry, nullptr).nodes.at(entry);
  nodes_[0].end = jumpTo(first, entry);
  copiedInstructions_ = 0;
  for (size_t index = 0; index < copies_.size(); ++index) connect(copies_[index]);  // Adds copies as it goes.

  for (const Copy& copy : copies_) {
    for (const auto& [begin, node] : copy.nodes) {
      const CodeBlock& code = *nodes_[node].code;
      if (code.flow != Flow::Return && code.flow != Flow::ComputedJump) continue;
      std::vector<Destination> destinations = code.flow == Flow::Return ? copy.returns : std::vector<Destination>();
      for (const uint32_t target : code.targets) destinations.push_back({target, copy.nodes.at(target)});
      dispatch(node, destinations, start == Start::Function && &copy == &copies_.front() && code.flow == Flow::Return);
    }
  }
  if (!callApart_) return;
  returnsFromApart_.push_back({0, static_cast<ir::BlockId>(nodes_.size())});
  nodes_.push_back({.end = {.pc = nodes_[*callApart_].end.pc}});  // The callee ended the wave.
  dispatch(*callApart_, returnsFromApart_);
}

const Routine& Program::routineAt(uint32_t entry) {
  const auto known = routines_.find(entry);
  return known != routines_.end() ? known->second : routines_[entry] = findRoutine(object_, decoder_, entry);
}

Program::Copy& Program::addCopy(uint32_t entry, const Copy* caller) {
  const Routine& routine = routineAt(entry);
  Copy& copy =
      copies_.emplace_back(Copy{.entry = entry, .caller = caller, .shared = caller == nullptr && !copies_.empty()});
  for (const auto& [begin, code] : routine.blocks) {
    copy.nodes[begin] = nodes_.size();
    nodes_.push_back({.end = {.pc = lastPcOf(code)}, .code = &code});
  }
  copiedInstructions_ += routine.instructionCount;
  return copy;
}

bool Program::deservesOwnCopy(const CodeBlock& call, const Copy& caller) {
  // A computed call may lead to every function, and most of those never run.
  constexpr size_t kMostForComputedCall = 500;
  if (caller.shared) return false;
  size_t instructions = 0;
  for (const uint32_t target : call.targets) {
    for (const Copy* active = &caller; active != nullptr; active = active->caller) {
      if (active->entry == target) return false;
    }
    instructions += routineAt(target).instructionCount;
    if (call.targets.size() > 1 && instructions > kMostForComputedCall) return false;
  }
  const auto isSameCall = [&](const auto& block) {
    return block.second.flow == Flow::Call && block.second.targets == call.targets;
  };
  if (instructions > longestCopied_ && std::ranges::count_if(routineAt(caller.entry).blocks, isSameCall) > 1)
    return false;
  return copiedInstructions_ + instructions <= kMostCopiedInstructions;
}

bool Program::callsApart(const Routine& routine) const {
  constexpr size_t kMostCallees = 256;
  constexpr uint64_t kMostCodeBytes = 4 << 20;
  std::set<uint32_t> callees;
  for (const auto& [begin, code] : routine.blocks) {
    if (code.flow == Flow::Call) callees.insert(code.targets.begin(), code.targets.end());
  }
  if (callees.size() <= kMostCallees) return false;
  uint64_t bytes = 0;
  for (const binary::Function& function : object_.functions()) bytes += function.size;
  return bytes > kMostCodeBytes;
}

void Program::connect(const Copy& copy) {
  const bool apart = callsApart(routineAt(copy.entry));
  for (const auto& [begin, node] : copy.nodes) {
    const CodeBlock& code = *nodes_[node].code;
    const uint32_t pc = lastPcOf(code);
    if (code.flow == Flow::Call) {
      apart ? connectApart(node, copy) : connectCall(node, copy);
    } else if (code.flow == Flow::Branch && code.targets[0] != code.end) {
      nodes_[node].end = {
          .exit = ir::Exit::Branch, .pc = pc, .targets = {copy.nodes.at(code.targets[0]), copy.nodes.at(code.end)}};
    } else if (code.flow == Flow::Next || code.flow == Flow::Jump || code.flow == Flow::Branch) {
      nodes_[node].end = jumpTo(copy.nodes.at(code.flow == Flow::Next ? code.end : code.targets[0]), pc);
    }
  }
}

uint64_t Program::markedReturnAddress(const CodeBlock& call) {
  if (++sharedCalls_ >> (64 - kCallMarkShift) != 0) fail("the kernel has too many calls");
  return call.end | sharedCalls_ << kCallMarkShift;
}

void Program::connectApart(ir::BlockId node, const Copy& caller) {
  const CodeBlock& code = *nodes_[node].code;
  if (!callApart_) {
    callApart_ = nodes_.size();
    nodes_.push_back({.end = {.pc = lastPcOf(code)}, .role = Node::Role::CallsApart});
  }
  nodes_[node].returnAddress = markedReturnAddress(code);
  nodes_[node].end = jumpTo(*callApart_, lastPcOf(code));
  returnsFromApart_.push_back({nodes_[node].returnAddress, caller.nodes.at(code.end)});
}

void Program::connectCall(ir::BlockId node, const Copy& caller) {
  const CodeBlock& code = *nodes_[node].code;
  const bool own = deservesOwnCopy(code, caller);
  const uint64_t returnAddress = own ? code.end : markedReturnAddress(code);
  nodes_[node].returnAddress = returnAddress;
  std::vector<Destination> destinations;
  for (const uint32_t target : code.targets) {
    if (!own && !sharedCopies_.contains(target)) sharedCopies_[target] = &addCopy(target, nullptr);
    Copy& callee = own ? addCopy(target, &caller) : *sharedCopies_[target];
    callee.returns.push_back({returnAddress, caller.nodes.at(code.end)});
    destinations.push_back({target, callee.nodes.at(target)});
  }
  dispatch(node, destinations);
}

void Program::dispatch(ir::BlockId node, const std::vector<Destination>& destinations, bool leaves) {
  const uint32_t pc = nodes_[node].end.pc;
  nodes_.push_back(leaves ? Node{.end = {.pc = pc}, .role = Node::Role::Leaves}
                          : Node{.end = {.exit = ir::Exit::Trap, .trap = ir::TrapKind::WildJump, .pc = pc}});
  for (const Destination& destination : destinations | std::views::reverse) {
    const auto otherwise = static_cast<ir::BlockId>(nodes_.size() - 1);
    nodes_.push_back({.end = {.exit = ir::Exit::Branch, .pc = pc, .targets = {destination.node, otherwise}},
                      .expectedTarget = destination.address});
  }
  nodes_[node].end = jumpTo(nodes_.size() - 1, pc);
}

}  // namespace gfxrun::translator
