#include "translator/products.h"

#include <llvm-c/ErrorHandling.h>

#include <set>

#include "ir/pipeline/pipeline.h"
#include "support/error.h"
#include "support/wire.h"
#include "translator/codegen/cpu/compile.h"
#include "translator/codegen/cpu/emit.h"
#include "translator/codegen/nvptx/ptx.h"
#include "translator/debug_info/source_lines.h"
#include "translator/debug_info/variables.h"
#include "translator/decode/decoder.h"
#include "translator/instrument/address_origins.h"
#include "translator/instrument/counted_code.h"
#include "translator/instrument/instrument.h"
#include "translator/instrument/value_facts.h"
#include "translator/instrument/watch_steps.h"
#include "translator/lift/inner_flow.h"
#include "translator/lift/lift.h"
#include "translator/lift/modifiers.h"
#include "translator/lift/program.h"
#include "translator/lint/isa_difference.h"
#include "translator/lint/missing_waits.h"
#include "translator/mirror/mirror.h"

namespace gfxrun::translator {
namespace {

const binary::Kernel& kernelOf(const binary::CodeObject& object, const abi::Request& request) {
  const binary::Kernel* kernel = object.kernelAt(request.address);
  if (kernel == nullptr) fail("no kernel has its descriptor at {:#x}", request.address);
  if (object.target() == nullptr) fail("gfxrun cannot run code for {}", object.targetId().processor);
  return *kernel;
}

Decoder& decoderFor(const binary::CodeObject& object, const binary::Kernel& kernel) {
  return Decoder::shared(*object.target(), kernel.descriptor.waveSizeOn(*object.target()));
}

/// The kernel that a request names, lifted and put through the pipeline.
ir::Function prepare(const binary::CodeObject& object, const abi::Request& request, ir::PipelineOptions options) {
  const binary::Kernel& kernel = kernelOf(object, request);
  const bool mayNameFunction = request.kind == abi::RequestKind::Ir || request.kind == abi::RequestKind::HostCode;
  const uint32_t callee = mayNameFunction ? request.options : 0;
  std::optional<Counters> counters;
  std::optional<StepWatcher> steps;
  LiftOptions lifting{.marksFences = request.events.has(observe::Event::Fence), .function = callee};
  // NVIDIA's compiler takes seconds for each thousand instructions of wave64 code, and the launch waits for it.
  if (options.backend == ir::Backend::Ptx) lifting.longestCopied = 1000;
  if (request.events.has(observe::Event::Counts) && callee == 0)
    lifting.watcher = &counters.emplace(Program(object, decoderFor(object, kernel), firstPcOf(kernel)));
  if (request.events.has(observe::Event::Step) && callee == 0) lifting.watcher = &steps.emplace(object);
  if (counters && steps) fail("a program cannot run under both `gfxrun profile` and `gfxrun debug`");
  ir::Function function = lift(object, kernel, lifting);
  options.leftOut = request.leftOut;
  options.variant = request.variant;
  if (!request.events.empty()) {
    options.instrument = [&](ir::Function& code) {
      if (counters) counters->countTraffic(code, *object.target());
      instrument(code, request.events);
    };
  }
  ir::runPipeline(function, options);
  return function;
}

ir::Function forInterpreter(const binary::CodeObject& object, const abi::Request& request) {
  return prepare(object, request, {.backend = ir::Backend::Interpreter});
}

ir::Function forHost(const binary::CodeObject& object, const abi::Request& request) {
  return prepare(object, request, {.backend = ir::Backend::HostCode, .isNative = [&](ir::Expr e) {
                                     return hasHostInstruction(e, request.isa);
                                   }});
}

std::string makeHostCode(const binary::CodeObject& object, const abi::Request& request, FunctionInHand& inHand) {
  inHand.request.piece = request.piece;
  if (!inHand.function || inHand.request != request) inHand = {request, forHost(object, request)};
  const std::optional<Pieces> pieces = Pieces::of(*inHand.function, request);
  std::string code = compileForHost(*inHand.function, request, pieces ? &*pieces : nullptr);
  if (!pieces || request.piece == pieces->count()) inHand.function.reset();
  return code;
}

abi::PtxKernel makePtx(const binary::CodeObject& object, const abi::Request& request) {
  const auto options = abi::PtxOptions::decode(request.options);
  ir::Function function = prepare(object, request,
                                  {.backend = ir::Backend::Ptx,
                                   .wavesAreFull = options.regular,
                                   .isNative = [](ir::Expr e) { return nvptx::isNative(e.inst()); },
                                   .wantsProduct = nvptx::takesInOneStep});
  if (function.traits.callsApart) fail("it calls too much code for the CUDA engine; use a CPU engine");
  return nvptx::compile(std::move(function), options);
}

std::string listAddressOrigins(const binary::CodeObject& object, const abi::Request& request) {
  std::vector<abi::AddressOrigin> origins;
  prepare(object, request, {.instrument = [&](ir::Function& code) { origins = findAddressOrigins(code); }});
  numberExpressions(object, origins);
  WireWriter writer;
  writer(origins);
  return writer.take();
}

std::map<uint32_t, const Instruction*> instructionsOf(const Program& program) {
  std::map<uint32_t, const Instruction*> instructions;
  for (const Node& node : program.nodes()) {
    if (node.code == nullptr) continue;
    uint32_t pc = node.code->begin;
    for (const Instruction* instruction : node.code->instructions)
      instructions[std::exchange(pc, pc + instruction->size)] = instruction;
  }
  return instructions;
}

std::map<uint32_t, const Instruction*> instructionsOf(const binary::CodeObject& object, const binary::Kernel& kernel) {
  return instructionsOf(Program(object, decoderFor(object, kernel), kernel.entryAddress));
}

std::string listCounters(const binary::CodeObject& object, const binary::Kernel& kernel) {
  const ir::Function lifted = lift(object, kernel);  // First, since it may make the decoder forget instructions.
  const Program program(object, decoderFor(object, kernel), firstPcOf(kernel));
  const abi::CountedCode code = listCountedCode(object, instructionsOf(program), Counters(program), lifted);
  WireWriter writer;
  abi::CountedCode::transfer(writer, code);
  return writer.take();
}

std::string listValueFacts(const binary::CodeObject& object, const abi::Request& request) {
  abi::ValueFacts facts;
  prepare(object, request, {.instrument = [&](ir::Function& code) { facts = findValueFacts(code); }});
  for (const auto& [pc, instruction] : instructionsOf(object, kernelOf(object, request)))
    noteInstruction(*instruction, pc, facts);
  WireWriter writer;
  abi::ValueFacts::transfer(writer, std::as_const(facts));
  return writer.take();
}

std::string listAssembly(const binary::CodeObject& object, const binary::Kernel& kernel) {
  std::string text;
  for (const auto& [pc, instruction] : instructionsOf(object, kernel)) {
    const binary::Function* function = object.functionContaining(pc);
    if (function != nullptr && function->address == pc) text += fmt::format("{}:\n", function->name);
    text += fmt::format("  {:<70} ; {:#x}\n", instruction->text, pc);
  }
  return text;
}

/// The frames of the calls that lead from the kernel to `pc`, as far as only one call can.
std::string callerFrames(const binary::CodeObject& object, const binary::Kernel& kernel, uint32_t pc) {
  constexpr unsigned kDeepest = 16;
  const binary::Function* callee = object.functionContaining(pc);
  if (callee == nullptr || callee->address == kernel.entryAddress) return {};
  const Program program(object, decoderFor(object, kernel), kernel.entryAddress);
  std::map<uint64_t, std::set<uint32_t>> callsByTarget;
  for (const Node& node : program.nodes()) {
    if (node.code == nullptr || node.code->flow != Flow::Call) continue;
    for (const uint32_t target : node.code->targets)
      callsByTarget[target].insert(node.code->end - node.code->instructions.back()->size);
  }
  std::string frames;
  for (unsigned depth = 0; depth < kDeepest && callee != nullptr && callsByTarget[callee->address].size() == 1;
       ++depth) {
    const uint32_t call = *callsByTarget[callee->address].begin();
    frames += sourceFrames(object, call);
    callee = object.functionContaining(call);
  }
  return frames;
}

std::string listProblems(const binary::CodeObject& object, const binary::Kernel& kernel) {
  std::set<std::string> unsupported;
  const ir::Function function = lift(object, kernel);
  for (const ir::Block& block : function.blocks) {
    if (block.end.exit != ir::Exit::Trap || block.end.trap != ir::TrapKind::Unsupported) continue;
    if (InnerFlow::isConditionalTrap(function, block)) continue;
    const Instruction& instruction = decoderFor(object, kernel).decode(object.bytesFrom(block.end.pc));
    const Modifier* unknown = findUnknownModifier(instruction);
    unsupported.insert(instruction.mnemonic + (unknown != nullptr ? " with " + unknown->name : ""));
  }
  std::string text;
  for (const std::string& mnemonic : unsupported)
    text += (text.empty() ? "unsupported instruction: " : ", ") + mnemonic;
  return text;
}

}  // namespace

std::string make(const binary::CodeObject& object, const abi::Request& request, FunctionInHand& inHand) {
  const binary::Kernel& kernel = kernelOf(object, request);
  switch (request.kind) {
    case abi::RequestKind::Ir: return ir::serialize(forInterpreter(object, request));
    case abi::RequestKind::AddressOrigins: return listAddressOrigins(object, request);
    case abi::RequestKind::Variables: return abi::Variable::encode(findVariables(object, kernel));
    case abi::RequestKind::Ptx: return makePtx(object, request).encode();
    case abi::RequestKind::IrText:
      if (request.variant != ir::Variant{}) return ir::print(forHost(object, request));
      return fmt::format("{}: {}", kernel.name, ir::print(forInterpreter(object, request)));
    case abi::RequestKind::HostCode: return makeHostCode(object, request, inHand);
    case abi::RequestKind::LlvmText: return compileForHost(forHost(object, request), request, nullptr);
    case abi::RequestKind::AssemblyText: return listAssembly(object, kernel);
    case abi::RequestKind::Problems: return listProblems(object, kernel);
    case abi::RequestKind::MissingWaits: return abi::encode(findMissingWaits(object, kernel));
    case abi::RequestKind::CountedCode: return listCounters(object, kernel);
    case abi::RequestKind::SourceLines: return SourceLines(object).usersLines();
    case abi::RequestKind::ValueFacts: return listValueFacts(object, request);
    case abi::RequestKind::Mirror: return makeMirror(object).encode();
    case abi::RequestKind::Description:
      return decoderFor(object, kernel).decode(object.bytesFrom(request.options)).text + "\n" +
             sourceFrames(object, request.options) + callerFrames(object, kernel, request.options);
    case abi::RequestKind::IsaDifference:
      return describeIsaDifference(object, kernel, instructionsOf(object, kernel), request.options);
    default: fail("the translator cannot make that");
  }
}

void onFatalLlvmError(void (*report)(const char*)) { LLVMInstallFatalErrorHandler(report); }

}  // namespace gfxrun::translator
