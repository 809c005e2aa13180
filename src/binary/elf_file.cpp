#include "binary/elf_file.h"

#include <elf.h>

#include <algorithm>

#include "support/error.h"
#include "support/files.h"

namespace gfxrun::binary {
namespace {

template <typename Entry>
std::vector<Entry> readTable(Bytes bytes, uint64_t offset, uint64_t count, uint64_t entrySize, std::string_view what) {
  if (count == 0) return {};
  if (entrySize != sizeof(Entry) || count > UINT32_MAX) fail("damaged: {} has an impossible size", what);
  const Bytes table = slice(bytes, offset, count * sizeof(Entry), what);
  std::vector<Entry> entries(count);
  std::memcpy(entries.data(), table.data(), table.size());
  return entries;
}

template <typename Entry>
std::vector<Entry> readAll(Bytes bytes, std::string_view what) {
  return readTable<Entry>(bytes, 0, bytes.size() / sizeof(Entry), sizeof(Entry), what);
}

Elf64_Ehdr readHeader(Bytes bytes) {
  if (!ElfFile::hasMagic(bytes)) fail("not an ELF file");
  const auto header = readAt<Elf64_Ehdr>(bytes, 0, "the ELF header");
  if (header.e_ident[EI_CLASS] != ELFCLASS64) fail("not a 64-bit ELF file");
  if (header.e_ident[EI_DATA] != ELFDATA2LSB) fail("not a little-endian ELF file");
  return header;
}

std::vector<Elf64_Phdr> readProgramHeaders(Bytes bytes, const Elf64_Ehdr& header) {
  return readTable<Elf64_Phdr>(bytes, header.e_phoff, header.e_phnum, header.e_phentsize, "the program header table");
}

std::vector<Elf64_Shdr> readSectionHeaders(Bytes bytes, const Elf64_Ehdr& header) {
  if (header.e_shoff == 0) return {};
  constexpr std::string_view kWhat = "the section header table";
  // A count too large for the ELF header moves to the first section header.
  const uint64_t count =
      header.e_shnum != 0 ? header.e_shnum : readAt<Elf64_Shdr>(bytes, header.e_shoff, kWhat).sh_size;
  return readTable<Elf64_Shdr>(bytes, header.e_shoff, count, header.e_shentsize, kWhat);
}

Bytes contentsOf(Bytes bytes, const Elf64_Shdr& section) {
  if (section.sh_type == SHT_NOBITS || section.sh_type == SHT_NULL) return {};
  return slice(bytes, section.sh_offset, section.sh_size, "a section");
}

Bytes contentsOf(Bytes bytes, const Elf64_Phdr& segment) {
  return segment.p_filesz == 0 ? Bytes() : slice(bytes, segment.p_offset, segment.p_filesz, "a segment");
}

void appendNotes(Bytes bytes, std::vector<Note>& notes) {
  ByteReader reader(bytes, "a note");
  const auto takePadded = [&](uint64_t size) {
    const Bytes taken = reader.take(size);
    reader.take(std::min(-size % 4, reader.remaining()));
    return taken;
  };
  while (reader.remaining() >= sizeof(Elf64_Nhdr)) {
    const auto header = reader.read<Elf64_Nhdr>();
    const std::string_view owner = asText(takePadded(header.n_namesz));
    notes.push_back({owner.substr(0, owner.find('\0')), header.n_type, takePadded(header.n_descsz)});
  }
}

}  // namespace

bool ElfFile::hasMagic(Bytes bytes) { return startsWith(bytes, ELFMAG); }

uint64_t ElfFile::extentOf(Bytes bytes) {
  const Elf64_Ehdr header = readHeader(bytes);
  const auto segments = readProgramHeaders(bytes, header);
  const auto sections = readSectionHeaders(bytes, header);
  uint64_t extent = sizeof(header);
  const auto include = [&](uint64_t offset, uint64_t size) {
    if (size != 0) extent = std::max(extent, offset + size);
  };
  include(header.e_phoff, std::span(segments).size_bytes());
  include(header.e_shoff, std::span(sections).size_bytes());
  for (const Elf64_Phdr& segment : segments) include(segment.p_offset, contentsOf(bytes, segment).size());
  for (const Elf64_Shdr& section : sections) include(section.sh_offset, contentsOf(bytes, section).size());
  return extent;
}

ElfFile::ElfFile(Bytes bytes) : bytes_(bytes) {
  const Elf64_Ehdr header = readHeader(bytes);
  type_ = header.e_type;
  machine_ = header.e_machine;
  flags_ = header.e_flags;
  osAbi_ = header.e_ident[EI_OSABI];
  abiVersion_ = header.e_ident[EI_ABIVERSION];

  for (const Elf64_Phdr& segment : readProgramHeaders(bytes, header)) {
    if (segment.p_type == PT_LOAD && (segment.p_filesz > segment.p_memsz || segment.p_memsz > ~segment.p_vaddr)) {
      fail("damaged: a segment has an impossible size");
    }
    segments_.push_back({segment.p_type, segment.p_flags, segment.p_vaddr, segment.p_memsz, segment.p_align,
                         contentsOf(bytes, segment)});
  }

  const auto headers = readSectionHeaders(bytes, header);
  if (headers.empty()) return;
  const uint32_t namesIndex = header.e_shstrndx == SHN_XINDEX ? headers.front().sh_link : header.e_shstrndx;
  if (namesIndex >= headers.size()) fail("damaged: the table of section names is missing");
  const Bytes names = contentsOf(bytes, headers[namesIndex]);
  for (const Elf64_Shdr& section : headers) {
    sections_.push_back({names.empty() ? "" : stringAt(names, section.sh_name, "a section's name"), section.sh_type,
                         section.sh_flags, section.sh_addr, section.sh_size, section.sh_link,
                         contentsOf(bytes, section)});
  }
}

const Section* ElfFile::findSection(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

const Section& ElfFile::linkOf(const Section& section) const {
  if (section.link >= sections_.size()) fail("damaged: a section refers to one that does not exist");
  return sections_[section.link];
}

Symbol ElfFile::symbolAt(const Section& table, uint64_t index) const {
  const auto symbol = readAt<Elf64_Sym>(table.contents, index * sizeof(Elf64_Sym), "a symbol");
  return {.name = stringAt(linkOf(table).contents, symbol.st_name, "a symbol's name"),
          .value = symbol.st_value,
          .size = symbol.st_size,
          .type = static_cast<uint8_t>(ELF64_ST_TYPE(symbol.st_info)),
          .binding = static_cast<uint8_t>(ELF64_ST_BIND(symbol.st_info)),
          .sectionIndex = symbol.st_shndx};
}

std::vector<Symbol> ElfFile::symbolsOfType(uint32_t sectionType) const {
  std::vector<Symbol> symbols;
  const auto table = std::ranges::find(sections_, sectionType, &Section::type);
  if (table == sections_.end()) return symbols;
  for (uint64_t index = 1; index < table->contents.size() / sizeof(Elf64_Sym); ++index) {
    symbols.push_back(symbolAt(*table, index));
  }
  return symbols;
}

std::vector<Symbol> ElfFile::symbols() const {
  std::vector<Symbol> all = symbolsOfType(SHT_SYMTAB);
  if (all.empty()) return dynamicSymbols();
  return all;
}

std::vector<Symbol> ElfFile::dynamicSymbols() const { return symbolsOfType(SHT_DYNSYM); }

std::vector<Relocation> ElfFile::dynamicRelocations() const {
  std::vector<Relocation> relocations;
  for (const Section& section : sections_) {
    if (section.type != SHT_RELA || (section.flags & SHF_ALLOC) == 0) continue;
    for (const auto& entry : readAll<Elf64_Rela>(section.contents, "a relocation table")) {
      const uint64_t symbolIndex = ELF64_R_SYM(entry.r_info);
      relocations.push_back({entry.r_offset, static_cast<uint32_t>(ELF64_R_TYPE(entry.r_info)), entry.r_addend,
                             symbolIndex == 0 ? std::nullopt : std::optional(symbolAt(linkOf(section), symbolIndex))});
    }
  }
  return relocations;
}

std::vector<Note> ElfFile::notes() const {
  std::vector<Note> notes;
  for (const Section& section : sections_) {
    if (section.type == SHT_NOTE) appendNotes(section.contents, notes);
  }
  if (!sections_.empty()) return notes;
  for (const Segment& segment : segments_) {
    if (segment.type == PT_NOTE) appendNotes(segment.contents, notes);
  }
  return notes;
}

DynamicInfo ElfFile::dynamicInfo() const {
  DynamicInfo info;
  const auto segment = std::ranges::find(segments_, uint32_t{PT_DYNAMIC}, &Segment::type);
  if (segment == segments_.end()) return info;
  auto entries = readAll<Elf64_Dyn>(segment->contents, "the dynamic section");
  entries.erase(std::ranges::find(entries, DT_NULL, &Elf64_Dyn::d_tag), entries.end());
  const auto stringTable = std::ranges::find(entries, DT_STRTAB, &Elf64_Dyn::d_tag);
  const Bytes strings = stringTable == entries.end() ? Bytes() : bytesFrom(stringTable->d_un.d_ptr);
  for (const Elf64_Dyn& entry : entries) {
    const auto text = [&] { return stringAt(strings, entry.d_un.d_val, "a name in the dynamic section"); };
    switch (entry.d_tag) {
      case DT_NEEDED: info.needed.push_back(text()); break;
      case DT_SONAME: info.soname = text(); break;
      case DT_RPATH: info.rpath = text(); break;
      case DT_RUNPATH: info.runpath = text(); break;
      default: break;
    }
  }
  return info;
}

Bytes ElfFile::bytesFrom(uint64_t address) const {
  for (const Segment& segment : segments_) {
    if (segment.type == PT_LOAD && address >= segment.address && address - segment.address < segment.contents.size()) {
      return segment.contents.subspan(address - segment.address);
    }
  }
  return {};
}

Bytes ElfFile::bytesAt(uint64_t address, uint64_t size) const {
  const Bytes rest = bytesFrom(address);
  if (size > rest.size()) fail("damaged: the {} bytes at address {:#x} lie outside every segment", size, address);
  return rest.first(size);
}

}  // namespace gfxrun::binary
