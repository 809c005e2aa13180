#include "engine/faults.h"

#include "abi/frames.h"
#include "support/error.h"
#include "support/text.h"

namespace gfxrun::engine {
namespace {

std::string whyRefused(const Region& region, unsigned gpu) {
  const std::string block = fmt::format("the {} bytes at {:#x}", region.size, region.base);
  if (region.allows(gpu, false)) return fmt::format("That is in {}, which are mapped read-only.", block);
  return fmt::format(
      "That is in {}, to which GPU {} was not given access. Another GPU's memory needs hipDeviceEnablePeerAccess, and "
      "a mapping needs hipMemSetAccess.",
      block, gpu);
}

std::string whereIs(const WaveFault& fault, const MemoryMap& memory) {
  const uint64_t address = fault.address;
  const auto holder = memory.find(address);
  if (holder && !holder->allows(fault.gpu, fault.op != ir::Op::Load)) return whyRefused(*holder, fault.gpu);
  // The host has gone on since the fault. HIP opens memory to a peer when it first copies between the two.
  if (holder && address >= holder->base && address + fault.bytes <= holder->base + holder->size) {
    return fmt::format("That is in the {} bytes at {:#x}, to which GPU {} was given access only afterwards.",
                       holder->size, holder->base, fault.gpu);
  }
  constexpr uint64_t kNear = uint64_t{16} << 30;
  constexpr uint64_t kNullPages = 1 << 20;
  if (address < kNullPages) return "That is a null pointer, or an offset from one.";
  const std::optional<Region> region = memory.nearest(address);
  const uint64_t end = region ? region->base + region->size : 0;
  const uint64_t distance = !region                  ? kNear
                            : address < region->base ? region->base - address
                                                     : address - std::min(address, end);
  if (distance >= kNear) return "No GPU allocation is near it: it may be freed memory or a plain host pointer.";
  return fmt::format("That is {} bytes {} the allocation of {} bytes at {:#x}.", distance,
                     address < region->base ? "before" : "past the end of", region->size, region->base);
}

std::string describeLines(const CodePlace& place, uint32_t pc) {
  std::string text = fmt::format("  at {:#x}: {}\n", pc, place.instruction);
  for (const observe::SourceFrame& frame : place.frames)
    text += fmt::format("  in {} at {}:{}\n", terminalSafe(frame.function), terminalSafe(frame.file), frame.line);
  return text;
}

}  // namespace

std::string_view nameOf(const WaveFault& fault) {
  if (!fault.trap) return "memory access fault";
  switch (*fault.trap) {
    case ir::TrapKind::Software: return "trap";
    case ir::TrapKind::WildJump: return "jump to an invalid address";
    case ir::TrapKind::Illegal: return "illegal instruction";
    case ir::TrapKind::Unsupported: break;
  }
  return "unsupported instruction";
}

CodePlace describePlace(TranslatorClient& translator, const ObjectCode& code, const binary::Kernel& kernel,
                        uint32_t pc) {
  std::string text;
  try {
    text = translator.ask(code,
                          {.address = kernel.descriptorAddress, .kind = abi::RequestKind::Description, .options = pc});
  } catch (const Error& error) {
    return {fmt::format("(unknown: {})", error.what()), {}};
  }
  const size_t end = text.find('\n');
  return {text.substr(0, end), abi::decodeFrames(std::string_view(text).substr(end + 1))};
}

std::string causeOf(const WaveFault& fault, const MemoryMap& memory) {
  if (!fault.trap) {
    const std::string access =
        fmt::format("It {} {} at {}", fault.op == ir::Op::Load ? "read" : "wrote", countOf(fault.bytes, "byte"),
                    fault.space == ir::Space::Scratch ? "scratch offset" : "address");
    const std::string cause =
        fault.space == ir::Space::Scratch
            ? "That is past the work-item's stack: an index is wrong, or calls nest too deeply. "
              "For deep recursion, raise the limit with hipDeviceSetLimit(hipLimitStackSize, BYTES)."
            : whereIs(fault, memory);
    return fmt::format("{} {:#x}. {}", access, fault.address, cause);
  }
  switch (*fault.trap) {
    case ir::TrapKind::Software: return "The kernel ended itself, as a failed assert() or abort() does.";
    case ir::TrapKind::WildJump:
      return "A function pointer or a return address is damaged. Or the function lies in another code object, "
             "which gfxrun follows only on the CPU, and only if its address is a kernel argument.";
    case ir::TrapKind::Illegal: return "These bytes are no instruction of this target.";
    case ir::TrapKind::Unsupported: break;
  }
  return "gfxrun cannot run this instruction; docs/limits.md says what it leaves out.";
}

Fault explain(const WaveFault& fault, const CodePlace& place, const binary::Kernel& kernel, const MemoryMap& memory) {
  const auto [x, y, z] = fault.group;
  std::string where =
      fmt::format("in kernel {}\n{}", terminalSafe(demangle(kernel.name)), describeLines(place, fault.pc));
  if (fault.knowsWorkItem) {
    where += fmt::format("  by work-item ({}, {}, {}) of group ({}, {}, {})\n", fault.workItem[0], fault.workItem[1],
                         fault.workItem[2], x, y, z);
  }

  const bool cannotRun = fault.trap == ir::TrapKind::Illegal || fault.trap == ir::TrapKind::Unsupported;
  const FaultKind trapKind = cannotRun ? FaultKind::UnsupportedInstruction : FaultKind::Trap;
  return {fault.trap ? trapKind : FaultKind::Memory,
          fmt::format("gfxrun: {} {}  {}{}", nameOf(fault), where, causeOf(fault, memory),
                      fault.trap ? "" : "\n  `gfxrun check` finds the first bad access, exact to the byte."),
          fault.address};
}

std::optional<Fault> checkIsa(const Launch& launch, TranslatorClient& translator, const ObjectCode& code,
                              const binary::Kernel& kernel, std::shared_ptr<const observe::Kernel> shown) {
  const gpus::Target* built = code.object().target();
  if (launch.chip == nullptr || built == nullptr || gpus::executesOn(*built, *launch.chip)) return std::nullopt;
  const std::string answer = translator.ask(code, {.address = kernel.descriptorAddress,
                                                   .kind = abi::RequestKind::IsaDifference,
                                                   .options = launch.chip->elfMachine});
  const std::vector<std::string_view> lines = splitText(answer, '\n');
  const auto pc = static_cast<uint32_t>(parseUnsigned(lines[0]).value_or(0));
  observe::Fault refusal{
      .id = {launch.queueAddress, launch.dispatchId},
      .kernel = std::move(shown),
      .wrongIsa = true,
      .pc = pc,
      .message = fmt::format(
          "the code was built for {} ({}), but the chip underneath is a {} ({}), which cannot run it", built->name,
          gpus::familyName(built->family), launch.chip->name, gpus::familyName(launch.chip->family)),
      .details = {lines.begin() + 1, lines.end()}};
  refusal.details.push_back(
      fmt::format("Unset HSA_OVERRIDE_GFX_VERSION and build for {}, or give it a version of the chip's own family.",
                  launch.chip->name));
  const std::string name = terminalSafe(demangle(kernel.name));
  if (refusal.kernel) {
    observe::emit(&observe::Observer::faulted, refusal);
    return Fault{FaultKind::WrongIsa, fmt::format("gfxrun: stopping at kernel {}, which is for another chip", name)};
  }
  return Fault{FaultKind::WrongIsa, fmt::format("gfxrun: wrong-isa in kernel {}: {}\n{}  {}", name, refusal.message,
                                                describeLines(describePlace(translator, code, kernel, pc), pc),
                                                joinText(refusal.details, "\n  "))};
}

}  // namespace gfxrun::engine
