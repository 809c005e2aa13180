#pragma once

#include <llvm/IR/InlineAsm.h>

#include <string>
#include <string_view>

#include "translator/codegen/lanes/target.h"

namespace gfxrun::translator::nvptx {

enum class Purity : uint8_t { Pure, Ordered };

/// PTX with `results` 32-bit results, which are $0 and on. The operands, which are i1, i32 or i64, come after them.
inline lanes::Words inlinePtx(llvm::IRBuilder<>& builder, Purity purity, std::string_view text, unsigned results,
                              llvm::ArrayRef<llvm::Value*> operands = {}) {
  std::string constraints;
  for (unsigned result = 0; result < results; ++result) constraints += "=&r,";
  llvm::SmallVector<llvm::Type*> types;
  for (llvm::Value* operand : operands) {
    types.push_back(operand->getType());
    constraints += types.back()->isIntegerTy(1) ? "b," : types.back()->isIntegerTy(32) ? "r," : "l,";
  }
  if (purity == Purity::Ordered) constraints += "~{memory},";
  constraints.pop_back();
  llvm::Type* type = results == 0 ? builder.getVoidTy() : builder.getInt32Ty();
  if (results > 1) type = llvm::StructType::get(builder.getContext(), llvm::SmallVector<llvm::Type*>(results, type));
  auto* code =
      llvm::InlineAsm::get(llvm::FunctionType::get(type, types, false), text, constraints, purity != Purity::Pure);
  llvm::CallInst* call = builder.CreateCall(code, operands);
  call->setDoesNotThrow();
  if (purity == Purity::Pure) {
    call->setDoesNotAccessMemory();
    call->addFnAttr(llvm::Attribute::WillReturn);
  } else {
    call->setConvergent();
  }
  if (results == 1) return {call};
  lanes::Words words;
  for (unsigned result = 0; result < results; ++result) words.push_back(builder.CreateExtractValue(call, result));
  return words;
}

}  // namespace gfxrun::translator::nvptx
