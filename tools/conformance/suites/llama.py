"""llama.cpp: its own architecture test, and a real model against the CPU back end."""

import array
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from conformance import assets
from conformance.machine import Execution, Kernel, Machine
from conformance.root import CHECKOUT, Root
from conformance.sampling import Case
from conformance.suite import Outcome, ProgramSuite, Verdict, conclude, judge
from conformance.timing import TIME, Timing, best_timings

# Every layer rounds its activations to 8 bits, which magnifies the last bit of each sum. ggml's own builds for
# different processors differ by nearly this much; docs/compatibility.md has the figures.
MAX_LOGIT_ERROR = 1e-2
MIN_COMPILED_SHARE = 0.8
MOST_RUNS = 3


@dataclass(frozen=True)
class Comparison:
    """One text fed to both back ends."""

    execution: Execution
    gpu: dict[str, Timing]
    cpu: dict[str, Timing]
    errors: Sequence[float]
    """The logits' normalised mean squared error at each step."""

    @property
    def error(self) -> float:
        return max(self.errors)


def errors_by_step(got: Path, want: Path, rows: int) -> list[float]:
    ours, theirs = (array.array("f", path.read_bytes()) for path in (got, want))
    width = len(theirs) // rows
    errors = []
    for row in (slice(start, start + width) for start in range(0, len(theirs), width)):
        difference = sum((a - b) ** 2 for a, b in zip(ours[row], theirs[row], strict=True))
        errors.append(difference / sum(b * b for b in theirs[row]))
    return [error if error >= 0 else float("inf") for error in errors]  # A NaN is not >= 0.


def compiled_share(kernels: Sequence[Kernel]) -> float:
    total = sum(kernel.seconds for kernel in kernels)
    return sum(kernel.seconds for kernel in kernels if kernel.engine != "interpret") / total if total else 0


def probe_program(root: Root) -> Path:
    return root.program(CHECKOUT / "tools/bench/programs/llama_probe.cpp", "-lllama", "-lggml", "-lggml-base")


def compare_back_ends(machine: Machine, prompt_tokens: int, steps: int, passes: int) -> Comparison:
    root = machine.root
    probe = probe_program(root)
    model = assets.language_model(root)
    sizes = [str(n) for n in (machine.cores, prompt_tokens, steps, passes)]
    with tempfile.TemporaryDirectory(dir=root.folder) as folder:
        got, want = Path(folder, "gpu"), Path(folder, "cpu")
        execution = machine.run([probe, model, "gpu", *sizes, got], progress=TIME)
        if execution.finished.status != 0:
            return Comparison(execution, {}, {}, [float("inf")])
        cpu = best_timings(root.output(probe, model, "cpu", *sizes, want))
        return Comparison(execution, best_timings(execution.finished.output), cpu, errors_by_step(got, want, steps + 1))


def complete(machine: Machine, *extra: str, gpus: int = 1) -> Execution:
    options = ["-ngl", "99", "-c", "256", "--temp", "0", "-no-cnv", "--no-warmup", "-fit", "off", *extra]
    model = assets.language_model(machine.root)
    # The text is printed last, so that the log cannot cut into it.
    script = 'text=$(llama-completion "$@") && echo "text: $text"'
    return machine.run(["sh", "-c", script, "sh", "-m", model, *options, "-p", "The capital of France is"], gpus=gpus)


def judge_completion(execution: Execution) -> Verdict:
    text = execution.finished.output.rpartition("text: ")[2].strip()
    return judge(text.startswith("The capital of France is Paris"), text)


class LlamaArchitectures(ProgramSuite):
    name = "llama-archs"
    case_names = ("llama",)

    def execute(self, machine: Machine, case: str) -> Execution:
        program = "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-llama-archs"
        return machine.run([program, "-a", f"^{case}$", "-s", "1", "-b", "ROCm0"])

    def verify(self, machine: Machine, case: str, execution: Execution) -> Verdict:
        output = execution.finished.output
        rows = [line for line in output.splitlines() if line.startswith("|") and " OK" in line]
        return judge(bool(rows) and "FAIL" not in output, "\n".join(rows) or execution.finished.tail())


class Llama(ProgramSuite):
    name = "llama"
    gpus = ("rx7900xtx", "gfx906", "gfx90a", "gfx1030")
    case_names = ("text", "logits")

    def run(self, machine: Machine, batch: Sequence[Case]) -> Outcome:
        if batch[0].name == "text":
            return super().run(machine, batch)
        tokens = {"prompt": 32, "generation": 8}
        # A run this short may end before its hot kernels are compiled. The next goes on from the cache.
        for _ in range(MOST_RUNS):
            comparison = compare_back_ends(machine, tokens["prompt"], tokens["generation"], passes=2)
            if comparison.error > MAX_LOGIT_ERROR or compiled_share(comparison.execution.kernels) >= MIN_COMPILED_SHARE:
                break
        if comparison.execution.finished.status != 0:
            return conclude(comparison.execution, {}, ["logits"])
        kernels = comparison.execution.kernels
        compiled = compiled_share(kernels)
        lines = [
            f"worst error of the logits {comparison.error:.1e}; {compiled:.0%} of the time in kernels now compiled"
        ]
        lines += [
            f"{phase}: {count / comparison.gpu[phase].seconds:.1f} tokens/s, "
            f"CPU back end {count / comparison.cpu[phase].seconds:.1f}"
            for phase, count in tokens.items()
        ]
        hot_compiled = compiled >= MIN_COMPILED_SHARE or machine.engine == "interpret"
        return Outcome(
            {"logits": judge(comparison.error <= MAX_LOGIT_ERROR and hot_compiled, "\n".join(lines))}, kernels
        )

    def execute(self, machine: Machine, case: str) -> Execution:
        return complete(machine, "-n", "16")

    def verify(self, machine: Machine, case: str, execution: Execution) -> Verdict:
        return judge_completion(execution)


class LlamaSplit(ProgramSuite):
    """One model on two GPUs: half of the layers on each, or half of each tensor."""

    name = "llama-split"
    gpus = ("gfx1030", "gfx90a")
    case_names = ("layer", "layer,nopeer", "tensor")

    def execute(self, machine: Machine, case: str) -> Execution:
        mode, comma, gpu_option = case.partition(",")
        machine = replace(machine, gpu=machine.gpu + comma + gpu_option)
        return complete(machine, "-n", "4", "--split-mode", mode, "--tensor-split", "1,1", "--verbose", gpus=2)

    def verify(self, machine: Machine, case: str, execution: Execution) -> Verdict:
        # Split tensors lie in one buffer, of a "Meta" device whose members are listed.
        holders = re.findall(r"(ROCm\d) model buffer size|- device \d: (ROCm\d)", execution.finished.output)
        if {buffer or member for buffer, member in holders} != {"ROCm0", "ROCm1"}:
            return judge(False, "the model is not on both GPUs")
        return judge_completion(execution)
