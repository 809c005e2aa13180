"""Random HIP kernels with no undefined behaviour, which are compared with the host's build of the same source.

Each has two stages of per-item work. The second reads what the group's first stage left in LDS.
"""

import ctypes
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

from machine import Target
from running import Launch, call
from tree import Body, Region, render

INTEGERS = {"u32": 32, "i32": 32, "u64": 64, "i64": 64, "u16": 16, "i16": 16, "u8": 8, "i8": 8}
FLOATS = ("float", "double")
INPUT_WORDS, MOST_GROUPS, MOST_ITEMS = 4096, 3, 128

PRELUDE = f"""
using u8 = unsigned char; using u16 = unsigned short; using u32 = unsigned; using u64 = unsigned long long;
using i8 = signed char; using i16 = short; using i32 = int; using i64 = long long;
struct Memory {{ u32 in[{INPUT_WORDS}]; u32 out[{MOST_GROUPS * MOST_ITEMS}]; u32 totals[8]; }};
#ifdef __HIP__
#define BOTH __attribute__((host, device)) static
#define KERNEL(name, width, groups) extern "C" __attribute__((global)) void name(Memory* m) {{ \\
    __attribute__((shared)) u32 tile[width]; \\
    const u32 item = __builtin_amdgcn_workitem_id_x(), id = __builtin_amdgcn_workgroup_id_x() * width + item; \\
    tile[item] = name##_first(m->in, id); \\
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \\
    __builtin_amdgcn_s_barrier(); \\
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"); \\
    const u32 result = m->out[id] = name##_second(m->in, id, tile) ^ tile[item]; \\
    __atomic_fetch_add(&m->totals[result % 8], result, __ATOMIC_RELAXED); }}
#else
#define BOTH static
#define KERNEL(name, width, groups) extern "C" void name(Memory* m) {{ \\
    for (u32 first = 0, tile[width]; first < width * groups; first += width) {{ \\
      for (u32 item = 0; item < width; ++item) tile[item] = name##_first(m->in, first + item); \\
      for (u32 item = 0; item < width; ++item) {{ \\
        const u32 result = m->out[first + item] = name##_second(m->in, first + item, tile) ^ tile[item]; \\
        m->totals[result % 8] += result; }} }} }}
#endif
BOTH u64 bits(float x) {{ return x != x ? 1 : __builtin_bit_cast(u32, x); }}
BOTH u64 bits(double x) {{ return x != x ? 1 : __builtin_bit_cast(u64, x); }}
template <typename T> BOTH T quotient(T a, T b) {{ return b == 0 || b == T(-1) ? a : T(a / b); }}
template <typename T> BOTH T rest(T a, T b) {{ return b == 0 || b == T(-1) ? a : T(a % b); }}
template <typename F> BOTH i32 whole(F x) {{ return x > F(-1e9) && x < F(1e9) ? i32(x) : 7; }}
// Clang 22 turns 0.0 - x into an AMD instruction's negation, which is wrong for x = 0. So it gets no such constant.
template <typename F> BOTH F term(F x) {{
  if (!__builtin_constant_p(x) || x != 0) return x; volatile F y = x; return y; }}
template <typename T> BOTH T lesser(T a, T b) {{ return a < b ? a : b; }}
BOTH __attribute__((noinline)) u32 called(u32 a, const u32* p) {{ return a % 3 == 0 ? p[a / 3 % 8] : a * p[1]; }}
"""
START = f"""  u32 a[8];
  for (u32 k = 0; k < 8; ++k) a[k] = in[(id + 401 * k) % {INPUT_WORDS}];
  u32 u32_0 = a[0], u32_1 = id; i32 i32_0 = a[1], i32_1 = in[5]; u64 u64_0 = u64(a[2]) << 32 | a[3], u64_1 = a[4];
  i64 i64_0 = i32(a[5]), i64_1 = ~u64_0; u16 u16_0 = a[6], u16_1 = id; i16 i16_0 = a[7], i16_1 = a[0] >> 16;
  u8 u8_0 = a[1], u8_1 = id; i8 i8_0 = a[2], i8_1 = a[3] >> 8;
  float float_0 = __builtin_bit_cast(float, a[4]), float_1 = i16_0 * 0.37f;
  double double_0 = __builtin_bit_cast(double, u64_0), double_1 = i32_0 * 1e-3;
  u64 sum = 0;"""
END = "  for (u32 k = 0; k < 8; ++k) sum = sum * 33 + a[k];\n  return u32(sum ^ sum >> 32);"


class Writer:
    def __init__(self, rng: random.Random, tile_size: int) -> None:
        self.rng, self.tile_size, self.loops = rng, tile_size, 0
        self.types = [*rng.sample([*INTEGERS, *FLOATS], 3), "u32"]

    def integer(self, type_: str, depth: int) -> str:
        rng, width = self.rng, INTEGERS[type_]
        unsigned = "u64" if width == 64 else "u32"  # Arithmetic in it wraps, where signed arithmetic is undefined.

        def x() -> str:
            return self.value(type_, depth - 1)

        def index() -> str:
            return self.value("u32", depth - 1)

        forms = [
            *[lambda: f"{unsigned}({x()}) {rng.choice('+-*&|^')} {unsigned}({x()})"] * 4,
            lambda: f"{unsigned}({x()}) << {index()} % {width}",
            lambda: f"{x()} >> {rng.choice([f'{index()} % {width}', rng.randrange(width)])}",
            lambda: f"{rng.choice(['quotient', 'rest', 'lesser'])}<{type_}>({x()}, {x()})",
            lambda: f"{self.condition(depth - 1)} ? {x()} : {x()}",
            lambda: self.value(rng.choice([name for name in self.types if name in INTEGERS]), depth - 1),
            lambda: f"{rng.choice(['whole', 'bits'])}({self.value(rng.choice(FLOATS), depth - 1)})",
            lambda: f"__builtin_{rng.choice(['popcount', 'clz', 'ctz', 'bswap32'])}({index()} | 64)",
            lambda: rng.choice([f"a[{index()} % 8]", f"in[{index()} % {INPUT_WORDS}]", f"called({index()}, a)"]),
            lambda: f"tile[{index()} % {self.tile_size}]" if self.tile_size else x(),
        ]
        return rng.choice(forms)()

    def real(self, type_: str, depth: int) -> str:
        rng, suffix = self.rng, "f" * (type_ == "float")

        def x() -> str:
            return self.value(type_, depth - 1)

        def binary() -> str:
            left, sign, right = x(), rng.choice("+-*/"), x()
            return f"term({left}) {sign} term({right})" if sign in "+-" else f"{left} {sign} {right}"

        forms = [
            *[binary] * 4,
            lambda: f"__builtin_fma{suffix}(term({x()}), term({x()}), -{x()})",
            lambda: f"__builtin_{rng.choice(['sqrt', 'fabs', 'floor', 'trunc'])}{suffix}({x()})",
            lambda: f"{self.condition(depth - 1)} ? {x()} : {x()}",
            lambda: self.value(rng.choice([*self.types, *FLOATS]), depth - 1),
        ]
        return rng.choice(forms)()

    def value(self, type_: str, depth: int) -> str:
        rng = self.rng
        if depth > 0 and rng.random() < 0.8:
            return f"{type_}({self.real(type_, depth) if type_ in FLOATS else self.integer(type_, depth)})"
        if rng.random() < 0.75:
            return f"{type_}_{rng.randrange(2)}"
        if type_ in FLOATS:
            return f"{type_}({rng.choice([0.0, -0.0, 1.0, -1.0, 0.1, 3.0, 1e-40, 1e30])})"
        return f"{type_}({rng.choice([0, 1, 7, 255, 1 << 31, (1 << 64) - 1, rng.getrandbits(64)])}ULL)"

    def condition(self, depth: int) -> str:
        type_ = self.rng.choice(self.types)
        return f"({self.value(type_, depth)} {self.rng.choice(['<', '>=', '!='])} {self.value(type_, depth)})"

    def statement(self, depth: int, in_loop: bool) -> str | Region:
        rng, type_ = self.rng, self.rng.choice(self.types)
        kind = rng.choices(["assign", "store", "leave", "if", "loop", "switch"], [6, 1, 1, *[(depth < 3) * 1.2] * 3])[0]
        if kind == "assign":
            name = f"{type_}_{rng.randrange(2)}"
            seen = f"bits({name})" if type_ in FLOATS else name
            return f"{name} = {self.value(type_, 3)}; sum = sum * 33 + {seen};"
        if kind == "store":
            return f"a[{self.value('u32', 1)} % 8] = {self.value('u32', 2)};"
        if kind == "leave":
            return f"if {self.condition(1)} {rng.choice(['break', 'continue']) if in_loop else 'return u32(sum)'};"
        self.loops += 1
        counter = f"n{self.loops}"
        texts = {
            "if": (f"if {self.condition(2)} {{", "} else {", "}"),
            "loop": (f"for (u32 {counter} = {self.value('u32', 1)} % 5; {counter}-- > 0;) {{", "}"),
            "switch": (f"switch ({self.value('u32', 1)} % 4) {{ case 0:;", "case 1:;", "break; default:;", "}"),
        }[kind]
        inner = in_loop or kind == "loop"
        return Region(texts, tuple(self.sequence(depth + 1, rng.randint(1, 2), inner) for _ in texts[1:]))

    def sequence(self, depth: int, length: int, in_loop: bool = False) -> Body:
        return tuple(self.statement(depth, in_loop) for _ in range(length))


@dataclass(frozen=True)
class HipProgram:
    seed: int
    launch: Launch
    body: Body

    def function_text(self, name: str) -> str:
        kernel = f"KERNEL({name}, {self.launch.width}, {self.launch.groups})"
        return f"{render(self.body).replace('$name', name)}\n{kernel}\n"

    def source(self, name: str) -> str:
        return PRELUDE + self.function_text(name)

    def summary(self) -> str:
        return render(self.body).replace(START, "  ...").replace(END, "  ...").replace("$name_", "")


@dataclass(frozen=True)
class HipPrograms:
    target: Target
    level: int

    suffix = "hip"
    memory_bytes = 4 * (INPUT_WORDS + MOST_GROUPS * MOST_ITEMS + 8)

    def __str__(self) -> str:
        return f"HIP at -O{self.level} for {self.target} (the fault may be clang's)"

    @staticmethod
    def describe_offset(offset: int) -> str:
        item = offset // 4 - INPUT_WORDS
        return f"out[{item}]" if item < MOST_GROUPS * MOST_ITEMS else f"totals[{item - MOST_GROUPS * MOST_ITEMS}]"

    def draw(self, seeds: range) -> list[HipProgram]:
        programs = []
        for seed in seeds:
            rng = random.Random(seed)
            launch = Launch(rng.randint(1, MOST_GROUPS), rng.choice([32, 64, 100, MOST_ITEMS]))
            stages = [("first(const u32* in, u32 id)", 0), ("second(const u32* in, u32 id, u32* tile)", launch.width)]
            body = tuple(
                Region((f"BOTH u32 $name_{head} {{\n{START}", f"{END}\n}}"), (Writer(rng, tile).sequence(0, 4),), False)
                for head, tile in stages
            )
            programs.append(HipProgram(seed, launch, body))
        return programs

    @staticmethod
    def compile(programs: list[HipProgram], output: Path, *options: str) -> None:
        source = PRELUDE + "".join(program.function_text(f"kernel{index}") for index, program in enumerate(programs))
        call("clang++-22", "-std=c++17", "-w", "-ffp-contract=off", *options, "-", "-o", output, text=source)

    def build(self, programs: list[HipProgram]) -> bytes:
        options = ["-x", "hip", "-nogpulib", "-nogpuinc", "--cuda-device-only", "--no-gpu-bundle-output"]
        options += [f"--offload-arch={self.target.chip}", f"-O{self.level}"]
        options += ["-mwavefrontsize64"] * (self.target.wave == 64)
        with tempfile.TemporaryDirectory() as folder:
            self.compile(programs, Path(folder, "code"), *options)
            return Path(folder, "code").read_bytes()

    def expect(self, programs: list[HipProgram], code: bytes, memory: bytes) -> list[bytes]:
        with tempfile.TemporaryDirectory() as folder:
            self.compile(programs, Path(folder, "host.so"), "-x", "c++", "-O0", "-shared", "-fPIC", "-fuse-ld=lld")
            host = ctypes.CDLL(str(Path(folder, "host.so")))
        copies = [ctypes.create_string_buffer(memory, len(memory)) for _ in programs]
        for index, copy in enumerate(copies):
            getattr(host, f"kernel{index}")(copy)
        return [copy.raw for copy in copies]
