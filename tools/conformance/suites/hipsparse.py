"""hipSPARSE's tests against their own host code. The kernels are rocSPARSE's."""

import math
import re
from collections.abc import Sequence

from conformance.machine import Machine
from conformance.root import SPARSE
from conformance.sampling import Case
from conformance.suite import GTEST_PROGRESS, Outcome, Suite, gtest_outcome, gtest_parameters, split_gtest_name

PROGRAM = "/usr/libexec/rocm/libhipsparse1-tests/hipsparse-test"
# Debian ships none of the matrices that the *_bin cases read.
FILTER = "--gtest_filter=*/parameterized_*-*_bin/*"
MOST_ELEMENTS = 2**22


def describe(test: str, parameters: str) -> Case | None:
    # The first parameters are sizes. A later zero may be a size too, but is usually an option.
    found = re.search(r"= \(?(-?\d+)(?:, (-?\d+),)?", parameters)
    sizes = [int(size) for size in found.groups() if size is not None] if found else []
    if any(size <= 0 for size in sizes):
        return None
    return Case(test, *split_gtest_name(test), excess=math.prod(sizes) / MOST_ELEMENTS)


class Hipsparse(Suite):
    name = "hipsparse"
    sample_size = 200
    batch_size = 50

    def cases(self, machine: Machine) -> list[Case]:
        tests = gtest_parameters(machine.with_rocm(SPARSE).output(PROGRAM, "--gtest_list_tests", FILTER))
        return [case for test, parameters in tests.items() if (case := describe(test, parameters))]

    def run(self, machine: Machine, batch: Sequence[Case]) -> Outcome:
        command = [PROGRAM, "--gtest_filter=" + ":".join(case.name for case in batch)]
        execution = machine.with_rocm(SPARSE).run(
            command, environment={"OMP_NUM_THREADS": "1"}, progress=GTEST_PROGRESS
        )
        return gtest_outcome(execution, batch)
