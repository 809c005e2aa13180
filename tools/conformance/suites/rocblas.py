"""rocBLAS's quick tests, and a matrix product too large for 32-bit offsets."""

import csv
import mmap
import re
import struct
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from conformance.machine import Execution, Machine
from conformance.process import ToolError
from conformance.sampling import Case
from conformance.suite import (
    GTEST_PROGRESS,
    Outcome,
    ProgramSuite,
    Status,
    Suite,
    Verdict,
    conclude,
    gtest_verdicts,
    judge,
)

TEST = "/usr/libexec/rocm/librocblas4-tests/rocblas-test"
BENCH = "/usr/libexec/rocm/librocblas4-bench/rocblas-bench"
DATA = "usr/share/librocblas4-tests/data/rocblas_gtest.data"

# rocblas-test reads its 933 MB of cases once for every function when it starts. Each batch therefore gets a data file
# with only its own records. They are `struct Arguments` of rocBLAS 6.4, after a header that holds one more.
RECORD = struct.Struct("64s 64x 64s 152x 3q 64x q 32x 4i 88x")
NAME = slice(64, 128)
HEADER_SIZE = RECORD.size + 16
TYPES = {150: "f16", 151: "f32", 152: "f64", 154: "c32", 155: "c64", 160: "i8", 162: "i32", 168: "bf16"}
# Checks of arguments and of host code, which launch nothing, and names for which rocblas-test has no test.
HOST_ONLY = re.compile(r"_bad_arg|logging|_mode$|helper_utilities|^set_get_|^tmpv_|^stress_")
# Eight-bit float products, for gfx942 alone, for which Debian's rocBLAS has no code.
GFX942_ONLY = re.compile(r"_ex3$|^f8_")
LEVEL_3 = re.compile(r"mm|sm|rk|r2k|trtri")
LEVEL_1 = re.compile(r"^(asum|axpy|copy|dot|iam|nrm2|rot|scal|swap)")
MAX_WORK = 1 << 22
# The host's reference runs on one thread: idle OpenMP threads spin.
ENVIRONMENT = {"GTEST_LISTENER": "PASS_LINE_IN_LOG", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@contextmanager
def open_data(machine: Machine) -> Iterator[mmap.mmap]:
    with (machine.root.tree / DATA).open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        if data[HEADER_SIZE - 8 : HEADER_SIZE] != b"ROCblas\0":
            raise ToolError(f"/{DATA} does not have the layout of rocBLAS 6.4")
        yield data


@cache
def classify(function: bytes, *codes: int) -> tuple[str, str, int] | None:
    """Return the function's name, its types and its BLAS level, or None if it is left out."""
    name = function.rstrip(b"\0").decode()
    if HOST_ONLY.search(name) or GFX942_ONLY.search(name):
        return None
    types = "_".join(dict.fromkeys(TYPES.get(code, str(code)) for code in codes))
    return name, types, 1 if LEVEL_1.match(name) else 3 if LEVEL_3.search(name) else 2


def quick_cases(data: mmap.mmap) -> Iterator[Case]:
    for index, start in enumerate(range(HEADER_SIZE, len(data), RECORD.size)):
        function, category, m, n, k, batch, a, b, c, d = RECORD.unpack_from(data, start)
        if category.startswith(b"quick\0") and (kind := classify(function, a, b, c, d)):
            name, types, level = kind
            work = (n * 16, m * n * 4, m * n * k)[level - 1] * batch
            # A size of zero or less asks for an early return, so such a case is drawn only as a last resort.
            empty = (m <= 0) + (n <= 0) + (k <= 0) + (batch <= 0)
            yield Case(f"{name}/{index}/{types}", name, types, empty * 1e9 or work / MAX_WORK)


def record_index(case: Case) -> int:
    return int(case.name.split("/")[1])


class Rocblas(Suite):
    name = "rocblas"
    sample_size = 2200  # About one record in twenty makes no test.
    batch_size = 250

    def cases(self, machine: Machine) -> list[Case]:
        with open_data(machine) as data:
            return list(quick_cases(data))

    def run(self, machine: Machine, batch: Sequence[Case]) -> Outcome:
        names = {record_index(case): case.name for case in batch}
        with open_data(machine) as data, tempfile.NamedTemporaryFile(dir=machine.root.folder) as subset:
            subset.write(data[:HEADER_SIZE])
            for index in names:
                start = HEADER_SIZE + index * RECORD.size
                record = bytearray(data[start : start + RECORD.size])
                record[NAME] = (b"record%d_" % index + record[NAME])[:63] + b"\0"
                subset.write(record)
            subset.flush()
            execution = machine.run(
                [TEST, "--data", Path(subset.name)], environment=ENVIRONMENT, progress=GTEST_PROGRESS
            )

        # One record can make several tests, or none if rocBLAS does not offer the function for those types.
        tests: dict[str, list[Verdict | None]] = defaultdict(list)
        for test, verdict in gtest_verdicts(execution.finished.output).items():
            if found := re.search(r"record(\d+)_", test):
                tests[names[int(found[1])]].append(verdict)
        severity = [Status.FAILED, Status.PASSED, Status.SKIPPED]
        verdicts = {
            name: min(filter(None, results), key=lambda verdict: severity.index(verdict.status))
            for name, results in tests.items()
            if all(results)
        }
        if re.search(r"^\[=+\] \d+ tests? from .* ran", execution.finished.output, re.M):
            untested = Verdict(Status.SKIPPED, "rocblas-test makes no test of this record")
            verdicts = {name: untested for name in names.values() if name not in tests} | verdicts
        return conclude(execution, verdicts, tests or names.values())


def bench_row(output: str) -> dict[str, str]:
    """Return the figures that rocblas-bench printed, by column."""
    lines = [line for line in output.splitlines() if line.count(",") > 5]
    rows = list(csv.DictReader(line.replace(" ", "") for line in lines[-2:]))
    if not rows:
        raise ToolError("rocblas-bench printed no result")
    return rows[0]


def bench_error(row: dict[str, str]) -> float:
    """Return the sum of the errors against the host's BLAS, which is NaN if there is none."""
    return sum([float(value) for column, value in row.items() if "error" in column] or [float("nan")])


class LargeSgemm(ProgramSuite):
    name = "sgemm-4gb"
    gpus = ("radeon7",)
    case_names = ("m1310720-n16-k864",)

    def execute(self, machine: Machine, case: str) -> Execution:
        sizes = "-m 1310720 -n 16 -k 864 --lda 1310720 --ldb 864 --ldc 1310720"
        options = f"-f gemm -r f32_r --transposeA N --transposeB N {sizes} --alpha 1 --beta 1 -v 1 -i 1 -j 0"
        return machine.run([BENCH, *options.split()], environment=ENVIRONMENT)

    def verify(self, machine: Machine, case: str, execution: Execution) -> Verdict:
        error = bench_error(bench_row(execution.finished.output))
        return judge(error < 1e-5, f"error against the host's BLAS: {error:g}")
