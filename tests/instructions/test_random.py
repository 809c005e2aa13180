"""Seeded random programs must give the same registers with and without the IR's passes, and on every engine."""

import os
import random
import re
import unittest

from cases import read_cases, runnable
from formats import Integer, named
from machine import ENGINE, PLANE, TARGETS, load, store

VECTORS = range(2, 14)
SCALARS = range(20, 28)
PLANES = 20


def is_deterministic(case):
    """NaNs' payloads may differ between engines, and so may what the manuals only bound."""
    result = getattr(case.format("d"), "element", case.format("d"))
    simple = ";" not in case.text and "::" not in case.text and not re.search("cmpx|_pk_mov", case.text)
    exact = not case.ulps and (isinstance(result, Integer) or (case.kind, case.types[0]) == ("vector", "f32"))
    return simple and exact and case.kind in ("vector", "scalar")


class Program:
    def __init__(self, target, cases, seed):
        self.target, self.cases, self.rng, self.labels = target, cases, random.Random(seed), 0

    def vector(self):
        return f"v{self.rng.choice(VECTORS)}"

    def scalar(self):
        return f"s{self.rng.choice(SCALARS)}"

    def mask(self, first):
        return f"s{first}" if self.target.wave == 32 else f"s[{first}:{first + 1}]"

    def instruction(self):
        case = self.rng.choice(self.cases)
        step = 2 if any(case.format(name).width == 64 for name in "abcd") else 1
        vectors = {name: self.rng.choice(VECTORS[::step]) for name in "abcd"}
        text = case.assembly(vectors, {name: self.rng.randrange(0, len(SCALARS), step) for name in "abcd"})
        if case.types[0] == "f32":
            d = f"v{vectors['d']}"
            text += f"\nv_cmp_o_f32 $vcc, {d}, {d}\nv_cndmask_b32 {d}, 1, {d}, $vcc"
        return text

    def glue(self):
        """Moves between the register files, and through LDS."""
        v, w, s, mask = self.vector(), self.vector(), self.scalar(), self.mask(self.rng.choice(SCALARS[::2]))
        logic = self.rng.choice(["and", "or", "xor", "andn2"])
        return self.rng.choice(
            [
                f"v_xor_b32 {v}, {s}, {w}",
                f"v_mov_b32 {v}, {self.rng.choice([0, 1, -1, 255, 65536])}",
                f"s_mov_b32 {s}, {self.rng.choice([0, 1, -1, 32])}",
                f"v_mad_u32_u24 {v}, v0, {self.rng.randrange(4)}, {s}",
                f"v_readfirstlane_b32 {s}, {v}",
                f"v_readlane_b32 {s}, {v}, {self.rng.randrange(32)}",
                f"v_writelane_b32 {v}, {s}, {self.rng.randrange(32)}",
                f"v_cmp_lt_u32_e64 {mask}, {v}, {w}",
                f"v_cndmask_b32_e64 {v}, {v}, {w}, {mask}",
                f"s_{logic}_$B $vcc, {mask}, {self.rng.choice(['$vcc', '$exec'])}",
                f"ds_write_b32 v0, {v}\ns_waitcnt 0",
                f"v_and_b32 v1, {4 * self.target.wave - 4}, {w}\nds_read_b32 {v}, v1\ns_waitcnt 0",
            ]
        )

    def region(self, depth):
        self.labels += 2
        top, end = f"{self.labels}", f"{self.labels + 1}"
        saved, left, counter = self.mask(40 + 8 * depth), self.mask(42 + 8 * depth), f"s{44 + 8 * depth}"
        test = f"v_cmp_lt_i32 $vcc, {self.vector()}, {self.vector()}"
        body, other = self.sequence(depth + 1), self.sequence(depth + 2)
        skip = self.rng.choice([f"s_cbranch_execz {end}f", ""])
        count = f"s_add_u32 {counter}, {counter}, -1"
        forms = [
            f"{test}; s_and_saveexec_$B {saved}, $vcc; {skip}; {body}; {end}:; s_or_$B $exec, $exec, {saved}",
            f"{test}; s_and_saveexec_$B {saved}, $vcc; s_xor_$B {saved}, $exec, {saved}; {body}; "
            f"s_or_saveexec_$B {saved}, {saved}; s_xor_$B $exec, $exec, {saved}; {skip}; {other}; "
            f"{end}:; s_or_$B $exec, $exec, {saved}",
            f"s_mov_$B {left}, 0; v_and_b32 v{20 + depth}, 3, {self.vector()}; {top}:; {body}; "
            f"v_cmp_eq_u32 $vcc, 0, v{20 + depth}; v_add3_u32 v{20 + depth}, v{20 + depth}, -1, 0; "
            f"s_or_$B {left}, $vcc, {left}; s_andn2_$B $exec, $exec, {left}; s_cbranch_execnz {top}b; "
            f"s_or_$B $exec, $exec, {left}",
            f"s_and_b32 {counter}, {self.scalar()}, 3; {top}:; {body}; {count}; s_cbranch_scc1 {top}b",
            f"s_cbranch_{self.rng.choice(['scc0', 'scc1', 'vccz', 'vccnz'])} {end}f; {body}; {end}:",
            f"s_or_saveexec_$B {saved}, {self.rng.choice(['-1', '$vcc'])}; {body}; s_mov_$B $exec, {saved}",
            f"s_mov_$B {saved}, $exec; s_mov_$B $exec, {self.mask(20)}; {body}; s_mov_$B $exec, {saved}",
        ]
        return self.rng.choice(forms).replace("; ", "\n")

    def sequence(self, depth):
        makers = [self.instruction, self.glue, lambda: self.region(depth)]
        steps = self.rng.choices(makers, [4, 4, 2 * (depth < 3)], k=12 if depth == 0 else self.rng.randint(1, 5))
        return "\n".join(step() for step in steps)

    def body(self, plane):
        text = "".join(load(n, plane + n) for n in VECTORS) + "ds_write_b32 v0, v2\n"
        text += "".join(f"v_readlane_b32 s{n}, v{n - 18}, 9\n" for n in SCALARS)
        text += f"s_cmp_lt_u32 s20, s21\nv_cmp_lt_u32 $vcc, v2, v3\n{self.sequence(0)}\n"
        text += "".join(f"v_writelane_b32 v13, s{n}, {n}\n" for n in SCALARS)
        # Under a partial EXEC the passes may take more liberties with the other lanes.
        text += self.rng.choice(["", "s_and_$B $exec, $exec, $vcc\n"])
        return text + "".join(store(n, plane + n) for n in VECTORS)


class RandomPrograms(unittest.TestCase):
    def test_passes_and_engines_agree(self):
        count, first = (
            int(os.environ.get("PROGRAMS", 40 if ENGINE == "interpret" else 12)),
            int(os.environ.get("SEED", 0)),
        )
        cases = [case for case in read_cases() if is_deterministic(case)]
        for target in TARGETS[:3] + TARGETS[-1:]:
            pool, seeds = runnable(cases, target), range(first, first + count)
            bodies = [Program(target, pool, seed).body(n * PLANES) for n, seed in enumerate(seeds)]
            accepted = target.accepts(bodies)  # A few instructions limit how their registers may overlap.
            bodies = [body if ok else "" for body, ok in zip(bodies, accepted, strict=True)]
            self.assertGreater(sum(accepted), count // 2)
            generators = [[random.Random(f"{seed} {n}") for seed in seeds] for n in range(2)]
            rounds = [[named("u32").sample(g) for g in row for _ in range(PLANES * PLANE)] for row in generators]
            plain = target.run(bodies, rounds, "interpret", GFXRUN_PASSES="none")
            self.assertNotEqual(list(plain[0]), rounds[0])
            for expected, got in zip(plain, target.run(bodies, rounds), strict=True):
                wrong = next((n for n, (x, y) in enumerate(zip(expected, got, strict=True)) if x != y), None)
                with self.subTest(str(target)):
                    if wrong is not None:
                        index, register = divmod(wrong // PLANE, PLANES)
                        where = f"seed {seeds[index]}, v{register}, lane {wrong % PLANE}"
                        self.fail(f"{where}: {got[wrong]:#x}, not {expected[wrong]:#x}\n{target.spell(bodies[index])}")
