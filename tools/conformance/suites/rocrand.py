"""rocRAND's test programs."""

import re
from collections.abc import Sequence
from pathlib import Path

from conformance.machine import Machine
from conformance.sampling import Case
from conformance.suite import GTEST_PROGRESS, Outcome, Status, Suite, gtest_outcome, gtest_parameters

FOLDER = Path("/usr/libexec/rocm/librocrand1-tests")
# By name, or by its number among the generators.
MT19937 = re.compile(r"mt19937|\b407\b|<97-01 00-00", re.I)


def variant_of(test: str, comments: str) -> str:
    return test.split(".")[1].split("/")[0] + (" MT19937" if MT19937.search(test + comments) else "")


class Rocrand(Suite):
    name = "rocrand"
    batch_size = 50
    batch_by_family = True
    # Some of the programs test host code only.
    without_kernels = Status.SKIPPED

    def cases(self, machine: Machine) -> list[Case]:
        programs = sorted(path.name for path in (machine.root.tree / FOLDER.relative_to("/")).glob("test_*"))
        return [
            Case(f"{program}:{test}", program, variant_of(test, comments))
            for program in programs
            for test, comments in gtest_parameters(machine.root.output(FOLDER / program, "--gtest_list_tests")).items()
        ]

    def run(self, machine: Machine, batch: Sequence[Case]) -> Outcome:
        program = batch[0].family
        tests = ":".join(case.name.partition(":")[2] for case in batch)
        execution = machine.run([FOLDER / program, f"--gtest_filter={tests}"], progress=GTEST_PROGRESS)
        return gtest_outcome(execution, batch, f"{program}:")
