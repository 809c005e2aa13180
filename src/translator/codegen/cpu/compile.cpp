#include "translator/codegen/cpu/compile.h"

#include <elf.h>
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/Support/LEB128.h>
#include <llvm/Target/TargetMachine.h>

#include <cstring>

#include "abi/wave_context.h"
#include "binary/elf_file.h"
#include "support/error.h"
#include "support/files.h"
#include "translator/codegen/cpu/emit.h"
#include "translator/codegen/llvm_driver.h"

namespace gfxrun::translator {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";

auto makeMachine(abi::HostIsa isa) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  const char* features = isa == abi::HostIsa::Avx512Vnni ? "+fast-gather,+avx512vnni,+avx512vbmi" : "+fast-gather";
  auto machine = owned(LLVMCreateTargetMachine(LLVMGetTargetFromName("x86-64"), kTriple,
                                               isa == abi::HostIsa::Avx2 ? "x86-64-v3" : "x86-64-v4", features,
                                               LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall),
                       LLVMDisposeTargetMachine);
  // The C interface has no way to ask for this.
  reinterpret_cast<llvm::TargetMachine*>(machine.get())->Options.EmitStackSizeSection = true;
  return machine;
}

/// Lays an object's sections end to end after a HostCodeHeader. The code calls nothing by name.
std::string link(const binary::ElfFile& object, const ir::Traits& traits) {
  constexpr size_t kAlignment = 64;
  std::string image(sizeof(abi::HostCodeHeader), '\0');
  std::vector<uint64_t> starts;
  abi::HostCodeHeader header{traits};
  for (const binary::Section& section : object.sections()) {
    image.resize((image.size() + kAlignment - 1) / kAlignment * kAlignment);
    starts.push_back(image.size());
    if ((section.flags & SHF_EXECINSTR) != 0) {
      header.entry = image.size();
      header.codeSize = section.contents.size();
    }
    // It holds the function's address, then the size of its frame.
    if (section.name == ".stack_sizes")
      header.frameBytes = llvm::decodeULEB128(reinterpret_cast<const uint8_t*>(&section.contents[sizeof(uint64_t)]));
    if ((section.flags & SHF_ALLOC) != 0) image += asText(section.contents);
  }
  image.resize((image.size() + kAlignment - 1) / kAlignment * kAlignment);
  header.size = image.size();
  std::memcpy(image.data(), &header, sizeof header);
  for (const binary::Section& section : object.sections()) {
    if (section.type != SHT_RELA || section.name == ".rela.stack_sizes") continue;
    if (section.name != ".rela.text") fail("compiled code has unexpected relocations in {}", section.name);
    const binary::Bytes symbols = object.sections().at(section.link).contents;
    for (size_t offset = 0; offset < section.contents.size(); offset += sizeof(Elf64_Rela)) {
      Elf64_Rela relocation;
      Elf64_Sym symbol;
      std::memcpy(&relocation, &section.contents[offset], sizeof relocation);
      std::memcpy(&symbol, &symbols[ELF64_R_SYM(relocation.r_info) * sizeof symbol], sizeof symbol);
      if (symbol.st_shndx == SHN_UNDEF || ELF64_R_TYPE(relocation.r_info) != R_X86_64_PC32)
        fail("compiled code calls a library");
      const uint64_t place = header.entry + relocation.r_offset;
      const auto distance =
          static_cast<int32_t>(starts.at(symbol.st_shndx) + symbol.st_value + relocation.r_addend - place);
      std::memcpy(&image[place], &distance, sizeof distance);
    }
  }
  return image;
}

}  // namespace

std::string compileForHost(const ir::Function& function, const abi::Request& request, const Pieces* pieces) {
  if (request.isa == abi::HostIsa::Sse2) fail("compiled code needs a processor with AVX2");
  if (pieces != nullptr && request.piece == 0) {
    const abi::HostCodeHeader header{.traits = function.traits,
                                     .size = sizeof header,
                                     .pieces = pieces->count(),
                                     .sharedFrameBytes = pieces->frameBytes};
    return {reinterpret_cast<const char*>(&header), sizeof header};
  }
  const auto machine = makeMachine(request.isa);
  const auto context = owned(LLVMContextCreate(), LLVMContextDispose);
  const auto module = owned(LLVMModuleCreateWithNameInContext("kernel", context.get()), LLVMDisposeModule);
  setTarget(module.get(), machine.get());
  emitHostFunction(module.get(), function, request, pieces);
  // The IR's own passes have done the rest.
  runLlvmPasses(module.get(), "function(early-cse,dce)", machine.get());
  if (request.kind == abi::RequestKind::LlvmText)
    return owned(LLVMPrintModuleToString(module.get()), LLVMDisposeMessage).get();

  const LlvmOption scheduler("enable-misched", "false");  // It would undo the order that block_order.cpp chose.
  const LlvmOption hoisting("disable-hoisting-to-hotter-blocks", "all");  // What only rare paths need stays there.
  const std::string object = emitMachineCode(module.get(), machine.get(), LLVMObjectFile);
  return link(binary::ElfFile(asBytes(object)), function.traits);
}

}  // namespace gfxrun::translator
