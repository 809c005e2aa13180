// The parts of the software stack do not fit each other.

#include <fmt/core.h>

#include <algorithm>

#include "doctor/rules/advice.h"
#include "doctor/rules/rules.h"

namespace gfxrun::doctor {

using enum Sign;

Verdict nonRocmBuild(const Facts& facts) {
  const bool buildFailed = facts.has(CudaBuild) && (facts.fromMachine || facts.has(NoDevice));
  if (facts.has(Nvidia) || !(facts.has(NoNvidiaDriver) || buildFailed)) return std::nullopt;
  // Frameworks that work on ROCm also look for CUDA, and complain in passing.
  const bool rocmRan = std::ranges::count(facts.gpus, Presence::Used, &Gpu::presence) != 0 ||
                       facts.hasAny({NoCode, MemoryFault, OutOfMemory, TensileMissing});
  if (rocmRan && !facts.has(CudaBuild)) return std::nullopt;
  Finding finding{.certainty = certainIf(!facts.gpus.empty() || facts.has(NoNvidiaDriver)),
                  .summary = "This build is for CUDA or for the CPU alone, and the GPU is AMD's.",
                  .evidence = facts.evidence({NoNvidiaDriver, CudaBuild, NoDevice}) + gpuEvidence(facts),
                  .fix = "Install the ROCm build of the program or package in its place."};
  if (facts.has(PyTorch)) {
    finding.fix = "Replace it with the ROCm wheel; pytorch.org gives the index for each ROCm version:" +
                  command(
                      "pip install --force-reinstall torch torchvision torchaudio --index-url "
                      "https://download.pytorch.org/whl/rocm6.4") +
                  "Installing another package can bring the CUDA build back; torch.version.hip is then None.";
  }
  return finding;
}

Verdict mixedRocmLibraries(const Facts& facts) {
  const auto symptoms = {UndefinedSymbol, MixedLibraries, MissingLibrary, BlitKernelsFailed};
  const bool twoInstalls = facts.rocmInstalls.size() > 1 && (facts.fromMachine || facts.anyFailure());
  if (!facts.hasAny(symptoms) && !twoInstalls) return std::nullopt;
  Finding finding{
      .certainty = Certainty::Likely,
      .summary = "Parts of different ROCm versions meet in one program.",
      .evidence = facts.evidence(symptoms) + variableEvidence(facts, {"LD_LIBRARY_PATH"}),
      .fix = "Keep to one ROCm version. Run without other installs on the search path:" +
             command("env -u LD_LIBRARY_PATH -u LD_PRELOAD PROGRAM") +
             "If the distribution's libhsa-runtime64, libamdhip64 or libamd-comgr package is installed beside "
             "/opt/rocm, remove one of the two. Python packages must all be built for one ROCm version."};
  for (const auto& [version, evidence] : facts.rocmInstalls) {
    if (twoInstalls) finding.evidence.push_back(evidence);
  }
  if (!facts.fromMachine)
    finding.collect = "`gfxrun doctor PROGRAM` on that machine, which shows where each library comes from.";
  if (facts.hasAny({UndefinedSymbol, MixedLibraries}) || twoInstalls) return finding;
  if (facts.has(MissingLibrary)) {
    finding.summary = "The program needs a ROCm library, in a version that is not on the search path.";
    finding.fix =
        "Install the ROCm version that the program was built for, or a build of the program for the version "
        "that you have. If the library is under /opt/rocm, add that folder:" +
        command("export LD_LIBRARY_PATH=/opt/rocm/lib") + "Do not link one major version's name to another's file.";
  } else {
    finding.certainty = likelyIf(facts.has(OutOfMemory));
  }
  return finding;
}

Verdict codeObjectVersion(const Facts& facts) {
  constexpr std::pair<unsigned, unsigned> kFirstWithVersion6{6, 3};
  const bool oldRuntime = facts.rocmVersion && facts.rocmVersion->value < kFirstWithVersion6;
  const auto tooNew =
      std::ranges::find_if(facts.code, [&](const Code& code) { return oldRuntime && code.version >= 6; });
  if (tooNew == facts.code.end() && !facts.hasAny({InvalidCodeObject, CodeObjectTooNew})) return std::nullopt;
  Finding finding{.summary = "The code object is of a newer version than the runtime can load.",
                  .evidence = facts.evidence({CodeObjectTooNew, InvalidCodeObject, NewCompiler}),
                  .fix = "Upgrade to ROCm 6.3 or later, which loads version 6, or compile and link with:" +
                         command("-mcode-object-version=5")};
  if (tooNew != facts.code.end() || facts.has(CodeObjectTooNew)) {
    finding.certainty = Certainty::Certain;
  } else {
    finding.certainty = likelyIf(oldRuntime || !facts.rocmVersion);
    finding.collect = "The ROCm version, and `gfxrun inspect PROGRAM` for the code object's version and target.";
  }
  if (tooNew != facts.code.end())
    finding.evidence.push_back(fmt::format("{} has code object version {}", tooNew->owner, tooNew->version));
  if (facts.rocmVersion) finding.evidence.push_back(facts.rocmVersion->evidence);
  if (facts.hasAny({Flang, OpenMp})) {
    finding.fix += "OpenMP offloading generates its code in the linker, which needs telling too:" +
                   command("-Xoffload-linker --plugin-opt=--amdhsa-code-object-version=5");
  }
  return finding;
}

Verdict xlaAutotuneMismatch(const Facts& facts) {
  if (!facts.has(AutotuneMismatch)) return std::nullopt;
  // With no sign of the vendor, this may as well be an NVIDIA machine.
  return Finding{
      .certainty = certainIf(facts.has(Rocm) || !facts.gpus.empty()),
      .summary =
          "XLA's autotuner saw candidate kernels disagree and rejected one. That alone does not make the result wrong.",
      .evidence = facts.evidence({AutotuneMismatch, NotANumber}),
      .fix =
          "Compare the final output with a run on the CPU (JAX_PLATFORMS=cpu). If it is wrong, upgrade JAX "
          "and its ROCm plugin together, and find the first kernel that makes a NaN:" +
          command("gfxrun check --nan --gpu CARD -- python SCRIPT") +
          "Leave the autotuner on: without it, XLA can pick the very kernel that was rejected.",
      .collect = "`env | grep HSA_`: an override copied from another card's recipe causes such differences."};
}

}  // namespace gfxrun::doctor
