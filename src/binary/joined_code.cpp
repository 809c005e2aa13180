#include "binary/joined_code.h"

#include <elf.h>

#include <array>
#include <cstring>
#include <set>
#include <string>

namespace gfxrun::binary {
namespace {

/// Returns the offset at which the items begin.
template <typename Items>
uint64_t append(std::vector<std::byte>& file, const Items& items) {
  const uint64_t offset = (file.size() + 7) / 8 * 8;
  file.resize(offset);
  const auto bytes = std::as_bytes(std::span(items));
  file.insert(file.end(), bytes.begin(), bytes.end());
  return offset;
}

}  // namespace

std::vector<std::byte> joinCodeObjects(std::span<const PlacedObject> parts) {
  std::vector<std::byte> file(sizeof(Elf64_Ehdr));
  std::vector<Elf64_Phdr> segments;
  std::vector<Elf64_Sym> symbols(1);
  std::string names(1, '\0');
  const auto addSymbol = [&](std::string_view name, unsigned char type, uint64_t address, uint64_t size) {
    symbols.push_back({.st_name = static_cast<uint32_t>(names.size()),
                       .st_info = type,
                       .st_shndx = SHN_ABS,
                       .st_value = address,
                       .st_size = size});
    names.append(name).push_back('\0');
  };
  for (const auto& [object, offset] : parts) {
    for (const Segment& segment : object->elf().segments()) {
      if (segment.type != PT_LOAD) continue;
      segments.push_back({.p_type = PT_LOAD,
                          .p_flags = segment.flags,
                          .p_offset = append(file, segment.contents),
                          .p_vaddr = offset + segment.address,
                          .p_filesz = segment.contents.size(),
                          .p_memsz = segment.memorySize});
    }
    std::set<uint64_t> foreignKernels;
    for (const Kernel& kernel : object->kernels()) {
      if (object == parts[0].object) {
        addSymbol(std::string(kernel.name) + ".kd", STT_OBJECT, offset + kernel.descriptorAddress,
                  sizeof kernel.descriptor);
      } else {
        foreignKernels.insert(kernel.entryAddress);
      }
    }
    for (const Function& function : object->functions()) {
      if (!foreignKernels.contains(function.address))
        addSymbol(function.name, STT_FUNC, offset + function.address, function.size);
    }
  }
  const std::array<Elf64_Shdr, 3> sections{{
      {},
      {.sh_type = SHT_SYMTAB,
       .sh_offset = append(file, symbols),
       .sh_size = std::span(symbols).size_bytes(),
       .sh_link = 2},
      {.sh_type = SHT_STRTAB, .sh_offset = append(file, names), .sh_size = names.size()},
  }};
  auto header = readAt<Elf64_Ehdr>(parts[0].object->elf().bytes(), 0, "the ELF header");
  header.e_phoff = append(file, segments);
  header.e_phnum = segments.size();
  header.e_shoff = append(file, sections);
  header.e_shentsize = sizeof(Elf64_Shdr);
  header.e_shnum = sections.size();
  header.e_shstrndx = SHN_UNDEF;
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

}  // namespace gfxrun::binary
