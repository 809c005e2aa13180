#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "binary/bytes.h"

namespace gfxrun::binary {

// Types, flags and tags below hold the constants of <elf.h>.

struct Segment {
  uint32_t type;
  uint32_t flags;
  uint64_t address;
  uint64_t memorySize;
  uint64_t alignment;
  Bytes contents;  ///< What the file holds; a loadable segment continues with zeros up to memorySize.
};

struct Section {
  std::string_view name;
  uint32_t type;
  uint64_t flags;
  uint64_t address;
  uint64_t size;
  uint32_t link;
  Bytes contents;  ///< Empty for SHT_NOBITS.
};

struct Symbol {
  std::string_view name;
  uint64_t value = 0;
  uint64_t size = 0;
  uint8_t type = 0;
  uint8_t binding = 0;
  uint16_t sectionIndex = 0;

  [[nodiscard]] bool isDefined() const { return sectionIndex != 0; }
};

struct Relocation {
  uint64_t address;
  uint32_t type;
  int64_t addend;
  std::optional<Symbol> symbol;
};

struct Note {
  std::string_view owner;
  uint32_t type;
  Bytes contents;
};

/// What the dynamic linker reads to find a file's libraries.
struct DynamicInfo {
  std::string_view soname;
  std::vector<std::string_view> needed;
  std::optional<std::string_view> rpath;
  std::optional<std::string_view> runpath;
};

/// A view of a little-endian ELF64 file, which must outlive it and all that it returns. Every offset is checked;
/// damage throws Error.
class ElfFile {
 public:
  explicit ElfFile(Bytes bytes);

  static bool hasMagic(Bytes bytes);
  /// How far the file at the start of `bytes` reaches, for one that is embedded in something larger.
  static uint64_t extentOf(Bytes bytes);

  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] uint16_t type() const { return type_; }
  [[nodiscard]] uint16_t machine() const { return machine_; }
  [[nodiscard]] uint32_t flags() const { return flags_; }
  [[nodiscard]] uint8_t osAbi() const { return osAbi_; }
  [[nodiscard]] uint8_t abiVersion() const { return abiVersion_; }

  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] const Section* findSection(std::string_view name) const;

  /// The full symbol table, or the dynamic one if the file is stripped.
  [[nodiscard]] std::vector<Symbol> symbols() const;
  [[nodiscard]] std::vector<Symbol> dynamicSymbols() const;
  /// The relocations that a loader applies.
  [[nodiscard]] std::vector<Relocation> dynamicRelocations() const;
  [[nodiscard]] std::vector<Note> notes() const;
  [[nodiscard]] DynamicInfo dynamicInfo() const;

  /// The file's bytes from a virtual address to the end of its segment; empty if the file holds none there.
  [[nodiscard]] Bytes bytesFrom(uint64_t address) const;
  /// Throws Error unless the file holds all of them.
  [[nodiscard]] Bytes bytesAt(uint64_t address, uint64_t size) const;

 private:
  [[nodiscard]] const Section& linkOf(const Section& section) const;
  [[nodiscard]] Symbol symbolAt(const Section& table, uint64_t index) const;
  [[nodiscard]] std::vector<Symbol> symbolsOfType(uint32_t sectionType) const;

  Bytes bytes_;
  uint16_t type_;
  uint16_t machine_;
  uint32_t flags_;
  uint8_t osAbi_;
  uint8_t abiVersion_;
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
};

}  // namespace gfxrun::binary
