"""rocFFT's accuracy tests against FFTW. hipRTC compiles their kernels for the virtual GPU as they run."""

import math
import re
from collections.abc import Sequence

from conformance.machine import Machine
from conformance.sampling import Case
from conformance.suite import GTEST_PROGRESS, MAIN_TARGETS, Outcome, Suite, gtest_names, gtest_outcome

# The program draws its own list of tests from the seed, and would skip a test whose kernel cannot be launched.
COMMAND = ("/usr/libexec/rocm/librocfft0-tests/rocfft-test", "--seed", "1", "--skip_runtime_fails", "0")
TOKEN = re.compile(r"vs_fftw/(\w+?)_len_([\d_]+)_(half|single|double)_[io]p_batch_(\d+)")
MAX_POINTS = 1 << 16


def describe(test: str) -> Case | None:
    token = TOKEN.search(test)
    if not token or "multi_gpu" in test:
        return None
    kind, lengths, precision, batch = token.groups()
    points = math.prod(map(int, lengths.split("_"))) * int(batch)
    # Unlike other suites' variants, whole groups here hold nothing but huge transforms.
    return Case(test, test.split("/")[0], f"{kind} {precision}") if points <= MAX_POINTS else None


class Rocfft(Suite):
    name = "rocfft"
    gpus = (*MAIN_TARGETS, "gfx942", "gfx1151", "gfx1201")
    sample_size = 200
    batch_size = 100  # Each process spends half a minute on the host, listing its tests.

    def cases(self, machine: Machine) -> list[Case]:
        tests = gtest_names(machine.output(*COMMAND, "--gtest_list_tests", "--gtest_filter=*vs_fftw*"))
        return [case for case in map(describe, tests) if case]

    def run(self, machine: Machine, batch: Sequence[Case]) -> Outcome:
        environment = {"ROCFFT_RTC_CACHE_PATH": str(machine.root.folder / "home/rocfft.db"), "OMP_NUM_THREADS": "1"}
        environment["ROCFFT_RTC_PROCESS"] = "0"  # rocFFT spins while it waits for a compiler in another process.
        command = [*COMMAND, "--gtest_filter=" + ":".join(case.name for case in batch)]
        return gtest_outcome(machine.run(command, environment=environment, progress=GTEST_PROGRESS), batch)
