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
TABLE_BYTES = 1 << 16  # Memory starts with these, and some more, which nothing changes.
TABLE_PLANES = TABLE_BYTES // 4 // PLANE + 4
SIZES = [(1, "u8", "ubyte"), (2, "i16", "sshort"), (4, "b32", "dword"), (8, "b64", "dwordx2"), (16, "b128", "dwordx4")]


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

    def address(self):
        """Into v16: arithmetic on the lane's number and on scalars, which compiled code tries to see through."""
        rng, text = self.rng, ""
        for register in ("v17", "v16"):
            text += f"v_lshrrev_b32 {register}, {rng.randrange(7)}, v0\n"
            for _ in range(rng.randrange(4)):
                mask = rng.choice([1, 7, 12, 31, 0x60, 0xFF0, 0xFFFF, -4, -64, rng.randrange(999)])
                forms = [
                    f"v_{rng.choice(['and', 'or', 'xor'])}_b32 $r, {mask}, $r",
                    f"v_{rng.choice(['lshlrev_b32', 'lshrrev_b32', 'ashrrev_i32'])} $r, {rng.randrange(6)}, $r",
                    f"s_and_b32 s8, {self.scalar()}, {mask}\nv_add3_u32 $r, $r, s8, {rng.randrange(-3, 9)}",
                    f"v_mul_lo_u32 $r, $r, {rng.randrange(-4, 40)}",
                ]
                text += rng.choice(forms).replace("$r", register) + "\n"
        return text + rng.choice(["", "v_add3_u32 v16, v16, v17, 0\n", "v_or_b32 v16, v16, v17\n"])

    def access(self):
        """Loads may collide. Stores do not, since the manuals leave open which lane wins."""
        rng = self.rng
        size, lds, name = rng.choice(SIZES)
        first = rng.choice(VECTORS[:-3:2])
        data = f"v[{first}:{first + size // 4 - 1}]" if size > 4 else f"v{first}"
        if rng.random() < 0.3:
            text = f"v_lshrrev_b32 v16, 2, v0\nv_xor_b32 v16, {rng.choice([0, 0, 1, 12, 31])}, v16\n"
            text += f"s_and_b32 s8, {self.scalar()}, 0x1f0\nv_mad_u32_u24 v16, v16, {size * rng.randint(1, 3)}, s8\n"
            return f"{text}ds_write_b{8 * size} v16, {data} offset:{16 * rng.randrange(4)}\ns_waitcnt 0"
        text, offset = self.address() + f"v_lshlrev_b32 v16, {size.bit_length() - 1}, v16\n", 16 * rng.randrange(4)
        if rng.random() < 0.5:
            return f"{text}v_and_b32 v16, 2047, v16\nds_read_{lds} {data}, v16 offset:{offset}\ns_waitcnt 0"
        text += f"v_and_b32 v16, {TABLE_BYTES - 1}, v16\n"
        return f"{text}global_load_{name} {data}, v16, s[0:1] offset:{offset}\ns_waitcnt 0"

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
        makers = [self.instruction, self.glue, self.access, lambda: self.region(depth)]
        steps = self.rng.choices(makers, [4, 4, 2, 2.5 * (depth < 3)], k=12 if depth == 0 else self.rng.randint(1, 5))
        return "\n".join(step() for step in steps)

    def body(self, plane):
        text = "".join(load(n, plane + n) for n in VECTORS) + "".join(
            f"ds_write_b32 v0, v{VECTORS[n % 11]} offset:{n}\n" for n in range(0, 2304, 4 * self.target.wave)
        )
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
            bodies = [Program(target, pool, seed).body(TABLE_PLANES + n * PLANES) for n, seed in enumerate(seeds)]
            accepted = target.accepts(bodies)  # A few instructions limit how their registers may overlap.
            bodies = [body if ok else "" for body, ok in zip(bodies, accepted, strict=True)]
            self.assertGreater(sum(accepted), count // 2)
            table = list(memoryview(random.Random(0).randbytes(4 * PLANE * TABLE_PLANES)).cast("I"))
            generators = [[random.Random(f"{seed} {n}") for seed in seeds] for n in range(2)]
            rounds = [
                table + [named("u32").sample(g) for g in row for _ in range(PLANES * PLANE)] for row in generators
            ]
            plain = target.run(bodies, rounds, "interpret", GFXRUN_PASSES="none")
            self.assertNotEqual(list(plain[0]), rounds[0])
            for expected, got in zip(plain, target.run(bodies, rounds), strict=True):
                wrong = next((n for n, (x, y) in enumerate(zip(expected, got, strict=True)) if x != y), None)
                with self.subTest(str(target)):
                    if wrong is not None:
                        index, register = divmod(wrong // PLANE - TABLE_PLANES, PLANES)
                        where = f"seed {seeds[index]}, v{register}, lane {wrong % PLANE}"
                        self.fail(f"{where}: {got[wrong]:#x}, not {expected[wrong]:#x}\n{target.spell(bodies[index])}")
