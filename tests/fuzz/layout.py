"""Where a random assembly kernel keeps things, and the code that starts and ends it.

v2 to v11, s20 to s27, VCC and SCC hold the values that statements work on. v16 to v23, s8 and s9 are theirs to spoil.
"""

import random
from dataclasses import dataclass

from machine import Target
from running import Launch

VECTORS = range(2, 12)
SCALARS = range(20, 28)
DIGEST = "v12"  # Statements mix results into it, which later ones might otherwise overwrite unseen.
ID, X, Y = "v30", "v31", "v32"  # Of the work-item in its group.
INDEX = "v33"  # Moves on by steps, as a loop's index does.
POINTER = "v[34:35]"  # Likewise, within the table.
SUMS = 40  # The first of eight registers that matrix products add to.
TABLE, WORK, OUTPUT = "s[10:11]", "s[12:13]", "s[14:15]"
COMMON = "s30"  # A value that is the same in all the waves of a group.
LIVE = 36  # The scalar register with the mask of the lanes that hold a work-item.

# Memory holds counters that all groups share, then each group's work area and output, then a table that none changes.
MOST_GROUPS, MOST_ITEMS = 3, 256
COUNTER_BYTES, WORK_BYTES, TABLE_BYTES, SCRATCH_BYTES = 1024, 16384, 1 << 16, 64
RESULTS = [*(f"v{number}" for number in VECTORS), DIGEST, "v13"]
GROUP_BYTES = WORK_BYTES + 4 * MOST_ITEMS * len(RESULTS)
TABLE_START = COUNTER_BYTES + MOST_GROUPS * GROUP_BYTES
MEMORY_BYTES = TABLE_START + TABLE_BYTES + 1024

LDS_GRANULE = 512


def describe_offset(offset: int) -> str:
    if not COUNTER_BYTES <= offset < TABLE_START:
        return f"byte {offset} of memory"
    group, offset = divmod(offset - COUNTER_BYTES, GROUP_BYTES)
    if offset < WORK_BYTES:
        return f"group {group}, byte {offset} of the work area"
    register, item = divmod((offset - WORK_BYTES) // 4, MOST_ITEMS)
    return f"group {group}, work-item {item}, {RESULTS[register]}"


def mix(register: str) -> str:
    return f"v_alignbit_b32 {DIGEST}, {DIGEST}, {DIGEST}, 7; v_xor_b32 {DIGEST}, {DIGEST}, {register}"


@dataclass(frozen=True)
class Frame:
    """All of a kernel but its statements. Texts here part their instructions with `; `."""

    target: Target
    launch: Launch
    lds_bytes: int
    denormals: tuple[int, int]  # The modes for f32, and for f16 and f64.
    ieee: int
    dx10_clamp: int
    inputs: tuple[int, ...]  # Where in the table each register's first value lies.
    last_exec: str

    @classmethod
    def draw(cls, rng: random.Random, target: Target, portable: bool) -> "Frame":
        wave = target.wave
        one_wave = [(wave, 1), (wave, 1), (wave // 4, 4), (wave - 9, 1)]
        several = [(2 * wave, 1), (256, 1), (16, 16), (24, 5), (wave + 7, 1)]
        usual = portable or rng.random() < 0.4
        return cls(
            target,
            Launch(rng.randint(1, MOST_GROUPS), *rng.choice(one_wave + several)),
            lds_bytes=16384 if portable else rng.choice([0, 200, 1024, 1024, 2560, 4096]),
            denormals=(3, 3) if usual else (rng.choice([0, 0, 0, 1, 2, 3]), rng.choice([3, 3, 0, 1, 2])),
            ieee=int(usual or rng.random() < 0.6),
            dx10_clamp=int(usual or rng.random() < 0.6),
            inputs=tuple(8 * rng.randrange(200) for _ in range(len(VECTORS) // 2 + 1)),
            last_exec=rng.choice(["", "", "s_and_$B $exec, $exec, $vcc"]),
        )

    @property
    def is_one_wave(self) -> bool:
        return self.launch.items <= self.target.wave

    @property
    def barrier(self) -> str:
        return "s_waitcnt 0; " + ("s_barrier_signal -1; s_barrier_wait -1" if self.target.major >= 12 else "s_barrier")

    @property
    def whole_lds_bytes(self) -> int:
        return -(-self.lds_bytes // LDS_GRANULE) * LDS_GRANULE

    def mask(self, first: int) -> str:
        return f"s{first}" if self.target.wave == 32 else f"s[{first}:{first + 1}]"

    def each_lds_word(self, size: int, work: str) -> str:
        """The group's work-items share out the words, with the address in v16."""
        return (
            f"s_mov_b32 s8, 0; 1:; v_lshl_add_u32 v16, {ID}, 2, s8; s_movk_i32 s9, {size}; "
            f"v_cmp_gt_u32 $vcc, s9, v16; s_and_saveexec_$B {self.mask(38)}, $vcc; {work}; "
            f"s_mov_$B $exec, {self.mask(38)}; s_add_u32 s8, s8, {4 * self.launch.items}; s_cmp_lt_u32 s8, s9; "
            "s_cbranch_scc1 1b"
        )

    def start(self, uses_lds: bool, uses_scratch: bool, portable: bool) -> str:
        packed = self.target.major >= 11 or self.target.chip in ("gfx90a", "gfx942", "gfx950")
        unset = (*range(2, 14), *range(16, 28), *range(30, 36), *range(SUMS, SUMS + 8))
        steps = [
            f"s_mov_b32 s3, {'ttmp9' if self.target.major >= 12 else 's2'}; s_load_dwordx2 s[0:1], s[0:1], 0",
            # Lanes with no work-item can be read from other lanes, so they too get values.
            f"s_or_saveexec_$B {self.mask(LIVE)}, -1; " + "; ".join(f"v_mov_b32 v{number}, 0" for number in unset),
            f"s_mov_$B $exec, {self.mask(LIVE)}; s_waitcnt 0",
            f"v_and_b32 {X}, 1023, v0; " + (f"v_bfe_u32 {Y}, v0, 10, 10" if packed else f"v_mov_b32 {Y}, v1"),
            f"s_movk_i32 s8, {self.launch.width}; v_mad_u32_u24 {ID}, {Y}, s8, {X}; v_mov_b32 {INDEX}, {ID}",
            f"s_add_u32 s10, s0, {TABLE_START}; s_addc_u32 s11, s1, 0",
            f"s_mul_i32 s8, s3, {GROUP_BYTES}; s_add_u32 s8, s8, {COUNTER_BYTES}",
            "s_add_u32 s12, s0, s8; s_addc_u32 s13, s1, 0",
            f"s_add_u32 s14, s12, {WORK_BYTES}; s_addc_u32 s15, s13, 0",
            f"v_lshlrev_b32 v16, 2, {ID}; v_add_co_u32 v34, $vcc, s10, v16; v_mov_b32 v35, s11",
            self.add_carry("v35", "0", "v35"),
            f"s_lshl_b32 s8, s3, 11; v_add3_u32 v16, v16, s8, 0; s_add_u32 s8, s8, {self.inputs[-1]}",
            # Two planes of words hold the halves of a 64-bit value.
            *(
                f"global_load_dword v{number}, v16, {TABLE} offset:{self.inputs[index // 2] + index % 2 * 4}"
                for index, number in enumerate(VECTORS)
            ),
            f"s_load_dwordx8 s[20:27], {TABLE}, s8; s_waitcnt 0; s_mov_b32 {COMMON}, s27",
        ]
        if uses_lds:
            fill = "v_mul_lo_u32 v17, v16, v2; ds_write_b32 v16, v17"
            steps += [self.each_lds_word(self.whole_lds_bytes, fill), self.barrier]
        if uses_scratch and portable:
            steps += [
                "s_mov_b32 s8, 0; 1:; v_mul_lo_u32 v17, v3, s8; scratch_store_dword off, v17, s8",
                f"s_add_u32 s8, s8, 4; s_cmp_lt_u32 s8, {SCRATCH_BYTES}; s_cbranch_scc1 1b",
            ]
        elif uses_scratch:  # At constant places, so that promoteScratch may apply.
            steps += [
                f"s_mov_b32 s8, {byte}; v_mul_lo_u32 v17, v3, s8; scratch_store_dword off, v17, s8"
                for byte in range(0, SCRATCH_BYTES, 4)
            ]
        return "\n".join([*steps, "s_mov_b32 s9, 0; s_cmp_lt_u32 s20, s21; v_cmp_lt_u32 $vcc, v2, v3"])

    def end(self, uses_lds: bool, portable: bool) -> str:
        steps = [f"v_writelane_b32 v13, s{number}, {number - 20}" for number in SCALARS]
        steps.append(f"s_mov_$B {self.mask(28)}, $vcc")
        if uses_lds:
            # What lies past the end must still read as zero.
            size = self.whole_lds_bytes + (0 if portable else 4096)
            steps += [self.barrier, self.each_lds_word(size, f"ds_read_b32 v17, v16; s_waitcnt 0; {mix('v17')}")]
        # Under a partial EXEC the passes may take more liberties with the other lanes.
        steps += [f"s_mov_$B $vcc, {self.mask(28)}", self.last_exec, f"v_lshlrev_b32 v16, 2, {ID}"]
        for index, register in enumerate(RESULTS):
            steps.append(f"v_or_b32 v17, {4 * MOST_ITEMS * index}, v16; global_store_dword v17, {register}, {OUTPUT}")
        return "\n".join([*filter(None, steps), "s_endpgm"])

    def add_carry(self, result: str, a: str, b: str) -> str:
        return f"v_{'addc_co' if self.target.major == 9 else 'add_co_ci'}_u32 {result}, $vcc, {a}, {b}, $vcc"

    def descriptor(self, name: str) -> str:
        settings = {
            **{"next_free_vgpr": 128, "next_free_sgpr": 96, "user_sgpr_kernarg_segment_ptr": 1, "kernarg_size": 8},
            **{"group_segment_fixed_size": self.lds_bytes, "private_segment_fixed_size": SCRATCH_BYTES},
            **{"float_denorm_mode_32": self.denormals[0], "float_denorm_mode_16_64": self.denormals[1]},
            "system_vgpr_workitem_id": 1,
        }
        if self.target.major < 12:
            settings |= {"ieee_mode": self.ieee, "dx10_clamp": self.dx10_clamp}
        if self.target.major >= 10:
            settings["wavefront_size32"] = int(self.target.wave == 32)
        if self.target.chip in ("gfx90a", "gfx942", "gfx950"):
            settings["accum_offset"] = 64
        rows = "".join(f".amdhsa_{key} {value}\n" for key, value in settings.items())
        return f".rodata\n.p2align 6\n.amdhsa_kernel {name}\n{rows}.end_amdhsa_kernel\n"
