"""Runs a code object's kernels on the virtual GPU, in one of the many ways that must all give the same bits."""

import os
import random
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from formats import named
from machine import BUILD, Target

OPTIONAL_PASSES = (
    *("simplify", "specialize", "foldPhiCycles", "promoteScratch", "joinWidePhis", "convertMaskPhis"),
    *("simplifyMasks", "dropInactiveLanes", "chainMatrixProducts", "findLaneShapes"),
)
CAN_COMPILE = "avx2" in Path("/proc/cpuinfo").read_text().split()


@dataclass(frozen=True)
class Way:
    """An instruction set that the host lacks stands for the best that it has."""

    engine: str
    isa: str = "best"
    left_out: tuple[str, ...] = ()
    piece_size: int = 0

    @property
    def environment(self) -> dict[str, str]:
        return {
            "GFXRUN_HOST_ISA": self.isa,
            "GFXRUN_WITHOUT_PASS": ",".join(self.left_out) or "none",
            "GFXRUN_PIECE_SIZE": str(self.piece_size),
        }

    def __str__(self) -> str:
        return " ".join([*(f"{name}={value}" for name, value in self.environment.items()), "--engine", self.engine])


PLAINEST = Way("interpret", left_out=OPTIONAL_PASSES)


def some_passes(rng: random.Random) -> tuple[str, ...]:
    return tuple(rng.sample(OPTIONAL_PASSES, rng.choice([1, 1, 2, 4, len(OPTIONAL_PASSES)])))


@dataclass(frozen=True)
class Launch:
    groups: int
    width: int
    height: int = 1

    @property
    def items(self) -> int:
        return self.width * self.height

    def __str__(self) -> str:
        return f"{self.groups},{self.width},{self.height}"


class RunError(Exception):
    """A tool or a kernel failed."""


def call(*command: object, text: str = "", environment: dict[str, str] | None = None) -> None:
    try:
        result = subprocess.run(
            list(map(str, command)), input=text, env=environment, capture_output=True, text=True, timeout=300
        )
    except subprocess.TimeoutExpired as error:
        raise RunError(str(error)) from error
    if result.returncode != 0 or "stays in the interpreter" in result.stderr:
        raise RunError(f"{Path(str(command[0])).name} ended with {result.returncode}: {result.stderr[-2000:]}")


def run(target: Target, code: bytes, launches: list[Launch], memory: bytes, way: Way) -> list[bytes]:
    """Each kernel starts with a copy of `memory`. Gives the copies as they are afterwards."""
    with tempfile.TemporaryDirectory() as name:
        folder, key = Path(name), f"hipv4-amdgcn-amd-amdhsa--{target.chip}".encode()
        header = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<4Q", 1, 256, len(code), len(key)) + key
        (folder / "bundle").write_bytes(header.ljust(256, b"\0") + code)
        (folder / "memory").write_bytes(memory * len(launches))
        call(
            *(BUILD / "bin/gfxrun", "run", "--gpu", target.chip, "--engine", way.engine, "--"),
            *(BUILD / "tests/fuzz/run_programs", folder / "bundle", folder / "memory", folder / "result", *launches),
            environment=os.environ | {"GFXRUN_CACHE_DIR": name} | way.environment,
        )
        result = (folder / "result").read_bytes()
    return [result[start : start + len(memory)] for start in range(0, len(result), len(memory))]


def special_bits(rng: random.Random, format_name: str) -> int:
    """A value of the format, often one at which arithmetic changes its behaviour."""
    format_ = named(format_name)
    element = getattr(format_, "element", format_)
    if not hasattr(element, "fraction") or rng.random() < 0.5:
        return int(format_.sample(rng))
    signalling, quiet = element.past_largest + 1, element.past_largest + (1 << element.fraction - 1)
    bits = 0
    for shift in range(0, format_.width, element.width):
        magnitude = rng.choice([0, 1, element.encode(1), element.encode(2), element.past_largest, signalling, quiet])
        bits |= (magnitude % element.sign | rng.getrandbits(1) * element.sign) << shift
    return bits


def random_memory(rng: random.Random, size: int) -> bytes:
    pairs = [
        special_bits(rng, name).to_bytes(8, "little") for name in ("2f32", "2u32", "4f16", "f64") for _ in range(64)
    ]
    pairs += [struct.pack("<2f", rng.uniform(-4, 4), rng.uniform(-4, 4)) for _ in range(128)]
    pairs += [rng.randbytes(8) for _ in range(128)]
    return b"".join(rng.choices(pairs, k=size // 8))


def differing_words(expected: bytes, got: bytes) -> list[tuple[int, int, int]]:
    """The offset and the two values of each."""
    pairs = zip(memoryview(expected).cast("I"), memoryview(got).cast("I"), strict=True)
    return [(4 * index, x, y) for index, (x, y) in enumerate(pairs) if x != y]
