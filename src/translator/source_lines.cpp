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
  const llvm::DIInliningInfo frames = context->getInliningInfoForAddress(
      {pc}, {llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath, llvm::DINameKind::ShortName});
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
