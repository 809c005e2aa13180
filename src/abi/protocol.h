#pragma once

// What the runtime asks of the translator program, and what it gets back.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "ir/pipeline/options.h"
#include "observe/events.h"

namespace gfxrun::abi {

/// What the translator is asked to make of a kernel.
enum class RequestKind : uint8_t {
  // For these two, `options` may be the address of a function that the kernel calls apart, which is made instead.
  Ir,        ///< A serialised Function of simple operations, for the interpreter.
  HostCode,  ///< A HostCodeHeader, then position-independent x86-64 code.
  Ptx,
  AddressOrigins,  ///< These two are in kernel_facts.h.
  Variables,
  Description,  ///< Of the instruction at `options`: a line with its text, then its frames (frames.h).
  Problems,     ///< Why the kernel cannot run; empty if it can.
  AssemblyText,
  IrText,
  LlvmText,
  /// What the chip whose ELF number is `options` would not honour: a line with a pc, then lines that explain.
  IsaDifference,
  /// Frames, as in a Description, of the call at `address` in a host file, whose path stands for the code object.
  HostFrames,
  MissingWaits,  ///< See missing_wait.h.
  Mirror,        ///< Of the whole code object, whichever kernel is named. See mirror.h.
  CountedCode,   ///< See counted_code.h.
  SourceLines,   ///< A frame (frames.h) for each of the user's lines that has code, in any kernel of the object.
  ValueFacts,    ///< See value_facts.h.
};

enum class HostIsa : uint8_t { Sse2, Avx2, Avx512, Avx512Vnni };

/// It has no padding, so that its bytes can key the cache.
struct Request {
  uint64_t address = 0;  ///< Of a kernel's descriptor, in the code object.
  ir::Variant variant;
  RequestKind kind = RequestKind::Ir;
  HostIsa isa = HostIsa::Avx2;
  observe::Events events;
  ir::PassSet leftOut;
  uint32_t options = 0;  ///< The kind's own.
  /// For HostCode: which piece, counted from 1. With zero, code that comes in pieces is only a header that counts them.
  uint32_t piece = 0;
  uint32_t pieceSize = 0;  ///< If set, all code comes in pieces, of about so many instructions.

  bool operator==(const Request&) const = default;
};
static_assert(std::has_unique_object_representations_v<Request>);

using ObjectHash = std::array<uint64_t, 2>;

// A request travels as the Request, the ObjectHash, and the code object or nothing. An answer is an Outcome and bytes.
enum class Outcome : uint8_t { Done, NeedsObject, Failed };

/// The translator's end of the socket.
inline constexpr int kTranslatorSocket = 3;

[[nodiscard]] bool sendMessage(int socket, std::string_view message);
/// Empty if the other end has gone.
std::optional<std::string> receiveMessage(int socket);

}  // namespace gfxrun::abi
