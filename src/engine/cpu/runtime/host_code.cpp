#include "engine/cpu/runtime/host_code.h"

#include <fcntl.h>

#include <cstring>

#include "engine/cpu/schedule/wave.h"
#include "support/environment.h"
#include "support/file_descriptor.h"
#include "support/files.h"
#include "support/text.h"

namespace gfxrun::engine {
namespace {

struct HostCode : Executable {
  Pages pages;
  std::vector<abi::PieceEntry> pieces;
  uint32_t sharedFrameBytes = 0;
};

void runPieces(abi::WaveContext* context) {
  Wave& wave = Wave::of(context);
  const auto& code = static_cast<const HostCode&>(wave.runningCode());
  Pages& frame = wave.running->frame;
  wave.running->frameOwner = 0;
  frame.reserve(code.sharedFrameBytes);
  for (uint64_t next = 0; next != abi::PiecePlace::kEnded;) {
    const auto place = std::bit_cast<abi::PiecePlace>(next);
    next = code.pieces[place.piece](context, frame.data(), place.stretch);
  }
}

/// perf reads the names of generated code from this file. It sets one of these variables for what it records.
void tellProfiler(const void* start, size_t size, std::string_view symbol) {
  if (variableOr("PERF_BUILDID_DIR").empty() && variableOr("GFXRUN_PERF_MAP").empty()) return;
  const FileDescriptor map(open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
                                O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600));
  const std::string line =
      fmt::format("{:x} {:x} {}\n", reinterpret_cast<uintptr_t>(start), size, terminalSafe(demangle(symbol)));
  if (map) std::ignore = writeAll(map.get(), asBytes(line));
}

}  // namespace

std::unique_ptr<Executable> loadHostCode(std::string_view bytes, std::string_view kernelSymbol) {
  auto code = std::make_unique<HostCode>();
  code->pages = Pages(bytes.size());
  std::byte* start = code->pages.data();
  std::memcpy(start, bytes.data(), bytes.size());
  if (mprotect(start, bytes.size(), PROT_READ | PROT_EXEC) != 0)
    fail("this system does not let programs run code that they generate");
  const auto& header = *reinterpret_cast<const abi::HostCodeHeader*>(start);
  code->traits = header.traits;
  code->entry = reinterpret_cast<abi::WaveEntry>(start + header.entry);
  code->compiled = true;
  code->frameBytes = header.frameBytes;
  code->sharedFrameBytes = header.sharedFrameBytes;
  for (std::byte* next = start + header.size; code->pieces.size() < header.pieces;) {
    const auto& piece = *reinterpret_cast<const abi::HostCodeHeader*>(next);
    code->entry = runPieces;
    code->pieces.push_back(reinterpret_cast<abi::PieceEntry>(next + piece.entry));
    code->frameBytes = std::max(code->frameBytes, piece.frameBytes);
    next += piece.size;
  }
  tellProfiler(start, bytes.size(), kernelSymbol);
  return code;
}

}  // namespace gfxrun::engine
