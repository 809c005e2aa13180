"""ggml's test-backend-ops: each operator on the GPU against the CPU back end."""

import csv
import math
import re
from collections.abc import Sequence

from conformance.machine import Machine
from conformance.sampling import Case
from conformance.suite import Outcome, Status, Suite, Verdict, conclude

PROGRAM = "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops"
RESULT = re.compile(r"^(.*?) {2}([A-Z][A-Z0-9_]*\(\S*\)): (.*)$", re.M)
PARAMETER = re.compile(r"(\w+)=(\[[^\]]*\]|[^,]*)")
NOT_A_SIZE = re.compile(
    r"per.*|[spd]\d|stride.*|.?pad.*|dilation.*|n_ctx|n_dims|mode|hsv|[km]_v|max_period|n_kv_max|.*offs.*"
)
PRODUCTS = re.compile(r"MUL_MAT|OUT_PROD|FLASH_ATTN|CONV|IM2COL|SOLVE|LIGHTNING")
MAX_ELEMENTS = 1 << 19
MAX_MULTIPLICATIONS = 1 << 25


def describe(operator: str, parameters: str) -> Case:
    values = dict(PARAMETER.findall(parameters))
    sizes = [size for key in values if not NOT_A_SIZE.fullmatch(key) for size in values[key].strip("[]").split(",")]
    work = math.prod(max(int(size), 1) for size in sizes if size.isdecimal())
    types = " ".join(value for key, value in values.items() if "type" in key)
    limit = MAX_MULTIPLICATIONS if PRODUCTS.search(operator) else MAX_ELEMENTS
    return Case(f"{operator}({parameters})", operator, types, work / limit)


def read_verdicts(output: str) -> dict[str, Verdict]:
    verdicts: dict[str, Verdict] = {}
    for complaint, name, result in RESULT.findall(output):
        if result.startswith("not supported"):
            verdicts.setdefault(name, Verdict(Status.SKIPPED, result))
        elif result.strip() == "OK":
            verdicts.setdefault(name, Verdict(Status.PASSED))
        else:  # Some cases are listed twice, and must pass twice.
            verdicts[name] = Verdict(Status.FAILED, f"{complaint[:400]} {result}".strip())
    return verdicts


class Ggml(Suite):
    name = "ggml"
    sample_size = 2100  # About one case in a hundred is skipped when it runs.
    batch_size = 400  # Each process spends many seconds on the host, making the tables of the IQ types.

    def cases(self, machine: Machine) -> list[Case]:
        listing = machine.output(PROGRAM, "support", "-b", "ROCm0", "--output", "csv")
        rows = csv.reader(line for line in listing.splitlines() if line.startswith('"ROCm0"'))
        return [
            describe(operator, parameters) for _, operator, parameters, _, supported, *_ in rows if supported == "1"
        ]

    def run(self, machine: Machine, batch: Sequence[Case]) -> Outcome:
        names = [case.name for case in batch]
        command = [PROGRAM, "test", "-b", "ROCm0", "-o", ",".join(names)]
        # The host's reference runs on one thread: idle OpenMP threads spin.
        execution = machine.run(command, environment={"OMP_THREAD_LIMIT": "1"}, progress=RESULT)
        return conclude(execution, read_verdicts(execution.finished.output), names)
