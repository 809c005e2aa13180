"""The fuzzer shows that the engines agree. These cases say what they must agree on, where they once did not."""

import unittest

from machine import PLANE, TARGETS, load, store
from running import CAN_COMPILE, PLAINEST, Way

LDS_BYTES = 4096  # What Target.kernel() asks for.
WAYS = [PLAINEST, Way("interpret"), *[Way("jit"), Way("jit", "avx2")] * CAN_COMPILE]
PLANES = 3
WORD = 0xFFFFFFFF


def data(lane: int) -> int:
    return 0x81828300 + lane


def kept_in_lds(address: int, word: int) -> int:
    """By AMD's manuals, a write out of range is dropped and a read there gives zero."""
    return sum(word & 0xFF << 8 * byte for byte in range(4) if (address + byte) & WORD < LDS_BYTES)


class Edges(unittest.TestCase):
    def check(self, rows):
        """A row is code that makes v4 of v2 and v3, those two in each lane, and v4's value in each lane."""
        for target in TARGETS[:2]:
            bodies, memory, expected = [], [], []
            for index, (code, inputs, result) in enumerate(rows):
                first = PLANES * index
                bodies.append(f"{load(2, first)}{load(3, first + 1)}{code}; {store(4, first + 2)}".replace("; ", "\n"))
                memory += [inputs(lane)[n] & WORD if n < 2 else 1 for n in range(PLANES) for lane in range(PLANE)]
                expected.append([result(lane) for lane in range(target.wave)])
            for way in WAYS:
                (words,) = target.run(bodies, [memory], way.engine, **way.environment)
                for index, (code, *_) in enumerate(rows):
                    with self.subTest(f"{target}, {way}: {code}"):
                        self.assertEqual(list(words[(PLANES * index + 2) * PLANE :][: target.wave]), expected[index])

    def test_lds_past_the_groups_size_reads_as_zero(self):
        there_and_back = "ds_write_b32 v5, v2; ds_read_b32 v4, v5; s_waitcnt 0"
        rows = []
        for start in (LDS_BYTES - 62, LDS_BYTES, 40000, -62, 0xF00000):
            # The address is a row at a constant place, a row at a place that was loaded, or wholly unknown.
            for address in (
                f"s_mov_b32 s8, {start}; v_add3_u32 v5, v0, s8, 0",
                "v_readfirstlane_b32 s8, v3; v_add3_u32 v5, v0, s8, 0",
                "v_mov_b32 v5, v3",
            ):
                rows.append(
                    (
                        f"{address}; {there_and_back}",
                        lambda lane, start=start: (data(lane), start + 4 * lane),
                        lambda lane, start=start: kept_in_lds(start + 4 * lane, data(lane)),
                    )
                )
        rows.append((f"v_mov_b32 v5, {LDS_BYTES}; {there_and_back}", lambda _: (7, 0), lambda _: 0))
        self.check(rows)

    def test_arithmetic_gives_one_nan_and_moves_keep_theirs(self):
        def nans(lane):
            return 0xFFC00100 + lane, 0x7F800200 + lane

        self.check(
            [
                ("v_add_f32 v4, v2, v3", nans, lambda _: 0x7FC00000),
                ("v_mul_f32 v4, 1.0, v3", nans, lambda _: 0x7FC00000),
                ("v_fma_f32 v4, -v2, 2.0, 4.0", nans, lambda _: 0x7FC00000),
                ("v_mul_f32 v4, 1.0, v3; v_max_f32 v4, 2.0, v4", nans, lambda _: 0x40000000),
                ("v_div_scale_f32 v4, $vcc, v3, 1.0, v3; v_max_f32 v4, 2.0, v4", nans, lambda _: 0x40000000),
                ("v_cmp_eq_u32 $vcc, v0, v0; v_cndmask_b32 v4, v2, -v3, $vcc", nans, lambda n: 0xFF800200 + n),
            ]
        )

    def test_a_swizzle_reads_zero_from_inactive_lanes(self):
        """With AVX-512 this needs Emitter::forOtherLanes()."""

        def is_active(lane):
            return lane * lane % 7 < 3

        def swizzled(lane):
            source = lane & ~3 | (1, 1, 0, 2)[lane % 4]
            return data(source) * is_active(source) if is_active(lane) else 0

        code = (
            "v_lshrrev_b32 v5, 1, v3; v_or_b32 v5, v5, v0; ds_write_b32 v5, v2; ds_read_b32 v5, v0; s_waitcnt 0; "
            "v_mov_b32 v4, 0; v_cmp_ne_u32 $vcc, 0, v3; s_mov_$B $exec, $vcc; "
            "ds_swizzle_b32 v4, v5 offset:swizzle(QUAD_PERM,1,1,0,2); s_waitcnt 0; s_mov_$B $exec, -1"
        )
        self.check([(code, lambda lane: (data(lane), is_active(lane)), swizzled)])

    def test_a_scalar_half_may_become_a_mask(self):
        code = (
            "v_readfirstlane_b32 s8, v2; v_cvt_f16_f32 v5, s8; v_and_b32 v5, 0xffff, v5; v_readfirstlane_b32 s8, v5; "
            "s_mov_$B $vcc, 0; s_mov_b32 vcc_lo, s8; v_cndmask_b32 v4, 0, v3, $vcc"
        )
        one_and_a_half = 0x3FC00000, 0x3E00
        self.check([(code, lambda _: (one_and_a_half[0], 7), lambda lane: 7 * (one_and_a_half[1] >> lane & 1))])
