"""Runs cases in batches, and carries on past a case that kills its process."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from conformance.machine import Machine
from conformance.sampling import Case
from conformance.suite import Outcome, Status, Suite, Verdict


def batches(suite: Suite, cases: Sequence[Case], size: int) -> Iterator[list[Case]]:
    for _, group in groupby(cases, key=lambda case: case.family if suite.batch_by_family else ""):
        members = list(group)
        for start in range(0, len(members), size):
            yield members[start : start + size]


def run_batch(suite: Suite, machine: Machine, batch: list[Case]) -> Iterator[Outcome]:
    """Yield an outcome for each process, until every case has had exactly one verdict."""
    while batch:
        outcome = suite.run(machine, batch)
        verdicts = {case.name: outcome.verdicts[case.name] for case in batch if case.name in outcome.verdicts}
        if not verdicts:
            verdicts = {batch[0].name: Verdict(Status.FAILED, "the program did not run this case")}
        passed = [] if outcome.kernels else [name for name in verdicts if verdicts[name].status == Status.PASSED]
        for name in passed:
            if outcome.culprit in verdicts:
                del verdicts[name]  # The statistics died with the process, so this pass must be earned again.
            else:
                verdicts[name] = Verdict(suite.without_kernels, "no kernel was executed")
        yield Outcome(verdicts, outcome.kernels)
        batch = [case for case in batch if case.name not in verdicts]
