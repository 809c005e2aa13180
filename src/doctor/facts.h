#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "doctor/isa.h"

namespace gfxrun::doctor {

inline constexpr const char* kOverride = "HSA_OVERRIDE_GFX_VERSION";

using Evidence = std::vector<std::string>;

// clang-format off
/// Something observed, whatever words or files showed it. log/signs.cpp has the wordings.
enum class Sign : uint8_t {
  // The setting.
  Rocm, RocmFailure, Nvidia, Wsl, Windows, Container, Podman, Apptainer, Ollama, LlamaCpp, PyTorch, OpenMp, Flang, NewCompiler,
  CudaBuild, SeveralGpus, SecondGpuChosen, Collective, PeerCopy, IommuWarning, IommuPassthrough, DriverLoaded,
  KfdPresent, NoAtomics, SecureBoot, SmallerWorks, OneGpuWorks, Succeeded, BadMesFirmware, RuntimePmOff, Virtual,
  WorksAsRoot, GpuSkipped, GpuAccepted, Interrupted, Suspended,
  // Failures: everything from here on says that something went wrong.
  Error, Crash, CrashInRuntime, KilledForMemory, SeesLittleMemory, Hang, Garbage, NotANumber, NoDevice, NoAmdHardware, RuntimeInitFailed, KfdAbsent, KfdRefusedGpu,
  DriverNotLoaded, AccessDenied, RootOnlyNode, SelinuxDenied, MemoryInUse, NoNvidiaDriver, BadOverride, MaskConflict,
  NoCode, InvalidCodeObject, CodeObjectTooNew, TensileMissing, XnackNeeded, IllegalInstruction,
  ApertureViolation, MemoryFault, HostAddress, IndexOverflow, OutOfMemory, UndefinedSymbol, MissingLibrary,
  MixedLibraries, BlitKernelsFailed, NativeRuntimeUnderWsl, ResumeFailed, MesHang, GpuReset, IommuFault, PeerFailure,
  NeverAnswered, ProbeFailed, AtomicsRefused, IllegalState, AutotuneMismatch,
};
// clang-format on

/// How well the presence of a GPU is established, weakest first.
enum class Presence : uint8_t {
  Implied,    ///< The CPU model contains one.
  Mentioned,  ///< Somebody names it.
  Installed,  ///< The PCI bus or the kernel shows it.
  Listed,     ///< ROCm lists it.
  Used,       ///< The failing program lists it.
};

struct Gpu {
  std::string name;
  std::optional<Isa> chip;      ///< The silicon.
  std::optional<Isa> reported;  ///< What a runtime called it, which an override changes.
  bool integrated = false;
  Presence presence = Presence::Mentioned;
  std::optional<unsigned> index;  ///< Its number in ROCR_VISIBLE_DEVICES.
  bool hidden = false;            ///< By a visibility mask.
  bool holdsBuffers = false;
  uint64_t memory = 0;  ///< The bytes that ROCm can use; 0 when unknown.
  uint64_t vram = 0;    ///< The kernel's figure; for an APU, the carve-out.
  unsigned pciId = 0;
  unsigned computeUnits = 0;
  std::string pciAddress;
  std::string driver;
  std::string powerState;
  bool asleep = false;  ///< It failed to wake, or did not answer a probe.
  std::string probe;    ///< The outcome of --probe.
  std::string evidence;

  /// `Radeon RX 6600 (gfx1032)`.
  [[nodiscard]] std::string describe() const;
};

/// The GPU code that one program or library holds.
struct Code {
  enum class Kind : uint8_t { Program, Library, Rocblas };

  Kind kind = Kind::Program;
  std::string owner;
  std::vector<Isa> targets;
  bool portable = false;  ///< It holds SPIR-V, which the runtime compiles for any GPU.
  unsigned version = 0;   ///< The newest code object version among them; 0 when unknown.
  std::string evidence;

  void add(const Isa& target);
  [[nodiscard]] bool covers(const Isa& gpu) const;
  [[nodiscard]] bool loadsOn(const Isa& gpu) const;
  [[nodiscard]] std::string targetList() const;
};

/// A value with the place that it came from.
template <typename T>
struct Known {
  T value;
  std::string evidence;
};

/// The figures of a failed allocation, in bytes.
struct Allocation {
  std::optional<double> requested, capacity, free, allocated, cached;
};

/// All that the rules may reason from. A log and a machine fill in the same structure.
struct Facts {
  bool fromMachine = false;
  std::vector<Gpu> gpus;
  std::map<std::string, Known<std::string>, std::less<>> variables;
  std::vector<Code> code;
  std::optional<Known<Isa>> wanted;  ///< The target for which an error says that code is missing.
  std::optional<Known<std::pair<unsigned, unsigned>>> rocmVersion;
  std::map<std::string, std::string> rocmInstalls;  ///< Evidence by version, for installs that are in use.
  std::map<std::string, std::string> libraries;     ///< The path of each ROCm library that would load.
  std::set<std::string> deviceGroups;               ///< Groups that own device nodes closed to the user.
  std::vector<std::string> notes;                   ///< What could not be examined.
  std::optional<unsigned> faultingGpu;
  Allocation allocation;
  std::optional<Known<double>> largestOperand;  ///< In bytes.
  uint64_t systemMemory = 0;
  std::string kernel;
  std::vector<std::string> kernelOptions;  ///< Those that bear on GPUs.
  std::map<Sign, Evidence> signs;
  std::vector<Sign> order;  ///< Of each sign's first appearance.

  void note(Sign sign, std::string evidence);
  [[nodiscard]] bool has(Sign sign) const { return signs.contains(sign); }
  [[nodiscard]] bool hasAny(std::initializer_list<Sign> any) const;
  [[nodiscard]] bool cameBefore(Sign first, Sign second) const;
  [[nodiscard]] bool anyFailure() const { return signs.lower_bound(Sign::Error) != signs.end(); }
  [[nodiscard]] Evidence evidence(std::initializer_list<Sign> of) const;

  [[nodiscard]] const Known<std::string>* variable(std::string_view name) const;
  /// The target that a well-formed override names.
  [[nodiscard]] std::optional<Isa> overrideTarget() const;
  /// The target for which the runtime looks for code on this GPU.
  [[nodiscard]] std::optional<Isa> effectiveTarget(const Gpu& gpu) const;
  /// The GPUs that work is meant for: the visible discrete ones, or else the integrated ones.
  [[nodiscard]] std::vector<const Gpu*> workingGpus() const;
};

/// What the visibility variables leave of `count` GPUs.
struct Visibility {
  std::vector<unsigned> indices;
  std::string emptiedBy;  ///< The variable that hid the last one.
  size_t offered = 0;     ///< How many GPUs that variable had to choose from.
};
Visibility applyMasks(const Facts& facts, unsigned count);

}  // namespace gfxrun::doctor
