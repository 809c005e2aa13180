// Divergence, private arrays and calls, compared with the same source compiled for the host. Also built at -O0.
#include "device.h"

using namespace hiptest;

#define CONTROL(name) LANE_CASE(control, name, u32, u32, 0)

CONTROL(nested_branches) {
  if (a & 1) {
    if (b > c) return a / (c | 1);
    b = scramble(b);
  } else if (a & 2) {
    if (c % 3 == 0 && b % 5 != 0) return scramble(a) % (b | 1);
    c ^= b / (a | 1);
  }
  return b - c;
}

CONTROL(collatz) {
  u32 steps = 0;
  for (u64 n = a % 1000 + 1; n != 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
  return steps;
}

CONTROL(break_and_continue) {
  u32 sum = 0;
  for (u32 i = 0; i < a % 9; ++i) {
    if (scramble(b + i) % 4 == 0) continue;
    for (u32 j = 0;; ++j) {
      sum = sum * 3 + j;
      if (sum % 61 == 60) return ~sum;
      if (j >= (c + i) % 6) break;
    }
  }
  return sum;
}

// A loop with two entries.
CONTROL(irreducible_loop) {
  u32 left = c % 11;
  if (a & 4) goto middle;
top:
  b = b * 5 + a;
middle:
  b ^= b >> 3;
  if (left-- > 0) goto top;
  return b;
}

CONTROL(switch_in_loop) {
  for (u32 program = scramble(a); program != 0; program >>= 4) {
    switch (program & 15) {
      case 0: b += c; break;
      case 1: b ^= a; [[fallthrough]];
      case 2: c -= b; break;
      case 3: b *= 9; continue;
      case 5: c = scramble(c); break;
      case 8: b /= c | 1; break;
      case 13: return b;
      default: b = ~b;
    }
    ++c;
  }
  return b ^ c;
}

// Small enough to stay in registers, which are then indexed at run time.
CONTROL(register_array) {
  u32 values[8];
  for (u32 i = 0; i < 8; ++i) values[i] = a * i + b;
  values[c % 8] = 99;
  return values[a % 8] + 3 * values[b % 8];
}

CONTROL(scratch_sort) {
  u32 values[80];
  const u32 count = 3 + a % 10;
  for (u32 i = 0; i < 80; ++i) values[i] = (b + i) * 0x9e3779b9U;
  u32* window = values + c % 64;
  for (u32 i = 1; i < count; ++i) {
    const u32 value = window[i];
    u32 j = i;
    for (; j > 0 && window[j - 1] > value; --j) window[j] = window[j - 1];
    window[j] = value;
  }
  return digest(window[0], window[count / 2], values[a % 80]);
}

CONTROL(scratch_widths) {
  i8 bytes[67];
  i16 words[67];
  u64 longs[67];
  for (u32 i = 0; i < 67; ++i) {
    bytes[i] = i8(a + 7 * i);
    words[i] = i16(b * i);
    longs[i] = u64(c) << (i % 32);
  }
  bytes[b % 67] = -1;
  longs[a % 67] += words[c % 67];
  return digest(bytes[c % 67], u8(bytes[a % 67]), words[a % 67], u16(words[b % 67]), longs[b % 67]);
}

struct Record {
  u32 words[20];
  double weight;
};

BOTH NOINLINE Record advance(Record record, u32 step) {
  record.words[step % 20] += step;
  record.weight *= 1.5;
  return record;
}

BOTH NOINLINE void accumulate(u32* sum, const Record& record, u32 index) { *sum += record.words[index % 20]; }

CONTROL(structs_by_value_and_pointer) {
  Record record{{a, b, c}, double(a)};
  record = advance(record, b);
  if (c & 1) record = advance(record, c);
  u32 sum = 0;
  accumulate(&sum, record, b);
  accumulate(&sum, record, a);
  return digest(sum, u64(record.weight));
}

BOTH NOINLINE u32 fibonacci(u32 n, u32 salt) {
  return n < 2 ? n + salt : fibonacci(n - 1, salt) * 3 ^ fibonacci(n - 2, salt + 1);
}
CONTROL(recursion) { return fibonacci(a % 7, b); }

BOTH NOINLINE u32 descendOdd(u32 n, u32 value);
BOTH NOINLINE u32 descendEven(u32 n, u32 value) { return n == 0 ? value : descendOdd(n - 1, value * 3) / 2 + n; }
BOTH NOINLINE u32 descendOdd(u32 n, u32 value) { return n == 0 ? ~value : descendEven(n - 1, value + 7); }
CONTROL(mutual_recursion) { return descendEven(a % 8, b); }

BOTH NOINLINE u32 sumOf(u32 x, u32 y) { return x + y; }
BOTH NOINLINE u32 productOf(u32 x, u32 y) { return x * y; }
BOTH NOINLINE u32 remainderOf(u32 x, u32 y) { return x % (y | 1); }

CONTROL(function_pointers) {
  u32 (*volatile table[3])(u32, u32) = {sumOf, productOf, remainderOf};
  return table[a % 3](b, table[b % 3](a, c));
}

struct Shape {
  BOTH virtual u32 area() const = 0;
};
struct Square : Shape {
  u32 side;
  BOTH explicit Square(u32 side) : side(side) {}
  BOTH u32 area() const override { return side * side; }
};
struct Triangle : Shape {
  u32 base, height;
  BOTH Triangle(u32 base, u32 height) : base(base), height(height) {}
  BOTH u32 area() const override { return base * height / 2; }
};
BOTH NOINLINE u32 areaOf(const Shape& shape) { return shape.area() + 1; }

CONTROL(virtual_calls) {
  const Square square(b);
  const Triangle triangle(b, c);
  return areaOf(a & 1 ? static_cast<const Shape&>(square) : triangle);
}

// One function reaches private, group and global memory through the same flat pointer.
__device__ NOINLINE void bump(u32* place, u32 amount) { *place += amount; }

__global__ void flat_pointers(u32* out) {
  __shared__ u32 shared[96];
  const u32 i = globalId();
  u32 own = 1;
  shared[threadIdx.x] = 2;
  bump(i % 3 == 0 ? &own : i % 3 == 1 ? &shared[threadIdx.x] : &out[i], i);
  out[i] = digest(own, shared[threadIdx.x], out[i]);
}

TEST_CASE(control, flat_pointers) {
  const Buffer<u32> out(192, 3);
  flat_pointers<<<2, 96>>>(out.get());
  expectSame(out.read(), tabulate(192, [](u32 i) {
               return digest(1 + (i % 3 == 0 ? i : 0), 2 + (i % 3 == 1 ? i : 0), 3 + (i % 3 == 2 ? i : 0));
             }));
}

// Loop and index are the same in every lane: scalar branches, scalar loads and relative register addressing.
BOTH u32 uniformWalk(const u32* steps, u32 count, u32 lane) {
  u32 slots[8] = {};
  for (u32 i = 0; i < count; ++i) {
    if (steps[i] % 5 == 0) continue;
    slots[steps[i] % 8] += slots[(steps[i] >> 3) % 8] + lane + i;
  }
  return digest(slots[0], slots[3], slots[7], slots[count % 8]);
}
__global__ void uniform_loop(const u32* __restrict__ steps, u32 count, u32* __restrict__ out) {
  out[threadIdx.x] = uniformWalk(steps, count, threadIdx.x);
}

TEST_CASE(control, uniform_loop) {
  const auto steps = tabulate(45, scramble);
  const Buffer<u32> in(steps), out(70);
  uniform_loop<<<1, 70>>>(in.get(), 45, out.get());
  expectSame(out.read(), tabulate(70, [&](u32 lane) { return uniformWalk(steps.data(), 45, lane); }));
}
