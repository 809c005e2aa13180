"""Random memory instructions that do not race.

Barriers cut a program into phases. In each, LDS and the group's work area are either only read, or given out in slots
of which each work-item touches its own, or changed by one kind of atomic whose order does not matter. A lone wave keeps
its own order, so there each statement is a phase.
"""

import random
from dataclasses import dataclass, replace

from layout import (
    COMMON,
    ID,
    INDEX,
    POINTER,
    SCALARS,
    SCRATCH_BYTES,
    TABLE,
    TABLE_BYTES,
    VECTORS,
    WORK,
    WORK_BYTES,
    Frame,
    X,
    Y,
    mix,
)

# The bytes, and the suffixes of an LDS load, another load, and another store.
SIZES = [
    (1, "u8", "ubyte", "byte"),
    (2, "i16", "sshort", "short"),
    *[(4, "b32", "dword", "dword")] * 3,
    (8, "b64", "dwordx2", "dwordx2"),
    (12, "b96", "dwordx3", "dwordx3"),
    (16, "b128", "dwordx4", "dwordx4"),
]
ORDERLESS_ATOMICS = [("add_u32", "add"), ("xor_b32", "xor"), ("min_i32", "smin"), ("max_u32", "umax")]


@dataclass(frozen=True)
class Phase:
    kind: str  # "read", "own" or "atomic".
    slot_bytes: int
    lds_slot: str  # These two leave the address of the work-item's slot in v16.
    work_slot: str
    atomic: tuple[str, str]


class Accesses:
    """A `portable` program stays within its LDS and scratch.

    tests/cuda/CMakeLists.txt names rounds of those that meet faults of ptxas, so they must keep their random draws.
    """

    def __init__(self, rng: random.Random, frame: Frame, portable: bool) -> None:
        self.rng, self.frame, self.portable = rng, frame, portable
        self.phase = self.new_phase()
        self.only_spills = not portable and rng.random() < 0.3

    def new_phase(self) -> Phase:
        rng, size = self.rng, self.frame.whole_lds_bytes
        slot_bytes = rng.choice([1, 2, 4, 4, 4, 8, 12, 16, 20, 48])
        shuffle = rng.choice(
            [
                f"v_mov_b32 v16, {ID}",
                f"v_mov_b32 v16, {ID}",
                f"v_xor_b32 v16, {rng.choice([1, 12, 31, 255])}, {ID}",
                f"v_add3_u32 v16, {ID}, {COMMON}, 0; v_and_b32 v16, 255, v16",  # A ring.
                f"v_mul_u32_u24 v16, {rng.choice([3, 37])}, {ID}; v_and_b32 v16, 255, v16",
            ]
        )
        inside = [f"s_mov_b32 s8, {rng.choice([0, 16, 64])}", f"s_and_b32 s8, {COMMON}, 0x1f0"]
        edges = [size - 16 * slot_bytes, size - 6, size, size + 1024, -8 * slot_bytes - 2, 0xF00000, 1 << 31]
        outside = [f"s_mov_b32 s8, {rng.choice(edges)}", f"s_bfe_i32 s8, {COMMON}, {rng.choice([9, 13, 19]) << 16}"]
        lds_slot, work_slot = (
            f"{shuffle}; {rng.choice(bases)}; v_mad_u32_u24 v16, v16, {slot_bytes}, s8"
            for bases in (inside if self.portable else inside + outside, inside)
        )
        kind = rng.choices(["read", "own", "atomic"], [4, 5, 1])[0]
        return Phase(kind, slot_bytes, lds_slot, work_slot, rng.choice(ORDERLESS_ATOMICS))

    def statement(self) -> str:
        if self.frame.is_one_wave:
            self.phase = self.new_phase()
        shared = {"read": self.load_shared, "own": self.use_own_slot, "atomic": self.combine}[self.phase.kind]
        makers = [shared, self.load_from_table, self.use_scratch, self.count, self.step]
        return self.rng.choices(makers, [8, 4, 5 if self.only_spills else 1, 0.5, 2])[0]()

    def data(self, size: int) -> str:
        first = self.rng.choice(VECTORS[:-3:2])
        return f"v[{first}:{first + size // 4 - 1}]" if size > 4 else f"v{first}"

    def loaded(self, instruction: str, size: int) -> str:
        """`instruction` has $d for its result."""
        data = self.data(size)
        last = "v" + data.rstrip("]").split(":")[-1].lstrip("v")
        return f"{instruction.replace('$d', data)}; s_waitcnt 0; {mix(last)}"

    def index(self, size: int) -> str:
        """Into v16: arithmetic on work-item ids and on scalars, which compiled code tries to see through."""
        rng, steps = self.rng, []
        for register in ("v17", "v16"):
            steps.append(f"v_mov_b32 {register}, {rng.choice([ID, ID, INDEX, INDEX, X, Y, 0, 'v5'])}")
            for _ in range(rng.randrange(4)):
                mask = rng.choice([1, 7, 12, 31, 0x60, 0xFF0, 0xFFFF, -4, -64, -1, rng.randrange(999)])
                forms = [
                    f"v_{rng.choice(['and', 'or', 'xor'])}_b32 $r, {mask}, $r",
                    f"v_{rng.choice(['lshlrev_b32', 'lshrrev_b32', 'ashrrev_i32'])} $r, {rng.randrange(6)}, $r",
                    f"s_and_b32 s8, s{rng.choice(SCALARS)}, {mask}; v_add3_u32 $r, $r, s8, {rng.randrange(-9, 9)}",
                    f"v_mul_lo_u32 $r, $r, {rng.randrange(-4, 40)}",
                    f"v_cmp_gt_u32 $vcc, {rng.choice([3, 16])}, {X}; v_cndmask_b32 $r, {ID}, $r, $vcc",
                ]
                steps.append(rng.choices(forms, [3, 3, 4, 2, 1])[0].replace("$r", register))
        steps += rng.choice([[], ["v_add3_u32 v16, v16, v17, 0"], ["v_or_b32 v16, v16, v17"]])
        return "; ".join([*steps, f"v_mul_lo_u32 v16, v16, {size if rng.random() < 0.9 else 1}"])

    def buffer(self, base: str, size: int) -> str:
        """Makes s[4:7] describe a buffer that often ends among the lanes."""
        flags = {9: 0x20000, 10: 0x31014000}.get(self.frame.target.major, 0x31004000)
        limit = self.rng.choice([size, 0, 130, 256, 600, 1001])
        return f"s_mov_b64 s[4:5], {base}; s_mov_b32 s6, {limit}; s_mov_b32 s7, {flags}; s_mov_b32 s9, 0"

    def wide_address(self, base: int, shift: int = 0) -> str:
        """Into v[16:17]: a scalar base plus v16, extended with its sign, and without so many of its low bits."""
        extend = "v_ashrrev_i32 v17, 31, v16"
        if shift:
            extend = f"v_ashrrev_i32 v16, {shift}, v16; {extend}; v_lshlrev_b64 v[16:17], {shift}, v[16:17]"
        add = f"v_mov_b32 v18, s{base + 1}; v_add_co_u32 v16, $vcc, s{base}, v16"
        return f"{extend}; {add}; {self.frame.add_carry('v17', 'v18', 'v17')}"

    def load_from_table(self) -> str:
        rng, (size, _, name, _) = self.rng, self.rng.choice(SIZES)
        offset, saved = f"offset:{rng.choice([0, 0, 4, 48])}", self.frame.mask(38)
        limit = TABLE_BYTES - 1 if self.portable or rng.random() < 0.7 else rng.choice([60, 255, 1020])
        within = f"v_and_b32 v16, {limit}, v16"
        plain = self.loaded(f"global_load_{name} $d, v16, {TABLE} {offset}", size)
        wide = f"{self.wide_address(10, 0 if self.portable else rng.randrange(5))}; " + self.loaded(
            f"{rng.choice(['global', 'flat'])}_load_{name} $d, v[16:17]$off {offset}", size
        )
        wide = wide.replace("$off", ", off" if "global_" in wide else "")
        forms = [
            f"{within}; {plain}",
            f"{within}; {wide}",
            # The lanes that are switched off point anywhere.
            f"v_cmp_gt_u32 $vcc, {TABLE_BYTES}, v16; s_and_saveexec_$B {saved}, $vcc; {rng.choice([plain, wide])}; "
            f"s_mov_$B $exec, {saved}",
            f"{self.buffer(TABLE, TABLE_BYTES)}; "
            + self.loaded(f"buffer_load_{name} $d, v16, s[4:7], s9 offen {offset}", size),
        ]
        return f"{self.index(size)}; {rng.choice(forms)}"

    def load_shared(self) -> str:
        rng, (size, lds_name, name, _) = self.rng, self.rng.choice(SIZES)
        if rng.random() < 0.15:
            load = self.loaded(f"global_load_{name} $d, v16, {WORK}", size)
            return f"{self.index(size)}; v_and_b32 v16, {WORK_BYTES // 2 - 1}, v16; {load}"
        if not self.portable and rng.random() < 0.15:
            return self.load_row()
        limit = 2047 if self.portable else rng.choice([63, 511, 2047, 0xFFFF, -1, -1])
        aligned = limit & -(1 << (size - 1).bit_length()) if self.portable else limit
        load = self.loaded(f"ds_read_{lds_name} $d, v16 offset:{rng.choice([0, 0, 16, 1008])}", size)
        if rng.random() < 0.15 and size == 4:
            load = self.loaded(f"ds_read2{rng.choice(['', 'st64'])}_b32 $d, v16 offset0:1 offset1:2", 8)
        return f"{self.index(size)}; v_and_b32 v16, {aligned}, v16; {load}"

    def load_row(self) -> str:
        """Each lane reads a few words of its own row of a tile."""
        rng = self.rng
        steps = [f"s_bfe_i32 s8, {COMMON}, {9 << 16}; v_mad_u32_u24 v16, {ID}, {rng.choice([28, 36, 60])}, s8"]
        for _ in range(rng.randint(1, 5)):
            size = rng.choice([4, 4, 8])
            steps.append(f"v_add3_u32 v17, v16, {rng.choice([0, 0, 4, -8, 1])}, 0")
            steps.append(self.loaded(f"ds_read_b{8 * size} $d, v17 offset:{4 * rng.randrange(6)}", size))
        return "; ".join(steps)

    def use_own_slot(self) -> str:
        rng, phase = self.rng, self.phase
        fitting = [row for row in SIZES if row[0] <= phase.slot_bytes]
        if self.portable:
            fitting = [row for row in fitting if phase.slot_bytes % (1 << (row[0] - 1).bit_length()) == 0]
        size, lds_name, load_name, store_name = rng.choice(fitting)
        offset = f"offset:{size * rng.randrange(phase.slot_bytes // size)}"
        data = self.data(size)
        in_lds = [
            f"ds_write_b{8 * size} v16, {data} {offset}",
            f"ds_write_b{8 * size} v16, {data} {offset}",
            self.loaded(f"ds_read_{lds_name} $d, v16 {offset}", size),
        ]
        if size == 4:
            name = rng.choice(["add_rtn_u32", "wrxchg_rtn_b32", "inc_rtn_u32"] + ["add_rtn_f32"] * (not self.portable))
            in_lds.append(self.loaded(f"ds_{name} $d, v16, {data} {offset}", size))
        in_work_area = [
            f"global_store_{store_name} v16, {data}, {WORK} {offset}",
            f"{self.wide_address(12)}; flat_store_{store_name} v[16:17], {data} {offset}",
            f"{self.buffer(WORK, WORK_BYTES)}; buffer_store_{store_name} {data}, v16, s[4:7], s9 offen {offset}",
            self.loaded(f"global_load_{load_name} $d, v16, {WORK} {offset}", size),
        ]
        if rng.random() < 0.6:
            return f"{phase.lds_slot}; {rng.choice(in_lds)}; s_waitcnt 0"
        return f"{phase.work_slot}; {rng.choice(in_work_area)}; s_waitcnt 0"

    def exchange(self) -> str:
        """Reads the work-item's slot of LDS, and overwrites it before anything uses the word."""
        if self.frame.is_one_wave:
            self.phase = replace(self.new_phase(), kind="own")
        if self.phase.kind != "own" or self.phase.slot_bytes < 4:
            return self.statement()
        both = f"ds_read_b32 v18, v16; ds_write_b32 v16, {self.data(4)}; s_waitcnt 0"
        return f"{self.phase.lds_slot}; {both}; {mix('v18')}"

    def combine(self) -> str:
        limit = 2044 if self.portable else self.rng.choice([508, 8188, -4])
        return f"{self.index(4)}; v_and_b32 v16, {limit}, v16; ds_{self.phase.atomic[0]} v16, {self.data(4)}"

    def count(self) -> str:
        """Every group works on the counters, of which each kind of atomic has its own."""
        kind = self.rng.randrange(len(ORDERLESS_ATOMICS))
        instruction = f"global_atomic_{ORDERLESS_ATOMICS[kind][1]} v16, {self.data(4)}, s[0:1] offset:{256 * kind}"
        return f"{self.index(4)}; v_and_b32 v16, 252, v16; {instruction}"

    def use_scratch(self) -> str:
        """A store past the end is a fault, but a load there gives zero."""
        rng, (size, _, load_name, store_name) = self.rng, self.rng.choice(SIZES)
        stores = rng.random() < 0.5
        limit = SCRATCH_BYTES // 2 - 1 if stores or self.portable else rng.choice([63, 127, -1])
        limit &= -4 if self.portable else rng.choice([-1, -4, -4])
        source = rng.choice([f"v{rng.choice(VECTORS)}", f"s{rng.choice(SCALARS)}", str(rng.randrange(80))])
        address = f"v_mov_b32 v16, {source}; v_and_b32 v16, {limit}, v16"
        if self.only_spills:
            size, _, load_name, store_name = rng.choice(SIZES[2:])
            address = f"v_mov_b32 v16, {4 * rng.randrange(4)}"
        if stores:
            return f"{address}; scratch_store_{store_name} v16, {self.data(size)}, off offset:8; s_waitcnt 0"
        return f"{address}; " + self.loaded(f"scratch_load_{load_name} $d, v16, off offset:8", size)

    def step(self) -> str:
        """In a loop these make an index and a pointer that change from turn to turn."""
        rng = self.rng
        return rng.choice(
            [
                f"v_add3_u32 {INDEX}, {INDEX}, {rng.choice([1, 32, -3, X, f's{rng.choice(SCALARS)}'])}, 0",
                f"v_add_co_u32 v34, $vcc, {rng.choice([4, 12])}, v34; {self.frame.add_carry('v35', '0', 'v35')}; "
                + self.loaded(f"global_load_dword $d, {POINTER}, off", 4),
            ]
        )
