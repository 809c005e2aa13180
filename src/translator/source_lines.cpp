#include "translator/source_lines.h"

#include <fmt/core.h>
#include <llvm/DebugInfo/DWARF/DWARFContext.h>

#include "support/files.h"

namespace gfxrun::translator {

std::string sourceFrames(const binary::CodeObject& object, uint64_t pc) {
  llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> sections;
  for (const binary::Section& section : object.elf().sections()) {
    if (!section.name.starts_with(".debug_")) continue;
    sections[section.name.substr(1)] = llvm::MemoryBuffer::getMemBuffer(asText(section.contents), "", false);
  }
  if (sections.empty()) return {};
  const auto ignore = [](llvm::Error error) { llvm::consumeError(std::move(error)); };
  const auto context = llvm::DWARFContext::create(sections, 8, true, ignore, ignore);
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

}  // namespace gfxrun::translator
