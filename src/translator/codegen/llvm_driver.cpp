#include "translator/codegen/llvm_driver.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Support/CommandLine.h>

#include "support/error.h"

namespace gfxrun::translator {
namespace {

std::string take(char* message) { return message == nullptr ? "" : owned(message, LLVMDisposeMessage).get(); }

void keepFirstComplaint(LLVMDiagnosticInfoRef diagnostic, void* kept) {
  auto& complaint = *static_cast<std::string*>(kept);
  if (complaint.empty() && LLVMGetDiagInfoSeverity(diagnostic) <= LLVMDSWarning)
    complaint = take(LLVMGetDiagInfoDescription(diagnostic));
}

}  // namespace

LlvmOption::LlvmOption(const char* name, const char* value) : option_(llvm::cl::getRegisteredOptions().lookup(name)) {
  if (option_ == nullptr || option_->addOccurrence(0, name, value)) fail("LLVM has no option {}={}", name, value);
}

LlvmOption::~LlvmOption() { option_->reset(); }

void setTarget(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  LLVMSetTarget(module, take(LLVMGetTargetMachineTriple(machine)).c_str());
  LLVMSetModuleDataLayout(module, owned(LLVMCreateTargetDataLayout(machine), LLVMDisposeTargetData).get());
}

void runLlvmPasses(LLVMModuleRef module, const char* passes, LLVMTargetMachineRef machine) {
  char* message = nullptr;
  const bool broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message) != 0;
  if (const std::string complaint = take(message); broken) fail("bad LLVM IR: {}", complaint);
  const auto options = owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  if (LLVMErrorRef error = LLVMRunPasses(module, passes, machine, options.get()))
    fail("LLVM's passes failed: {}", owned(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage).get());
}

std::string emitMachineCode(LLVMModuleRef module, LLVMTargetMachineRef machine, LLVMCodeGenFileType type) {
  std::string complaint;
  LLVMContextSetDiagnosticHandler(LLVMGetModuleContext(module), keepFirstComplaint, &complaint);
  char* message = nullptr;
  LLVMMemoryBufferRef emitted = nullptr;
  const bool failed = LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, &emitted) != 0;
  LLVMContextSetDiagnosticHandler(LLVMGetModuleContext(module), nullptr, nullptr);
  const auto code = owned(emitted, LLVMDisposeMemoryBuffer);
  if (failed) complaint = take(message);
  if (failed || !complaint.empty()) fail("LLVM cannot compile it: {}", complaint);
  return {LLVMGetBufferStart(emitted), LLVMGetBufferSize(emitted)};
}

}  // namespace gfxrun::translator
