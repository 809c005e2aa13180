#include "translator/source_lines.h"

#include <elf.h>
#include <fmt/core.h>
#include <llvm/DebugInfo/DWARF/DWARFContext.h>

#include <algorithm>
#include <map>

#include "support/files.h"
#include "support/text.h"

namespace gfxrun::translator {
namespace {

/// Null without debug information.
std::unique_ptr<llvm::DWARFContext> debugInformation(const binary::ElfFile& elf) {
  llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> sections;
  for (const binary::Section& section : elf.sections()) {
    if (!section.name.starts_with(".debug_")) continue;
    sections[section.name.substr(1)] = llvm::MemoryBuffer::getMemBuffer(asText(section.contents), "", false);
  }
  if (sections.empty()) return nullptr;
  const auto ignore = [](llvm::Error error) { llvm::consumeError(std::move(error)); };
  return llvm::DWARFContext::create(sections, 8, true, ignore, ignore);
}

std::string framesAt(llvm::DWARFContext* context, uint64_t pc) {
  if (context == nullptr) return {};
  const auto at = [context](uint64_t address) {
    return context->getInliningInfoForAddress(
        {address}, {llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath, llvm::DINameKind::ShortName});
  };
  // An instruction that the compiler made of several lines has none. The nearest in its function is the best guess.
  constexpr uint64_t kFarthest = 64;
  llvm::DIInliningInfo frames = at(pc);
  const auto lacksLine = [&] { return frames.getNumberOfFrames() != 0 && frames.getFrame(0).Line == 0; };
  for (uint64_t distance = 4; distance <= kFarthest && lacksLine(); distance += 4) {
    for (const uint64_t address : {pc - distance, pc + distance}) {
      const llvm::DIInliningInfo near = at(address);
      if (lacksLine() && near.getNumberOfFrames() != 0 && near.getFrame(0).Line != 0 &&
          near.getFrame(0).FunctionName == frames.getFrame(0).FunctionName)
        frames = near;
    }
  }
  std::string text;
  for (uint32_t index = 0; index < frames.getNumberOfFrames(); ++index) {
    const llvm::DILineInfo& frame = frames.getFrame(index);
    if (frame.FileName != llvm::DILineInfo::BadString)
      text += fmt::format("{}\t{}\t{}\n", frame.FunctionName, frame.FileName, frame.Line);
  }
  return text;
}

struct HostFile {
  explicit HostFile(const std::string& path) : file(path), elf(file.bytes()) {}

  MappedFile file;
  binary::ElfFile elf;
  std::vector<binary::Symbol> symbols = elf.symbols();
  std::unique_ptr<llvm::DWARFContext> debug = debugInformation(elf);
};

}  // namespace

std::string sourceFrames(const binary::CodeObject& object, uint64_t pc) {
  return framesAt(debugInformation(object.elf()).get(), pc);
}

std::string hostFrames(const std::string& path, uint64_t address) {
  static std::map<std::string, HostFile> files;
  const HostFile& host = files.try_emplace(path, path).first->second;
  if (std::string frames = framesAt(host.debug.get(), address); !frames.empty()) return frames;
  const auto symbol = std::ranges::find_if(host.symbols, [address](const binary::Symbol& candidate) {
    return candidate.type == STT_FUNC && address - candidate.value < candidate.size;
  });
  return symbol == host.symbols.end() ? "" : fmt::format("{}\t\t0\n", demangle(symbol->name));
}

}  // namespace gfxrun::translator
