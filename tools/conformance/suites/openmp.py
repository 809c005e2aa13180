"""OpenMP's target regions. LLVM's offload runtime calls HSA itself, with no HIP in between."""

from pathlib import Path

from conformance import assets
from conformance.machine import Execution, Machine, target_of
from conformance.root import OPENMP
from conformance.suite import ProgramSuite, Verdict, judge

SOURCE = assets.GUEST / "openmp_offload.cpp"
ENVIRONMENT = {"OMP_TARGET_OFFLOAD": "MANDATORY", "LD_LIBRARY_PATH": "/usr/lib/llvm-21/lib"}


class Openmp(ProgramSuite):
    name = "openmp"
    gpus = ("gfx90a", "gfx942", "gfx1030", "gfx1100")
    case_names = ("loop", "reduction", "nested", "atomics", "math", "updates", "tasks", "two-gpus")

    def program(self, machine: Machine) -> Path:
        root, target = machine.root, target_of(machine.gfxrun, machine.gpu)
        flags = ["-std=c++20", "-O2", "-Wall", "-fopenmp", f"--offload-arch={target}"]
        return root.artifact(
            f"programs/{SOURCE.stem}-{target}",
            lambda out: root.output("clang++-21", *flags, SOURCE, "-o", out),
            [SOURCE],
        )

    def execute(self, machine: Machine, case: str) -> Execution:
        machine = machine.with_rocm(OPENMP)
        return machine.run([self.program(machine), case], environment=ENVIRONMENT, gpus=2)

    def verify(self, machine: Machine, case: str, execution: Execution) -> Verdict:
        return judge("right" in execution.finished.output.splitlines(), execution.finished.tail(2))
