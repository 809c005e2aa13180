#pragma once

#include <string_view>
#include <vector>

#include "binary/elf_file.h"
#include "binary/kernel_descriptor.h"
#include "gpus/target_id.h"

namespace gfxrun::binary {

/// The code object versions that gfxrun can read kernels from.
inline constexpr unsigned kOldestCodeObjectVersion = 3;
inline constexpr unsigned kNewestCodeObjectVersion = 6;

/// What the ELF header alone says of a code object.
struct CodeObjectHeader {
  gpus::TargetId targetId;
  unsigned version = 0;
};

/// Whether `bytes` begins like an ELF file for an AMD GPU.
bool isCodeObject(Bytes bytes);
/// Reads only the first 64 bytes. Throws Error if they are not those of a code object for ROCm.
CodeObjectHeader readCodeObjectHeader(Bytes bytes);

struct Kernel {
  std::string_view name;  ///< Without the `.kd` of its descriptor's symbol.
  uint64_t descriptorAddress;
  uint64_t entryAddress;
  KernelDescriptor descriptor;
};

struct Function {
  std::string_view name;
  uint64_t address;
  uint64_t size;  ///< May be 0 in hand-written assembly.
};

/// A view of a linked AMD GPU code object, whose bytes must outlive it. Addresses are the file's virtual addresses.
class CodeObject {
 public:
  /// Throws Error if the file is damaged or is something else. A target that gfxrun cannot run is not an error.
  explicit CodeObject(Bytes bytes);

  [[nodiscard]] const ElfFile& elf() const { return elf_; }
  [[nodiscard]] const gpus::TargetId& targetId() const { return header_.targetId; }
  /// Null if gfxrun cannot run it.
  [[nodiscard]] const gpus::Target* target() const { return header_.targetId.target(); }
  [[nodiscard]] unsigned version() const { return header_.version; }

  /// In the order of their descriptors' addresses.
  [[nodiscard]] const std::vector<Kernel>& kernels() const { return kernels_; }
  [[nodiscard]] const Kernel* findKernel(std::string_view name) const;
  [[nodiscard]] const Kernel* kernelAt(uint64_t descriptorAddress) const;

  /// Kernels' entry points and device functions, by address.
  [[nodiscard]] const std::vector<Function>& functions() const { return functions_; }
  [[nodiscard]] const Function* functionContaining(uint64_t address) const;

  [[nodiscard]] Bytes bytesFrom(uint64_t address) const { return elf_.bytesFrom(address); }
  [[nodiscard]] Bytes bytesAt(uint64_t address, uint64_t size) const { return elf_.bytesAt(address, size); }
  /// The bytes of memory that the loaded object spans, from address 0.
  [[nodiscard]] uint64_t imageSize() const;

 private:
  [[nodiscard]] Kernel readKernel(const Symbol& descriptorSymbol) const;

  CodeObjectHeader header_;
  ElfFile elf_;
  std::vector<Kernel> kernels_;
  std::vector<Function> functions_;
};

}  // namespace gfxrun::binary
