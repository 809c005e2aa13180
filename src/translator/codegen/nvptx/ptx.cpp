#include "translator/codegen/nvptx/ptx.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include "translator/codegen/lanes/lowering.h"
#include "translator/codegen/llvm_driver.h"
#include "translator/codegen/nvptx/early_products.h"
#include "translator/codegen/nvptx/warp.h"

namespace gfxrun::translator::nvptx {
namespace {

constexpr const char* kTriple = "nvptx64-nvidia-cuda";

auto makeMachine() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  // The first cards with all the tensor core shapes, and the first PTX with parameters beyond 4 KiB.
  return owned(LLVMCreateTargetMachine(LLVMGetTargetFromName("nvptx64"), kTriple, "sm_80", "+ptx81",
                                       LLVMCodeGenLevelLess, LLVMRelocDefault, LLVMCodeModelDefault),
               LLVMDisposeTargetMachine);
}

llvm::Function* declareEntry(llvm::Module& module, const ir::Traits& traits) {
  llvm::LLVMContext& context = module.getContext();
  auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(context), {llvm::PointerType::get(context, 0)}, false);
  auto* entry = llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, abi::kPtxEntry, module);
  auto* parameters =
      llvm::ArrayType::get(llvm::Type::getInt8Ty(context), sizeof(abi::PtxParameters) + traits.kernargBytes);
  entry->setCallingConv(llvm::CallingConv::PTX_Kernel);
  entry->addParamAttr(0, llvm::Attribute::getWithByValType(context, parameters));
  entry->addParamAttr(0, llvm::Attribute::getWithAlignment(context, llvm::Align(16)));
  entry->setConvergent();
  entry->setDoesNotThrow();
  if (traits.flushDenormals) entry->addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
  return entry;
}

/// A loop with many exits has a flag for each, and every edge would set them all. One word of flags takes one move.
void packConstantFlags(llvm::BasicBlock& block) {
  constexpr size_t kMostFlags = 32;
  std::vector<llvm::PHINode*> flags;
  for (llvm::PHINode& phi : block.phis()) {
    if (phi.getType()->isIntegerTy(1) && flags.size() < kMostFlags &&
        llvm::all_of(phi.incoming_values(),
                     [](const llvm::Value* value) { return llvm::isa<llvm::ConstantInt>(value); }))
      flags.push_back(&phi);
  }
  if (flags.size() < 2) return;
  llvm::IRBuilder<> builder(&block, block.begin());
  llvm::PHINode* word = builder.CreatePHI(builder.getInt32Ty(), flags[0]->getNumIncomingValues());
  for (llvm::BasicBlock* from : flags[0]->blocks()) {
    uint32_t bits = 0;
    for (size_t index = 0; index < flags.size(); ++index)
      bits |= flags[index]->getIncomingValueForBlock(from) == builder.getTrue() ? 1U << index : 0;
    word->addIncoming(builder.getInt32(bits), from);
  }
  builder.SetInsertPoint(block.getFirstInsertionPt());
  for (size_t index = 0; index < flags.size(); ++index) {
    flags[index]->replaceAllUsesWith(builder.CreateIsNotNull(builder.CreateAnd(word, 1U << index)));
    flags[index]->eraseFromParent();
  }
}

void carryAsWord(llvm::PHINode& phi) {
  llvm::IRBuilder<> builder(&phi);
  llvm::PHINode* word = builder.CreatePHI(builder.getInt32Ty(), phi.getNumIncomingValues());
  for (llvm::BasicBlock* from : phi.blocks()) {
    builder.SetInsertPoint(from->getTerminator());
    word->addIncoming(word->getBasicBlockIndex(from) >= 0
                          ? word->getIncomingValueForBlock(from)
                          : builder.CreateSExt(phi.getIncomingValueForBlock(from), word->getType()),
                      from);
  }
  builder.SetInsertPoint(phi.getParent()->getFirstInsertionPt());
  phi.replaceAllUsesWith(builder.CreateIsNeg(word));
  phi.eraseFromParent();
}

/// ptxas 13.0 may move a `selp` past a later assignment to its predicate. So those of phis are only ever copied to and
/// from. ptxas may still merge such copies round a loop, so a predicate goes round as a word.
void isolatePredicatePhis(llvm::Function& entry) {
  const llvm::DominatorTree tree(entry);
  for (llvm::BasicBlock& block : entry) {
    const auto closesLoop = [&](const llvm::BasicBlock* from) { return tree.dominates(&block, from); };
    const auto isPredicate = [](const llvm::PHINode& phi) { return phi.getType()->isIntegerTy(1); };
    if (llvm::none_of(llvm::predecessors(&block), closesLoop) || llvm::none_of(block.phis(), isPredicate)) continue;
    for (llvm::PHINode& phi : llvm::make_early_inc_range(block.phis())) {
      if (isPredicate(phi)) carryAsWord(phi);
    }
    // In unrolling, ptxas would pass the predicate on directly, and a vote on it would gain a negation.
    for (llvm::BasicBlock* from : llvm::make_filter_range(llvm::predecessors(&block), closesLoop))
      lanes::forbidUnrolling(*from->getTerminator());
  }
  llvm::IRBuilder<> builder(entry.getContext());
  llvm::Type* predicate = builder.getInt1Ty();
  auto* copy = llvm::InlineAsm::get(llvm::FunctionType::get(predicate, {predicate}, false), "mov.pred $0, $1;", "=b,b",
                                    /*hasSideEffects=*/false);
  for (llvm::BasicBlock& block : entry) {
    for (llvm::PHINode& phi : block.phis()) {
      if (phi.getType() != predicate) continue;
      builder.SetInsertPoint(block.getFirstInsertionPt());
      llvm::Value* result = builder.CreateCall(copy, &phi);
      phi.replaceUsesWithIf(result, [&](const llvm::Use& use) { return use.getUser() != result; });
      for (llvm::BasicBlock* from : phi.blocks()) {
        llvm::Value* incoming = phi.getIncomingValueForBlock(from);
        builder.SetInsertPoint(from->getTerminator());
        if (!llvm::isa<llvm::Constant>(incoming))
          phi.setIncomingValueForBlock(from, builder.CreateCall(copy, incoming));
      }
    }
  }
}

}  // namespace

bool takesInOneStep(const ir::MatrixProduct& product) {
  return tensor_cores::accept(product) && product.depth * ir::bitWidth(product.a) <= 256;
}

abi::PtxKernel compile(ir::Function function, abi::PtxOptions options) {
  fragments::Factors factors = fragments::loadFromLds(function);
  multiplyEarly(function);
  abi::PtxKernel kernel{function.waveSize(), function.traits.kernargBytes, {}, {}, lanes::interruptsHost(function)};
  if (options.regular) kernel.pointerOffsets = lanes::pointerArguments(function);

  llvm::LLVMContext context;
  llvm::Module module("", context);
  const auto machine = makeMachine();
  setTarget(llvm::wrap(&module), machine.get());
  llvm::Function* entry = declareEntry(module, function.traits);
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(context, "", entry));
  const auto warp = makeWarp(function, std::move(factors), options, builder);
  lanes::lower(function, lanes::Alignments(function, kernel.pointerOffsets, abi::kRegularAlignment), !options.regular,
               *warp, builder);

  // AMD's compiler has optimised the code once, and ptxas will again. Correlated propagation folds the masks that a
  // thread's own branches have decided.
  runLlvmPasses(llvm::wrap(&module),
                "function(correlated-propagation,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
                "correlated-propagation,instcombine<no-verify-fixpoint>,simplifycfg,adce)",
                machine.get());
  llvm::for_each(*entry, packConstantFlags);
  isolatePredicatePhis(*entry);
  // ptxas 13.0 may move an instruction past a later assignment to a register that it reads, as from before a loop to
  // after it. So LLVM must not merge a phi's register with those of its values.
  const LlvmOption coalescer("join-liveintervals", "false");
  // This guard would take a third of the time. Every `nsw` here was proved, not assumed, so no sum is ever poison.
  const LlvmOption guard("enable-poison-reuse-guard", "false");
  kernel.text = emitMachineCode(llvm::wrap(&module), machine.get(), LLVMAssemblyFile);
  return kernel;
}

}  // namespace gfxrun::translator::nvptx
