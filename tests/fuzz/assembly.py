"""Random assembly kernels, whose arithmetic is drawn from the rows of tests/instructions/cases."""

import random
import re
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from accesses import Accesses
from cases import Case, read_cases, runnable
from formats import Integer
from layout import COMMON, ID, LIVE, MEMORY_BYTES, SCALARS, SUMS, VECTORS, Frame, describe_offset, mix
from machine import Target
from running import PLAINEST, Launch, call, run, special_bits
from tree import Body, Region, keeping, render, statements

DEEPEST = 3
MATRIX_PRODUCTS = [
    "v_mfma_f32_16x16x4f32 $four, $word, $word, $four",
    "v_mfma_f32_16x16x16f16 $four, $pair, $pair, $four",
    "v_mfma_f64_16x16x4f64 $eight, $pair, $pair, $eight",
    "v_mfma_i32_16x16x16i8 $four, $word, $word, $four",
    "v_mfma_i32_16x16x32_i8 $four, $pair, $pair, $four",
    "v_wmma_f32_16x16x16_bf16 $sums, $factors, $factors, $sums",
    "v_wmma_i32_16x16x16_iu8 $sums, $bytes, $bytes, $sums neg_lo:[1,1,0]",
    "v_wmma_i32_16x16x16_iu8 $sums, $bytes, $bytes, $sums neg_lo:[0,1,0]",
    "v_wmma_f32_16x16x16_f16 $sums, $factors, $factors, $sums",
    "v_wmma_i32_16x16x16_iu8 $sums, $bytes, $bytes, $sums",
]


def keeps_to_its_registers(case: Case) -> bool:
    named = re.findall(r"\b([vs])\[?(\d+)(?::(\d+))?\b", case.text)
    spare = {"v": range(16, 24), "s": range(8, 10)}
    return not re.search(r"exec|cmpx|m0|gpr_idx|getpc|\ba\[?\d|load|store|trap|\.long", case.text) and all(
        int(first) in spare[bank] and int(last or first) in spare[bank] for bank, first, last in named
    )


def is_portable(case: Case) -> bool:
    """An NVIDIA card has other NaNs, and other last bits where the manuals only bound the error."""
    result = getattr(case.format("d"), "element", case.format("d"))
    simple = ";" not in case.text and "::" not in case.text and "_pk_mov" not in case.text
    return simple and not case.ulps and (isinstance(result, Integer) or (case.kind, case.types[0]) == ("vector", "f32"))


@cache
def cases_for(target: Target, portable: bool) -> list[Case]:
    usable = [case for case in read_cases() if case.kind in ("vector", "scalar") and not case.settings]
    usable = [case for case in usable if keeps_to_its_registers(case)]
    return list(runnable([case for case in usable if not portable or is_portable(case)], target))


class Writer:
    """Texts here part their instructions with `; `. The assembler later weeds out those that the target lacks."""

    def __init__(self, rng: random.Random, frame: Frame, portable: bool) -> None:
        self.rng, self.frame, self.portable = rng, frame, portable
        self.accesses = Accesses(rng, frame, portable)
        self.labels = 10
        self.latest = VECTORS[0]
        # Rows that change the float mode put back the usual one, and paths must not meet in different modes.
        usual = (frame.denormals, frame.ieee, frame.dx10_clamp) == ((3, 3), 1, 1)
        cases = [
            case for case in cases_for(frame.target, portable) if usual or not re.search("setreg|denorm", case.text)
        ]
        # Rules that join two instructions are met far more often if a program keeps to one type, or to a few rows.
        theme = rng.choice(["", "", "f32", "f32", "f16", "f64", "u32", "64"])
        self.cases = [case for case in cases if theme in " ".join(case.types)] or cases
        if rng.random() < 0.3:
            self.cases = rng.sample(self.cases, min(6, len(self.cases)))
        # Likewise each program has its own mix of instructions, moves, accesses, regions, matrix products and tiles.
        choices = ([1, 4, 12], [1, 3], [0, 2, 8], [0.5, 2.5], [0, 0, 0, 1], [0, 0, 0, 0.7])
        self.weights = [rng.choice(weights) for weights in choices]

    def vector(self) -> str:
        return f"v{self.rng.choice(VECTORS)}"

    def scalar(self) -> str:
        return f"s{self.rng.choice(SCALARS)}"

    def instruction(self) -> str:
        rng, case = self.rng, self.rng.choice(self.cases)
        step = 2 if any(case.format(name).width == 64 for name in "abcd") else 1
        vectors = {name: rng.choice(VECTORS[::step]) for name in "abcd"}
        scalars = {name: rng.randrange(0, len(SCALARS), step) for name in "abcd"}
        vectors[rng.choice("abc")] = self.latest // step * step
        self.latest = vectors["d"]
        bank, places = ("v", vectors) if case.kind == "vector" else ("s", {n: 20 + scalars[n] for n in "abcd"})
        steps = []
        for name, type_name in zip("abc", case.types[1:], strict=True):
            if f"${name}" in case.text and rng.random() < 0.3:
                bits, uniform = special_bits(rng, type_name), rng.random() < 0.25
                for word in range(1 + (case.format(name).width == 64)):
                    source = self.scalar() if uniform else hex(bits >> 32 * word & 0xFFFFFFFF)
                    steps.append(f"{bank}_mov_b32 {bank}{places[name] + word}, {source}")
        steps.append(case.assembly(vectors, scalars).replace("\n", "; "))
        result = f"{bank}{places['d'] + rng.randrange(step)}"
        if self.portable and case.types[0] == "f32":
            result = f"v{vectors['d']}"
            steps.append(f"v_cmp_o_f32 $vcc, {result}, {result}; v_cndmask_b32 {result}, 1, {result}, $vcc")
        return "; ".join(steps + [mix(result)] * (rng.random() < 0.6))

    def move(self) -> str:
        """Between the register files, and between masks and values."""
        rng = self.rng
        v, w, s, mask = self.vector(), self.vector(), self.scalar(), self.frame.mask(rng.choice(SCALARS[::2]))
        logic = rng.choice(["and", "or", "xor", "andn2"])
        return rng.choice(
            [
                f"v_xor_b32 {v}, {s}, {w}",
                f"v_mov_b32 {v}, {rng.choice([0, 1, -1, 255, 65536, s, w])}",
                f"s_mov_b32 {s}, {rng.choice([0, 1, -1, 32, 0xFFF8, 0x7FFFFFF0])}",
                f"v_mad_u32_u24 {v}, {ID}, {rng.randrange(4)}, {s}",
                f"v_readfirstlane_b32 {s}, {v}",
                f"v_readlane_b32 {s}, {v}, {rng.randrange(32)}",
                f"v_writelane_b32 {v}, {s}, {rng.randrange(32)}",
                f"v_cmp_lt_u32_e64 {mask}, {v}, {w}",
                f"v_cndmask_b32_e64 {v}, {v}, {w}, {mask}",
                f"s_{logic}_$B {rng.choice(['$vcc', mask])}, {mask}, {rng.choice(['$vcc', '$exec'])}",
            ]
        )

    def matrix_products(self) -> str:
        rng, target = self.rng, self.frame.target
        text = rng.choice([text for text in MATRIX_PRODUCTS if ("mfma" in text) == (target.major == 9)])
        factors = 8 if target.major == 11 else 128 // target.wave
        counts = {"word": 1, "pair": 2, "factors": factors, "bytes": factors // 2}
        sums = {"four": 4, "eight": 8, "sums": 256 // target.wave}

        def registers(match: re.Match[str]) -> str:
            count = sums.get(match[1]) or counts[match[1]]
            first = SUMS if match[1] in sums else rng.choice(VECTORS[: len(VECTORS) - count + 1 : 2])
            return f"v[{first}:{first + count - 1}]"

        products = [re.sub(r"\$(\w+)", registers, text) for _ in range(rng.randint(1, 3))]
        return "; ".join([*products, mix(f"v{SUMS + rng.randrange(4)}")])

    def tile(self) -> Region:
        """More sums than the host has registers for, which makes compiled code change the order of its work."""
        sums = [f"v{number}" for number in range(48, 66)]
        start = "; ".join(f"v_mov_b32 {total}, {index}.0" for index, total in enumerate(sums))
        steps = ["; ".join(f"v_fma_f32 {s}, {self.vector()}, {self.vector()}, {s}" for s in sums) for _ in range(3)]
        texts = (start, *steps[:-1], "; ".join([steps[-1], *map(mix, sums)]))
        return Region(texts, tuple((self.accesses.exchange(), self.accesses.statement()) for _ in steps))

    def region(self, depth: int) -> Region:
        rng, mask = self.rng, self.frame.mask
        self.labels += 2
        top, end = self.labels, self.labels + 1
        saved, left, counter, turns = mask(40 + 8 * depth), mask(42 + 8 * depth), f"s{44 + 8 * depth}", f"v{24 + depth}"
        test = rng.choice(
            [f"v_cmp_lt_i32 $vcc, {self.vector()}, {self.vector()}"] * 2
            + [f"v_cmp_gt_u32 $vcc, {rng.choice([1, 5, 16, 40])}, {ID}"]
        )
        skip = rng.choice([f"s_cbranch_execz {end}f", "s_nop 0"])
        rejoin = f"{end}:; s_or_$B $exec, $exec, {saved}"
        forms = [
            (f"{test}; s_and_saveexec_$B {saved}, $vcc; {skip}", rejoin),
            (
                f"{test}; s_and_saveexec_$B {saved}, $vcc; s_xor_$B {saved}, $exec, {saved}",
                f"s_or_saveexec_$B {saved}, {saved}; s_xor_$B $exec, $exec, {saved}; {skip}",
                rejoin,
            ),
            # A loop that the lanes leave one by one.
            *[
                (
                    f"s_mov_$B {left}, 0; v_and_b32 {turns}, 3, {self.vector()}; {top}:",
                    f"v_cmp_eq_u32 $vcc, 0, {turns}; v_add3_u32 {turns}, {turns}, -1, 0; s_or_$B {left}, $vcc, {left}; "
                    f"s_andn2_$B $exec, $exec, {left}; s_cbranch_execnz {top}b; s_or_$B $exec, $exec, {left}",
                )
            ]
            * 2,
            (
                f"s_and_b32 {counter}, {self.scalar()}, 3; {top}:",
                f"s_add_u32 {counter}, {counter}, -1; s_cbranch_scc1 {top}b",
            ),
            (f"s_cbranch_{rng.choice(['scc0', 'scc1', 'vccz', 'vccnz'])} {end}f", f"{end}:"),
            (
                f"s_mov_$B {saved}, $exec; s_and_$B $exec, {rng.choice(['-1', '$vcc', mask(20)])}, {mask(LIVE)}",
                f"s_mov_$B $exec, {saved}",
            ),
        ]
        texts = rng.choice(forms)
        return Region(texts, tuple(self.sequence(depth + 1, rng.randint(1, 4)) for _ in texts[1:]))

    def sequence(self, depth: int, length: int) -> Body:
        makers = [self.instruction, self.move, self.accesses.statement, lambda: self.region(depth)]
        makers += [self.matrix_products, self.tile]
        weights = [*self.weights[:3], self.weights[3] * (depth < DEEPEST)]
        weights += [weight * (not self.portable) for weight in self.weights[4:]]
        return tuple(make() for make in self.rng.choices(makers, weights, k=length))

    def phase(self, length: int) -> Region:
        self.accesses.phase = self.accesses.new_phase()
        return Region(("", self.frame.barrier), (self.sequence(0, length),), removable=False)

    def body(self) -> Body:
        if self.frame.is_one_wave:
            return self.sequence(0, 12)
        phases = tuple(self.phase(4) for _ in range(3))
        if self.rng.random() < 0.6:
            return phases
        # Every wave of the group takes the same number of turns, so the loop may hold barriers.
        loop = (f"s_and_b32 s31, {COMMON}, 1; 9:", "s_add_u32 s31, s31, -1; s_cbranch_scc1 9b")
        return (phases[0], Region(loop, (phases[1:],)))


@dataclass(frozen=True)
class AssemblyProgram:
    seed: int
    frame: Frame
    body: Body
    portable: bool

    @property
    def launch(self) -> Launch:
        return self.frame.launch

    def source(self, name: str) -> str:
        frame, text = self.frame, render(self.body)
        uses_lds = "ds_" in text
        parts = [frame.start(uses_lds, "scratch_" in text, self.portable), "// The statements", text, "// Their end"]
        code = frame.target.spell("\n".join([*parts, frame.end(uses_lds, self.portable)])).replace("; ", "\n")
        header = f".text\n.globl {name}\n.protected {name}\n.p2align 8\n.type {name},@function\n{name}:"
        return f"{header}\n{code}\n{frame.descriptor(name)}"

    def summary(self) -> str:
        frame = self.frame
        modes = f"denormal modes {frame.denormals}, IEEE mode {frame.ieee}, DX10 clamp {frame.dx10_clamp}"
        code = frame.target.spell(render(self.body)).replace("; ", "\n")
        return f"{frame.lds_bytes} bytes of LDS, {modes}\n{code}"


@dataclass(frozen=True)
class AssemblyPrograms:
    """They are compared with the interpreter's run of the code as it was lifted."""

    target: Target
    portable: bool = False

    suffix = "s"
    memory_bytes = MEMORY_BYTES
    describe_offset = staticmethod(describe_offset)

    def __str__(self) -> str:
        return f"assembly for {self.target}"

    def draw(self, seeds: range) -> list[AssemblyProgram]:
        programs = []
        for seed in seeds:
            rng = random.Random(seed)
            frame = Frame.draw(rng, self.target, self.portable)
            programs.append(AssemblyProgram(seed, frame, Writer(rng, frame, self.portable).body(), self.portable))
        texts = [text for program in programs for text in statements(program.body)]
        accepted = dict(zip(texts, self.target.accepts([text.replace("; ", "\n") for text in texts]), strict=True))
        assert sum(accepted.values()) > 0.8 * len(accepted), "the assembler refuses too many statements"
        return [replace(program, body=keeping(program.body, accepted.__getitem__)) for program in programs]

    def build(self, programs: list[AssemblyProgram]) -> bytes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            source = "".join(program.source(f"kernel{index}") for index, program in enumerate(programs))
            call(*self.target.assembler(), "-filetype=obj", "-o", folder / "code.o", text=source)
            call("ld.lld-22", "-shared", folder / "code.o", "-o", folder / "code")
            return (folder / "code").read_bytes()

    def expect(self, programs: list[AssemblyProgram], code: bytes, memory: bytes) -> list[bytes]:
        return run(self.target, code, [program.launch for program in programs], memory, PLAINEST)
