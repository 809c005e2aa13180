#pragma once

// The steps through LLVM that both code generators take. Each throws Error with what LLVM said.

#include <llvm-c/TargetMachine.h>

#include <memory>
#include <string>

namespace llvm::cl {
class Option;
}

namespace gfxrun::translator {

template <typename T>
auto owned(T* handle, void (*dispose)(T*)) {
  return std::unique_ptr<T, void (*)(T*)>(handle, dispose);
}

/// While it lives, one of the options that LLVM's tools take on their command line is set, for the whole process.
class LlvmOption {
 public:
  LlvmOption(const char* name, const char* value);
  ~LlvmOption();
  LlvmOption(const LlvmOption&) = delete;
  LlvmOption& operator=(const LlvmOption&) = delete;

 private:
  llvm::cl::Option* option_;
};

void setTarget(LLVMModuleRef module, LLVMTargetMachineRef machine);

/// Verifies the module first. `passes` is spelt as for `opt -passes`.
void runLlvmPasses(LLVMModuleRef module, const char* passes, LLVMTargetMachineRef machine);

/// A warning counts as an error. The usual one is for a frame that outgrows a wave's stack.
std::string emitMachineCode(LLVMModuleRef module, LLVMTargetMachineRef machine, LLVMCodeGenFileType type);

}  // namespace gfxrun::translator
