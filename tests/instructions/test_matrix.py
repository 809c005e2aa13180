"""MFMA and WMMA against a plain product. The layouts are written from register to element, as the manuals draw them."""

import random
import re
import unittest
from functools import cache
from itertools import product

from cases import expand
from formats import named
from machine import ENGINE, PLANE, TARGETS, Target, load, store
from oracle import dot

A, B, C, INDEX, REGISTERS = 8, 16, 24, 56, 57
SHAPES = "{4x4,16x16,32x32}x{1,2,4,8,16,32,64,128}"
NAMES = [
    *expand(f"v_mfma_f32_{SHAPES}{{f32,f16,bf16,bf16_1k}}"),
    *expand(f"v_{{mfma,smfmac}}_f32_{SHAPES}_{{xf32,fp8_bf8,bf8_fp8}}"),
    *expand(f"v_smfmac_f32_{SHAPES}_{{f16,bf16}}"),
    *expand("v_mfma_f32_{16x16x32,32x32x16}_{f16,bf16}"),
    *expand(f"v_{{mfma,smfmac}}_i32_{SHAPES}{{,_}}i8"),
    *expand(f"v_mfma_f64_{SHAPES}f64"),
    *expand("v_{wmma,swmmac}_{f32,f16,bf16,i32}_16x16x{16,32,64}_{f16,bf16,iu8,iu4,fp8_bf8}"),
]
# How many of the names each target has.
COUNTS = {
    "gfx908": 20,
    "gfx90a": 27,
    "gfx942": 44,
    "gfx950": 66,
    "gfx1100": 6,
    "gfx1151": 6,
    "gfx1201": 16,
    "gfx1200": 15,
}
# `twice` repeats the instruction, which compiled code turns into one deeper product. `looped` does so in a
# loop, through which an NVIDIA card keeps the sums in its own order, and in which the host's code has its own products.
MODIFIERS = {
    **{name: ["looped"] for name in expand("v_mfma_f32_{16x16x4,32x32x2}f32")},
    **{name: ["looped"] for name in expand("v_mfma_{f32_32x32x8bf16_1k,i32_32x32x16_i8,f32_16x16x16f16}")},
    "v_mfma_f32_32x32x4f16": ["twice"],
    "v_mfma_f32_32x32x8f16": ["twice", "looped"],
    "v_mfma_i32_16x16x16i8": ["looped"],
    "v_mfma_f32_16x16x4f16": ["cbsz:1 abid:1", "cbsz:2 abid:2", *expand("blgp:{1,2,3,6}")],
    "v_mfma_f64_16x16x4f64": ["neg:[1,0,1]", "twice", "looped"],
    "v_smfmac_f32_16x16x32_f16": ["abid:2"],
    "v_swmmac_f32_16x16x32_f16": ["index_key:1"],
    "v_wmma_f32_16x16x16_f16": ["neg_lo:[1,0,1] neg_hi:[1,0,1]", "twice", "looped"],
    "v_wmma_f16_16x16x16_f16": ["op_sel:[0,0,1]"],
    "v_wmma_i32_16x16x16_iu8": ["neg_lo:[1,1,0]", "neg_lo:[0,1,0] clamp", "twice", "looped"],
    "v_wmma_i32_16x16x16_iu4": ["neg_lo:[1,0,0]"],
}


class Product:
    def __init__(self, target, name, modifiers):
        self.target, self.name, self.modifiers = target, name, modifiers
        self.repeats = {"twice": 2, "looped": 6}.get(modifiers, 1)
        total, size, depth, first, second = re.search(
            r"_([a-z]+\d+)_(\d+)x\d+x(\d+)_?([a-z]+\d+)_?([a-z]+8)?", name
        ).groups()
        self.size, self.depth, self.sparse, self.total = int(size), int(depth), name[2] == "s", named(total)
        self.factors = [self.factor_format(first, 0), self.factor_format(second or first, 1)]
        self.width, wave = self.factors[0].width, target.wave
        # Shallow MFMAs fill the lanes that one block would leave with more blocks.
        most = {64: 1, 32: 2 if "xf32" in name else 1, 16: 2 if name.endswith("bf16") else 4, 8: 4}.get(self.width)
        self.blocks = max(64 * most // (self.size * self.depth), 1) if name.startswith("v_mfma") else 1
        self.per_lane = self.depth if target.major == 11 else self.size * self.depth * self.blocks // wave
        self.per_lane = max(self.per_lane, 32 // self.width)
        self.sums = self.size**2 * self.blocks // wave
        self.sum_stride = 32 if target.major == 11 else self.total.width
        self.words = [-(-self.per_lane * self.width // 32 // share) for share in (1 + self.sparse, 1)]

    def is_supported(self):
        return (self.name, self.target.wave) != ("v_swmmac_i32_16x16x32_iu4", 64)

    def modifier(self, name, index=0):
        found = re.search(rf"\b{name}:\[?([\d,]+)", self.modifiers)
        return int(found[1].split(",")[index]) if found else 0

    def factor_format(self, name, source):
        if name.startswith("iu"):
            return named("ui"[self.modifier("neg_lo", source)] + name[2:])
        return named(name.removeprefix("x") + "uz" * (name in ("fp8", "bf8") and self.target.chip == "gfx942"))

    def assembly(self):
        def registers(first, count, bank="v"):
            return f"{bank}[{first}:{first + count - 1}]"

        bank, count = "a" if self.target.chip == "gfx908" else "v", self.sums * self.sum_stride // 32
        sums = registers(C, count, bank)
        operands = [sums, *map(registers, (A, B), self.words), f"v{INDEX}" if self.sparse else sums]
        text = f"{self.name} {', '.join(operands)} {self.modifiers * (self.repeats == 1)}"
        text = "\n".join([text] * min(self.repeats, 2))
        if self.modifiers == "looped":
            skip = "s_cmp_eq_u32 s0, 1\ns_cbranch_scc1 2f"  # Never taken, but its end needs phis too.
            text = f"s_mov_b32 s8, 2\n{skip}\n1:\n{text}\ns_add_u32 s8, s8, -1\ns_cbranch_scc1 1b\n2:"
        for n in range(C, C + count) if bank == "a" else []:
            text = f"v_accvgpr_write_b32 a{n}, v{n}\n{text}\nv_accvgpr_read_b32 v{n}, a{n}"
        return text

    def sum_at(self, lane, n):
        """The block, row and column of a lane's nth sum."""
        size, group = self.size, lane // self.size
        if self.target.major == 11:
            return 0, self.target.wave // 16 * n + group, lane % 16
        if self.target.major == 12:
            return 0, 8 * (group % 2) + 4 * (group // 2) + n, lane % 16
        if self.width == 64:
            return (group % 4, lane // 16, lane % 4) if size == 4 else (0, 4 * n + group, lane % 16)
        rows = {4: (group, n), 16: (n // 4, 4 * group + n % 4), 32: (n // 16, 8 * (n // 4) % 32 + 4 * group + n % 4)}
        return *rows[size], lane % size

    def factors_in_use(self, source, lanes):
        """Which lane's elements each lane works with."""
        lane_count, blocks = range(len(lanes)), 1 << self.modifier("cbsz")
        if source == 0 and blocks > 1:
            chosen = [(n // self.size // blocks * blocks + self.modifier("abid")) * self.size for n in lane_count]
            return [lanes[start + n % self.size] for n, start in enumerate(chosen)]
        patterns = {1: lanes[:32] * 2, 2: lanes[32:] * 2, 3: lanes[16:] + lanes[:16], 6: lanes[32:48] * 4}
        return patterns.get(self.modifier("blgp") * source, lanes)

    def build(self, rng):
        """Each lane's registers as one number, before and after. Small integers keep every sum exact."""
        wave, registers, matrices = self.target.wave, [0] * self.target.wave, [{}, {}]
        for source, format_ in enumerate(self.factors):
            codes = range(1 << self.width) if "_i32" in self.name else [format_.encode(n) for n in range(-3, 4)]
            numbers, lanes = {code: format_.decode(code) for code in codes}, []
            for lane in range(wave):
                seeded = random.Random(f"{self.name} {source} {lane % 16 if self.target.major == 11 else lane}")
                chosen = seeded.choices(codes, k=self.per_lane // (2 if self.sparse and not source else 1))
                registers[lane] |= sum(c << n * self.width for n, c in enumerate(chosen)) << 32 * (A, B)[source]
                lanes.append([numbers[code] for code in chosen])
                if self.sparse and not source:
                    places = [p for _ in range(len(chosen) // 2) for p in sorted(rng.sample(range(4), 2))]
                    shift = 32 * INDEX + 2 * len(places) * (self.modifier("abid") + self.modifier("index_key"))
                    registers[lane] |= sum(place << 2 * n for n, place in enumerate(places)) << shift
                    dense = {n // 2 * 4 + place: lanes[-1][n] for n, place in enumerate(places)}
                    lanes[-1] = [dense.get(k, 0) for k in range(self.per_lane)]
            if self.target.chip == "gfx950" and self.words[source] == 8:
                lanes = in_runs_of_depth(lanes, self.size)
            negated = self.modifier("neg", source) or (self.width == 16 and self.modifier("neg_lo", source))
            for lane, elements in enumerate(self.factors_in_use(source, lanes)):
                row = matrices[source].setdefault((lane // self.size % self.blocks, lane % self.size), [])
                row += [-x if negated else x for x in elements][: self.depth - len(row)]
        after = registers.copy()
        for lane, n in product(range(wave), range(self.sums)):
            block, row, column = self.sum_at(lane, n)
            addend = rng.choice([-9, -4, -1, 2, 3, 8]) + (2**31 - 10) * ("clamp" in self.modifiers)
            total = abs(addend) if self.modifier("neg_hi", 2) else addend
            total *= -1 if self.modifier("neg_lo", 2) or self.modifier("neg", 2) else 1
            total += self.repeats * dot(matrices[0][block, row], matrices[1][block, column])
            shift = 32 * C + n * self.sum_stride + 16 * self.modifier("op_sel", 2)
            registers[lane] |= encoded(self.total, addend) << shift
            after[lane] |= encoded(self.total, min(total, 2**31 - 1)) << shift
        return registers, after


def in_runs_of_depth(lanes, size):
    """Eight registers of gfx950 hold the first half of a row in the lanes' first four, and the rest in their last."""
    half = len(lanes[0]) // 2
    rows = [
        [x for start in (0, half) for lane in lanes[row::size] for x in lane[start : start + half]]
        for row in range(size)
    ]
    return [rows[lane % size][lane // size * 2 * half :][: 2 * half] for lane in range(len(lanes))]


class ScaledProduct(Product):
    """gfx950's products of any two small floats. A byte of v56 and one of v57 scale each run of 32 elements."""

    FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")

    def __init__(self, size, formats, scale_bytes):
        self.target, self.size, self.depth, self.scale_bytes = Target("gfx950", 64), size, 2048 // size, scale_bytes
        self.name = f"v_mfma{'_scale' * bool(scale_bytes)}_f32_{size}x{size}x{self.depth}_f8f6f4"
        self.factors = [named(name) for name in formats]
        self.words, self.width = [format_.width for format_ in self.factors], 8
        self.sums, self.sum_stride = size**2 // 64, 32
        self.modifiers = "cbsz:{} blgp:{}".format(*map(self.FORMATS.index, formats))

    def assembly(self):
        sums = f"v[{C}:{C + self.sums - 1}]"
        text = f"{self.name} {sums}, v[{A}:{A + self.words[0] - 1}], v[{B}:{B + self.words[1] - 1}], {sums}"
        if self.scale_bytes:
            a, b = self.scale_bytes
            text = f"v_not_b32 v57, v{INDEX}\n{text}, v{INDEX}, v57 op_sel:[{a % 2},{b % 2},0]"
            text += f" op_sel_hi:[{a // 2},{b // 2},0]"
        return f"{text} {self.modifiers}"

    def build(self, rng):
        scales = [bytes(rng.choices(range(126, 130), k=4)) for _ in range(64)]
        registers = [int.from_bytes(scale, "little") << 32 * INDEX for scale in scales]
        rows = [[[] for _ in range(self.size)] for _ in self.factors]
        for source, format_ in enumerate(self.factors):
            lanes = [rng.choices([-3, -1.5, -0.5, 0, 0.5, 1, 2, 6], k=32) for _ in range(64)]
            for lane, numbers in enumerate(lanes):
                codes = sum(encoded(format_, x) << n * format_.width for n, x in enumerate(numbers))
                registers[lane] |= codes << 32 * (A, B)[source]
            for lane, numbers in enumerate(in_runs_of_depth(lanes, self.size) if format_.width == 8 else lanes):
                scale = scales[lane][self.scale_bytes[source]] ^ 255 * source if self.scale_bytes else 127
                rows[source][lane % self.size] += [x * 2.0 ** (scale - 127) for x in numbers]
        after = registers.copy()
        for lane, n in product(range(64), range(self.sums)):
            _, row, column = self.sum_at(lane, n)
            registers[lane] |= encoded(named("f32"), n) << 32 * (C + n)
            after[lane] |= encoded(named("f32"), n + dot(rows[0][row], rows[1][column])) << 32 * (C + n)
        return registers, after


@cache
def encoded(format_, number):
    return format_.encode(number + 0)


def planes(lanes):
    return [lanes[lane % len(lanes)] >> 32 * n & 0xFFFFFFFF for n in range(REGISTERS) for lane in range(PLANE)]


class Matrices(unittest.TestCase):
    def check(self, target, products):
        bodies, before, after = [], [], []
        for index, item in enumerate(products):
            sums = range(C, C + item.sums * item.sum_stride // 32)
            read = [*range(A, A + item.words[0]), *range(B, B + item.words[1]), *sums, INDEX]
            bodies.append(
                "".join(load(n, index * REGISTERS + n) for n in read)
                + f"{item.assembly()}\n"
                + "".join(store(n, index * REGISTERS + n) for n in sums)
            )
            registers, expected = item.build(random.Random(index))
            before += planes(registers)
            after.append(planes(expected))
        (output,), wrong = target.run(bodies, [before]), []
        for index, (item, expected) in enumerate(zip(products, after, strict=True)):
            got = output[index * len(expected) :][: len(expected)]
            if any(x != y for n, (x, y) in enumerate(zip(got, expected, strict=True)) if n % PLANE < target.wave):
                wrong.append(f"{item.name} {item.modifiers}")
        self.assertEqual(wrong, [])

    def test_scaled_small_floats(self):
        products = [
            ScaledProduct(16, ("fp8", "fp4"), (1, 2)),
            ScaledProduct(16, ("fp6", "bf8"), None),
            ScaledProduct(32, ("bf6", "fp8"), (3, 0)),
        ]
        self.check(products[0].target, products)

    def test_every_shape(self):
        done = set()
        for target in (target for target in TARGETS if target.chip in COUNTS):
            forms = [(name, modifiers) for name in NAMES for modifiers in ["", *MODIFIERS.get(name, [])]]
            products = [Product(target, *form) for form in forms]
            accepted = target.accepts([item.assembly() for item in products])
            products = [item for item, ok in zip(products, accepted, strict=True) if ok and item.is_supported()]
            self.assertEqual(len({item.name for item in products}), COUNTS[target.chip])
            # Compiling is slow, and the chips of a generation share most instructions.
            forms = {(item.name, item.modifiers, target.major, target.wave, *item.factors): item for item in products}
            products = [item for form, item in forms.items() if ENGINE == "interpret" or form not in done]
            done.update(forms)
            if products:
                with self.subTest(str(target)):
                    self.check(target, products)
