"""Checks that a program without races gives the same bits on every engine, host instruction set and choice of passes.

It runs rounds of random programs. A round's number decides all that it does, so `--first N --rounds 1` repeats one.
"""

import argparse
import itertools
import os
import random
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

os.environ.setdefault("BUILD_DIR", str(Path(__file__).resolve().parents[2] / "build"))
sys.path.append(str(Path(__file__).resolve().parents[1] / "instructions"))

from assembly import AssemblyPrograms
from hip_programs import HipPrograms
from machine import BUILD, TARGETS
from running import CAN_COMPILE, RunError, Way, differing_words, random_memory, run, some_passes
from tree import shrink

KINDS = ("folds", "passes", "compiled", "hip")
EXPRESSIONS = 10000  # In a round of folds.


@dataclass(frozen=True)
class Round:
    number: int
    family: Any  # AssemblyPrograms or HipPrograms
    count: int
    ways: list[Way]


def plan(kind: str, number: int) -> Round:
    """Interpreting is so much quicker than compiling that the passes get rounds of their own, with more programs."""
    rng, target = random.Random(number), TARGETS[number % len(TARGETS)]
    if kind == "cuda":
        return Round(number, AssemblyPrograms(target, portable=True), 12, [Way("cuda")])
    interpreted = [Way("interpret", rng.choice(["sse2", "avx2"])), Way("interpret", left_out=some_passes(rng))]
    if kind == "passes":
        return Round(number, AssemblyPrograms(target), 100, interpreted)
    isa = ["best", "avx2", "avx512", "avx2"][number % 4]
    left_out = some_passes(rng) if number % 3 == 2 else ()
    compiled = [Way("jit", isa, left_out, rng.choice([30, 300]) if number % 5 == 1 else 0)] * CAN_COMPILE
    if kind == "compiled":
        return Round(number, AssemblyPrograms(target), 12, compiled or interpreted)
    level = number // 2 % 4
    return Round(number, HipPrograms(target, level), 4, interpreted + compiled * (level > 0))


def find_faults(family: Any, programs: list[Any], memory: bytes, ways: list[Way]) -> list[tuple[Any, Way, str]]:
    """Each program that goes wrong, with the first way in which it does, and what happens."""
    code, launches, faults, way = family.build(programs), [program.launch for program in programs], {}, ways[0]
    try:
        expected = family.expect(programs, code, memory)
        assert len(programs) == 1 or any(result != memory for result in expected), "no program stored anything"
        for way in ways:
            results = run(family.target, code, launches, memory, way)
            for program, wanted, got in zip(programs, expected, results, strict=True):
                if wanted != got and program.seed not in faults:
                    words = differing_words(wanted, got)
                    rows = [f"{family.describe_offset(place)}: {y:#010x}, not {x:#010x}" for place, x, y in words[:3]]
                    faults[program.seed] = (program, way, f"{len(words)} words differ\n  " + "\n  ".join(rows))
    except RunError as error:
        if len(programs) == 1:
            return [(programs[0], way, str(error))]
        halves = programs[: len(programs) // 2], programs[len(programs) // 2 :]
        found = find_faults(family, halves[0], memory, ways) or find_faults(family, halves[1], memory, ways)
        return found or [(programs[0], way, f"only when its whole round runs: {error}")]
    return list(faults.values())


def minimal(family: Any, memory: bytes, fault: tuple[Any, Way, str]) -> tuple[Any, Way, str]:
    program, way, _ = fault

    def fails(body: Any) -> bool:
        nonlocal fault
        try:
            found = find_faults(family, [replace(program, body=body)], memory, [way])
        except RunError:  # It no longer compiles, as when a `break` has lost its loop.
            return False
        fault = found[0] if found else fault
        return bool(found)

    body = None
    while body != fault[0].body:  # Dropping one statement may make an earlier one needless.
        body = fault[0].body
        shrink(body, fails)
    return fault


def report(kind: str, round_: Round, fault: tuple[Any, Way, str]) -> None:
    program, way, symptom = fault
    path = BUILD / f"tests/fuzz/{kind}-{program.seed}.{round_.family.suffix}"
    path.write_text(program.source("kernel0"))
    print(f"\nFAILED: {round_.family}, launched as {program.launch} (groups, width, height)")
    print(f"with {way}\n{symptom}\n{program.summary()}\nThe whole kernel is in {path}")
    print(f"To repeat it: ./dev fuzz --kind {kind} --first {round_.number} --rounds 1", flush=True)


def run_round(kind: str, number: int) -> tuple[int, int]:
    """How many programs ran, and how many of them failed."""
    if kind == "folds":
        command = [BUILD / "tests/fuzz/fuzz_folds", str(number * EXPRESSIONS), str(EXPRESSIONS)]
        return EXPRESSIONS, int(subprocess.run(command, check=False).returncode != 0)
    round_ = plan(kind, number)
    programs = round_.family.draw(range(1000 * number, 1000 * number + round_.count))
    memory = random_memory(random.Random(number), round_.family.memory_bytes)
    faults = find_faults(round_.family, programs, memory, round_.ways)
    if faults:
        report(kind, round_, minimal(round_.family, memory, faults[0]))
    return len(programs), len(faults)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="stop after this long (default: 60)")
    parser.add_argument("--rounds", type=int, help="stop after this many rounds of each kind")
    parser.add_argument("--first", type=int, help="the number of the first round (default: a random one)")
    parser.add_argument("--kind", action="append", choices=(*KINDS, "cuda"), help="default: all but cuda")
    parser.add_argument("--keep-going", action="store_true", help="do not stop at the first failure")
    options = parser.parse_args()
    first = random.randrange(10**9) if options.first is None else options.first
    print(f"Starting at round {first}", flush=True)
    start, counts, failures = time.monotonic(), Counter[str](), 0
    numbers = itertools.islice(itertools.count(first), options.rounds)
    for number, kind in ((number, kind) for number in numbers for kind in options.kind or KINDS):
        count, faults = run_round(kind, number)
        counts[kind] += count
        failures += faults
        if (faults and not options.keep_going) or time.monotonic() - start > 60 * options.minutes:
            break
    ran = ", ".join(f"{count} for '{kind}'" for kind, count in counts.items())
    print(f"{failures} programs failed in {time.monotonic() - start:.0f} s. Programs run: {ran}.")
    return int(failures != 0)


if __name__ == "__main__":
    sys.exit(main())
