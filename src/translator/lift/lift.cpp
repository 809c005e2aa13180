#include "translator/lift/lift.h"

#include <algorithm>
#include <array>

#include "support/error.h"
#include "translator/lift/meanings.h"
#include "translator/lift/modifiers.h"
#include "translator/lift/program.h"

namespace gfxrun::translator {
namespace {

/// Firmware that preloads arguments skips the code that would load them.
constexpr uint32_t kPreloadPrologueSize = 256;

/// Whether the instruction changes how f32 denormals are treated, or keeps some whatever the f32 mode is.
bool needsDenormals(const Instruction& instruction) {
  const std::string& name = instruction.mnemonic;
  if (name.starts_with("s_"))
    return name == "s_denorm_mode" ||
           (name.starts_with("s_setreg") && instruction.text.find("MODE") != std::string::npos);
  constexpr std::array kKeeping{"f64", "mfma", "wmma", "scalef32"};
  return std::ranges::any_of(kKeeping, [&](const char* part) { return name.find(part) != std::string::npos; });
}

/// The host can flush denormals for free, but only for every float at once and for the whole kernel.
bool canFlushThroughout(const Program& program, const binary::KernelDescriptor& descriptor) {
  const Mode mode{.bits = descriptor.floatMode()};
  if (mode.keepsDenormalInputs(32) || mode.keepsDenormalResults(32)) return false;
  return std::ranges::none_of(program.nodes(), [](const Node& node) {
    if (node.role != Node::Role::Plain) return true;  // The code on the other side may need them.
    return node.code != nullptr && std::ranges::any_of(node.code->instructions, [](const Instruction* instruction) {
             return needsDenormals(*instruction);
           });
  });
}

void liftOne(WaveRegisters& wave, const Instruction& instruction) {
  if (instruction.mnemonic.empty()) throw TrapHere{TrapKind::Illegal};
  const Meaning* meaning = Meanings::all().find(instruction.mnemonic);
  if (meaning == nullptr || findUnknownModifier(instruction) != nullptr) unsupported();
  (*meaning)(wave, instruction);
}

/// The trap that the code runs into, if any.
std::optional<Terminator> liftCode(WaveRegisters& wave, const CodeBlock& code) {
  uint32_t pc = code.begin;
  try {
    for (const Instruction* instruction : code.instructions) {
      wave.beginInstruction(pc, instruction->size);
      if (LiftWatcher* watcher = wave.options().watcher) watcher->beforeInstruction(wave, pc, *instruction);
      wave.liftUnderMode([&] {
        liftOne(wave, *instruction);
        for (const Instruction& partner : instruction->partner) liftOne(wave, partner);
      });
      wave.endInstruction();
      pc += instruction->size;
    }
  } catch (const TrapHere& trap) {
    return Terminator{.exit = Exit::Trap, .trap = trap.kind, .pc = pc};
  }
  return std::nullopt;
}

/// Both sides of a call apart are lifted in the mode in which the kernel starts, so a wave in another traps.
std::optional<Terminator> liftCallApart(WaveRegisters& wave, const Node& node, const Mode& initial) {
  if (initial.lostBeside(wave.mode) != 0 || wave.mode.indexedOperands != 0)
    return Terminator{.exit = Exit::Trap, .trap = TrapKind::Unsupported, .pc = node.end.pc};
  wave.passRegisters();
  const Expr target =
      wave.service(node.role == Node::Role::Leaves ? Service::Return : Service::Call, wave.jumpTarget());
  if (node.role == Node::Role::Leaves) return std::nullopt;
  wave.setJumpTarget(target);
  wave.endInstruction();
  wave.takeRegisters();
  return std::nullopt;
}

/// A loop's first block is lifted in the mode with which it is entered, less the bits in `changedInLoop`. Returns false
/// if the loop turns out to change others; they are added, and the function must be lifted afresh.
bool liftBlocks(WaveRegisters& wave, const Program& program, std::span<const BlockId> nodeOfBlock,
                std::span<uint32_t> changedInLoop) {
  Function& function = wave.function();
  std::vector<std::optional<Mode>> modes(function.blocks.size());
  std::vector<std::pair<BlockId, Terminator>> traps;
  bool modesHeld = true;
  startWave(wave);
  const Mode initial = wave.mode;
  modes[0] = initial;
  for (BlockId id = 0; id < nodeOfBlock.size(); ++id) {
    const Node& node = program.nodes()[nodeOfBlock[id]];
    wave.enter(id);
    modes[id]->forget(changedInLoop[id]);
    wave.mode = *modes[id];
    wave.returnAddress = node.returnAddress;
    if (node.expectedTarget) wave.branchIf(eq(wave.jumpTarget() - wave.input(Input::CodeBase), *node.expectedTarget));
    std::optional<Terminator> trap = node.code != nullptr ? liftCode(wave, *node.code) : std::nullopt;
    if (node.role != Node::Role::Plain) trap = liftCallApart(wave, node, initial);
    for (const BlockId successor : function.blocks[id].end.successors()) {
      Mode& next = modes[successor] ? *modes[successor] : modes[successor].emplace(wave.mode);
      if (!trap && next.indexedOperands != wave.mode.indexedOperands)
        trap = {.exit = Exit::Trap, .trap = TrapKind::Unsupported, .pc = node.end.pc};
      const uint32_t lost = trap ? 0 : next.lostBeside(wave.mode);
      next.forget(lost);
      if (successor > id || lost == 0) continue;
      changedInLoop[successor] |= lost;
      modesHeld = false;
    }
    if (trap) traps.emplace_back(id, *trap);
  }
  // The graph had to stay as it was until the registers were resolved.
  wave.finish();
  for (const auto& [id, trap] : traps) function.blocks[id].end = trap;
  if (wave.flow().connect() || !traps.empty()) orderBlocks(function);
  return modesHeld;
}

}  // namespace

uint32_t firstPcOf(const binary::Kernel& kernel) {
  return kernel.entryAddress + (kernel.descriptor.preloadedKernargWords() != 0 ? kPreloadPrologueSize : 0);
}

Function lift(const binary::CodeObject& object, const binary::Kernel& kernel, LiftOptions options) {
  if (object.target() == nullptr) fail("gfxrun cannot run code for {}", object.targetId().processor);
  if (object.imageSize() >> 32 != 0) fail("the code object is larger than 4 GiB");
  const binary::KernelDescriptor& descriptor = kernel.descriptor;
  Function function;
  function.traits.waveSize = descriptor.waveSizeOn(*object.target());
  function.traits.fixedScratchSize = descriptor.scratchSize;
  Decoder& decoder = Decoder::shared(*object.target(), function.waveSize());
  decoder.forgetIfLarge();
  const bool isKernel = options.function == 0;
  const Program program(object, decoder, isKernel ? firstPcOf(kernel) : options.function,
                        isKernel ? Program::Start::Kernel : Program::Start::Function, options.longestCopied);
  function.traits.flushDenormals = isKernel && canFlushThroughout(program, descriptor);
  for (const Node& node : program.nodes()) function.blocks.push_back({.end = node.end});
  const std::vector<BlockId> nodeOfBlock = orderBlocks(function);
  std::vector<uint32_t> changedInLoop(function.blocks.size());
  for (;;) {
    Function attempt = function;
    WaveRegisters wave(attempt, object, kernel, options);
    if (liftBlocks(wave, program, nodeOfBlock, changedInLoop)) return attempt;
  }
}

}  // namespace gfxrun::translator
