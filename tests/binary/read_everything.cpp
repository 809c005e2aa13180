#include "read_everything.h"

#include "binary/code_object.h"
#include "binary/gpu_code.h"
#include "binary/kernel_metadata.h"
#include "support/error.h"
#include "support/files.h"

namespace gfxrun::binary {
namespace {

volatile std::byte sink;

void touch(Bytes bytes) {
  if (bytes.empty()) return;
  sink = bytes.front();
  sink = bytes.back();
}

void readElf(const ElfFile& elf) {
  for (const Segment& segment : elf.segments()) touch(segment.contents);
  for (const Section& section : elf.sections()) touch(section.contents);
  for (const Symbol& symbol : elf.symbols()) touch(asBytes(symbol.name));
  for (const Relocation& relocation : elf.dynamicRelocations()) touch(elf.bytesFrom(relocation.address));
  for (const Note& note : elf.notes()) touch(note.contents);
  for (const std::string_view name : elf.dynamicInfo().needed) touch(asBytes(name));
  touch(elf.bytes().first(ElfFile::extentOf(elf.bytes())));
}

}  // namespace

bool readEverything(Bytes file) {
  try {
    std::vector<TargetCode> targets;
    forEachCodeObject(file, [&](const EmbeddedObject& embedded) {
      tally(targets, embedded);
      const CodeObject object(embedded.contents());
      for (const Kernel& kernel : object.kernels()) touch(object.bytesAt(kernel.entryAddress, 4));
      readKernelMetadata(object.elf());
      readElf(object.elf());
    });
    if (ElfFile::hasMagic(file)) readElf(ElfFile(file));
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace gfxrun::binary

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  gfxrun::binary::readEverything({data, size});
  return 0;
}
