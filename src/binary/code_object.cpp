#include "binary/code_object.h"

#include <elf.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace gfxrun::binary {
namespace {

using gpus::FeatureSetting;

constexpr uint8_t kOsAbiAmdHsa = 64;
constexpr std::string_view kDescriptorSuffix = ".kd";

/// From version 4 each feature has two bits: unsupported, any, off, on.
FeatureSetting twoBitFeature(uint32_t bits) {
  switch (bits & 3) {
    case 2: return FeatureSetting::Off;
    case 3: return FeatureSetting::On;
    default: return FeatureSetting::Any;
  }
}

FeatureSetting oneBitFeature(bool supported, uint32_t bits) {
  if (!supported) return FeatureSetting::Any;
  return (bits & 1) != 0 ? FeatureSetting::On : FeatureSetting::Off;
}

}  // namespace

bool isCodeObject(Bytes bytes) {
  constexpr size_t kMachineOffset = offsetof(Elf64_Ehdr, e_machine);
  return ElfFile::hasMagic(bytes) && bytes.size() >= kMachineOffset + 2 &&
         readAt<uint16_t>(bytes, kMachineOffset, "the ELF header") == EM_AMDGPU;
}

CodeObjectHeader readCodeObjectHeader(Bytes bytes) {
  if (!ElfFile::hasMagic(bytes)) fail("not a code object: it is not an ELF file");
  const auto elf = readAt<Elf64_Ehdr>(bytes, 0, "the ELF header");
  if (elf.e_machine != EM_AMDGPU)
    fail("not a code object: it is an ELF file for machine {}, not an AMD GPU", elf.e_machine);
  if (elf.e_ident[EI_OSABI] != kOsAbiAmdHsa) fail("not a code object for ROCm: it was built for a graphics driver");

  CodeObjectHeader header{.version = elf.e_ident[EI_ABIVERSION] + 2U};
  gpus::TargetId& id = header.targetId;
  const unsigned machine = elf.e_flags & 0xff;
  id.processor = gpus::nameOfElfMachine(machine);
  if (id.processor.empty()) id.processor = fmt::format("unknown-{:#04x}", machine);
  if (header.version >= 4) {
    id.xnack = twoBitFeature(elf.e_flags >> 8);
    id.sramEcc = twoBitFeature(elf.e_flags >> 10);
  } else if (const gpus::Target* target = id.target(); target != nullptr && header.version == 3) {
    id.xnack = oneBitFeature(target->supportsXnack, elf.e_flags >> 8);
    id.sramEcc = oneBitFeature(target->supportsSramEcc, elf.e_flags >> 9);
  }
  return header;
}

CodeObject::CodeObject(Bytes bytes) : header_(readCodeObjectHeader(bytes)), elf_(bytes) {
  if (version() < kOldestCodeObjectVersion || version() > kNewestCodeObjectVersion) {
    fail("code object version {} is not supported; versions {} to {} are", version(), kOldestCodeObjectVersion,
         kNewestCodeObjectVersion);
  }
  if (elf_.type() != ET_DYN) fail("the code object is not linked; link it with `ld.lld -shared`");
  for (const Symbol& symbol : elf_.symbols()) {
    if (!symbol.isDefined()) continue;
    if (symbol.type == STT_FUNC) functions_.push_back({symbol.name, symbol.value, symbol.size});
    if (symbol.type == STT_OBJECT && symbol.name.ends_with(kDescriptorSuffix)) kernels_.push_back(readKernel(symbol));
  }
  std::ranges::sort(kernels_, {}, &Kernel::descriptorAddress);
  std::ranges::sort(functions_, {}, &Function::address);
}

Kernel CodeObject::readKernel(const Symbol& descriptorSymbol) const {
  const std::string_view name =
      descriptorSymbol.name.substr(0, descriptorSymbol.name.size() - kDescriptorSuffix.size());
  const auto descriptor = readAt<KernelDescriptor>(bytesFrom(descriptorSymbol.value), 0, "a kernel descriptor");
  const uint64_t entry = descriptorSymbol.value + static_cast<uint64_t>(descriptor.entryOffset);
  if (entry % 4 != 0 || bytesFrom(entry).size() < 4) {
    fail("damaged: the entry point of kernel {} lies outside the code", terminalSafe(name));
  }
  return {name, descriptorSymbol.value, entry, descriptor};
}

const Kernel* CodeObject::findKernel(std::string_view name) const {
  const auto found = std::ranges::find(kernels_, name, &Kernel::name);
  return found == kernels_.end() ? nullptr : &*found;
}

const Kernel* CodeObject::kernelAt(uint64_t descriptorAddress) const {
  const auto found = std::ranges::lower_bound(kernels_, descriptorAddress, {}, &Kernel::descriptorAddress);
  return found != kernels_.end() && found->descriptorAddress == descriptorAddress ? &*found : nullptr;
}

const Function* CodeObject::functionContaining(uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::address);
  if (after == functions_.begin()) return nullptr;
  const Function& function = *std::prev(after);
  return function.size == 0 || address - function.address < function.size ? &function : nullptr;
}

uint64_t CodeObject::imageSize() const {
  uint64_t size = 0;
  for (const Segment& segment : elf_.segments()) {
    if (segment.type == PT_LOAD) size = std::max(size, segment.address + segment.memorySize);
  }
  return size;
}

}  // namespace gfxrun::binary
