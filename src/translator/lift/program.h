#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "ir/core/function.h"
#include "translator/lift/routine.h"

namespace gfxrun::translator {

/// A block of the function to be lifted.
struct Node {
  enum class Role : uint8_t {
    Plain,
    CallsApart,  ///< Runs the function that the last call named, and takes its return for the last computed jump.
    Leaves,      ///< Returns from a function that is translated apart.
  };

  ir::Terminator end;
  Role role = Role::Plain;
  const CodeBlock* code = nullptr;
  /// Set on a node with no code that tests whether the last computed jump went here, relative to the code's base.
  std::optional<uint64_t> expectedTarget;
  /// What a call at the end of `code` leaves as its return address, likewise.
  uint64_t returnAddress = 0;
};

/// A kernel and all that it calls, as one graph. A routine is copied for each call, which keeps what is known about
/// its registers, until the graph grows large. From then on, and for recursion, calls share one copy, and returns
/// choose among the callers.
///
/// RCCL's kernels choose among hundreds of functions with 100 MB of code in all, and a run needs two or three. Such
/// callees are left out, and each is translated apart when a wave first calls it.
class Program {
 public:
  enum class Start : uint8_t { Kernel, Function };

  /// A routine with more instructions than `longestCopied` is shared if one caller calls it twice.
  Program(const binary::CodeObject& object, Decoder& decoder, uint32_t entry, Start start = Start::Kernel,
          size_t longestCopied = SIZE_MAX);

  /// The first is an empty entry.
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }

 private:
  struct Destination {
    uint64_t address;
    ir::BlockId node;
  };
  struct Copy {
    uint32_t entry;
    const Copy* caller;
    bool shared;
    std::map<uint32_t, ir::BlockId> nodes;
    std::vector<Destination> returns;
  };

  const Routine& routineAt(uint32_t entry);
  Copy& addCopy(uint32_t entry, const Copy* caller);
  bool deservesOwnCopy(const CodeBlock& call, const Copy& caller);
  void connect(const Copy& copy);
  void connectCall(ir::BlockId node, const Copy& caller);
  [[nodiscard]] bool callsApart(const Routine& routine) const;
  uint64_t markedReturnAddress(const CodeBlock& call);
  void connectApart(ir::BlockId node, const Copy& caller);
  /// If `leaves`, a jump to none of the destinations is a return from the whole graph.
  void dispatch(ir::BlockId node, const std::vector<Destination>& destinations, bool leaves = false);

  const binary::CodeObject& object_;
  Decoder& decoder_;
  size_t longestCopied_;
  std::map<uint32_t, Routine> routines_;
  std::deque<Copy> copies_;
  std::map<uint32_t, Copy*> sharedCopies_;
  std::vector<Node> nodes_;
  std::optional<ir::BlockId> callApart_;  ///< One node makes all such calls.
  std::vector<Destination> returnsFromApart_;
  size_t copiedInstructions_ = 0;
  uint64_t sharedCalls_ = 0;
};

}  // namespace gfxrun::translator
