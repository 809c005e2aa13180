"""MAGMA's test programs, each of which checks one routine with LAPACK on the host."""

import re
from pathlib import Path

from conformance.machine import Execution, Machine
from conformance.root import SPARSE
from conformance.sampling import Case
from conformance.suite import ProgramSuite, Verdict, judge

FOLDER = Path("/usr/lib/x86_64-linux-gnu/libmagma-rocm-test/testing")
# Below their block size, the hybrid routines leave all the work to LAPACK.
HYBRID = "-n 600"
BATCHED = "-n 20 -n 70 --batch 5"
# Real types. The complex ones have the same routines, but for the names in COMPLEX_NAMES.
ROUTINES = {
    "gemm_batched": BATCHED,
    "gemv_vbatched": BATCHED,
    "syrk_batched": BATCHED,
    "trsm_batched": BATCHED,
    "trsm_vbatched": BATCHED,
    "getrf_batched": BATCHED,
    "geqrf_batched": BATCHED,
    "potrf_batched": BATCHED,
    "gbsv_batched": f"{BATCHED} --kl 3 --ku 2",
    "transpose": "-n 100,70",
    "symv": "-n 200",
    "getrf_gpu": HYBRID,
    "geqrf_gpu": HYBRID,
    "potrf_gpu": HYBRID,
    "syevd_gpu": "-n 200 -JV",
    "getrf_mgpu": f"{HYBRID} --ngpu 2",
    "potrf_mgpu": f"{HYBRID} --ngpu 2",
}
COMPLEX_NAMES = {"syrk_batched": "herk_batched", "symv": "hemv", "syevd_gpu": "heevd_gpu"}
PROGRAMS = {
    precision + (COMPLEX_NAMES.get(routine, routine) if precision in "cz" else routine): routine
    for routine in ROUTINES
    for precision in "sdcz"
}


class Magma(ProgramSuite):
    name = "magma"
    sample_size = len(ROUTINES)

    def cases(self, machine: Machine) -> list[Case]:
        return [Case(program, routine, program[0]) for program, routine in PROGRAMS.items()]

    def execute(self, machine: Machine, case: str) -> Execution:
        options = ROUTINES[PROGRAMS[case]].split()
        return machine.with_rocm(SPARSE).run(
            [FOLDER / f"testing_{case}", "--check", *options],
            environment={"OPENBLAS_NUM_THREADS": "1"},
            gpus=2 if "--ngpu" in options else 1,
        )

    def verify(self, machine: Machine, case: str, execution: Execution) -> Verdict:
        output = execution.finished.output
        return judge(bool(re.search(r"\sok\s", output)) and "failed" not in output, execution.finished.tail(3))
