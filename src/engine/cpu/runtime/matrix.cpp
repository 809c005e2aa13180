// Matrix products. One source is compiled for each instruction set: it widens A and B to floats, then keeps as many
// rows of D in registers as fit while it runs down the depth.

#include "engine/cpu/runtime/matrix.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "ir/core/expr.h"

namespace gfxrun::engine {
namespace {

using ir::MatrixElement;
using ir::MatrixLayout;
using ir::MatrixProduct;

/// Wrapped, because a bare vector wider than the baseline's registers has no one calling convention.
template <typename T, unsigned Count>
struct Lanes {
  using Vector [[clang::ext_vector_type(Count)]] = T;
  Vector v;

  [[gnu::always_inline]] static Lanes at(const void* address) {
    Lanes lanes;
    std::memcpy(&lanes.v, address, sizeof lanes.v);
    return lanes;
  }
  [[gnu::always_inline]] void storeAt(void* address) const { std::memcpy(address, &v, sizeof v); }
  template <typename To>
  [[nodiscard, gnu::always_inline]] Lanes<To, Count> to() const {
    return {__builtin_convertvector(v, typename Lanes<To, Count>::Vector)};
  }
};

constexpr unsigned kChunk = 16;

using Words = Lanes<uint32_t, kChunk>;

/// Element by element, then lane by lane.
template <typename Real>
using Factors = Real[MatrixProduct::kMostFactorsPerLane][ir::kMaxWaveSize];

/// Eight-bit integers become floats too: sums of their products stay below 2^24, and so are exact.
template <MatrixElement Element, typename Real>
[[gnu::always_inline]] inline void widen(const uint32_t* words, unsigned waveSize, unsigned perLane, unsigned lanes,
                                         bool isSigned, Factors<Real>& factors) {
  constexpr unsigned kBits = bitWidth(Element);
  for (unsigned element = 0; element < perLane; element += std::max(32 / kBits, 1U)) {
    for (unsigned lane = 0; lane < lanes; lane += kChunk) {
      const uint32_t* source = words + element * kBits / 32 * waveSize + lane;
      const Words word = Words::at(source);
      const auto put = [&](unsigned part, const auto& values)
                           __attribute__((always_inline)) { values.storeAt(&factors[element + part][lane]); };
      if constexpr (Element == MatrixElement::F64) {
        put(0, Lanes<uint64_t, kChunk>{word.to<uint64_t>().v | Words::at(source + waveSize).to<uint64_t>().v << 32});
      } else if constexpr (Element == MatrixElement::F32) {
        put(0, word);
      } else if constexpr (Element == MatrixElement::Bf16) {
        put(0, Words{word.v << 16});
        put(1, Words{word.v & 0xffff0000});
      } else if constexpr (Element == MatrixElement::F16) {
        for (unsigned part = 0; part < 2; ++part) {
          const auto halves = Words{word.v >> (16 * part)}.to<uint16_t>();
          put(part, Lanes<_Float16, kChunk>::at(&halves).to<float>());
        }
      } else {
        const uint32_t sign = isSigned ? 0x80 : 0;
        for (unsigned part = 0; part < 4; ++part) {
          put(part, Words{((word.v >> (8 * part) & 0xff) ^ sign) - sign}.to<int32_t>().to<float>());
        }
      }
    }
  }
}

/// Where the rows of D start, in words.
struct RowOffsets {
  std::array<uint16_t, 32> row{};
  unsigned block = 0;
};

constexpr RowOffsets rowOffsets(MatrixProduct product, unsigned waveSize) {
  const auto offset = [&](unsigned block, unsigned row) {
    const ir::MatrixSlot slot = product.sumSlot(waveSize, block, row, 0);
    return slot.word * waveSize + slot.lane;
  };
  RowOffsets offsets{.block = offset(1, 0)};
  for (unsigned row = 0; row < product.size; ++row) offsets.row[row] = offset(0, row);
  return offsets;
}

template <MatrixElement Element, unsigned Size>
constexpr auto kRowOffsets = [] {
  std::array<std::array<RowOffsets, 2>, 3> table{};
  for (unsigned layout = 0; layout < (Size == 16 ? table.size() : 1); ++layout) {
    const MatrixProduct product{.size = Size, .a = Element, .layout = static_cast<MatrixLayout>(layout)};
    table[layout] = {rowOffsets(product, 32), rowOffsets(product, 64)};
  }
  return table;
}();

struct Job {
  MatrixProduct product;
  unsigned waveSize;
  const uint32_t* operands;
  uint32_t* results;
};

/// `SumBytes` is how much of the register file may hold sums.
template <unsigned SumBytes, MatrixElement Element, unsigned Size>
[[gnu::always_inline]] inline void multiply(const Job& job) {
  constexpr bool kDouble = Element == MatrixElement::F64;
  constexpr bool kInteger = Element == MatrixElement::I8;
  using Real = std::conditional_t<kDouble, double, float>;
  using Row = Lanes<Real, Size>;
  using RowWords = Lanes<uint32_t, Size>;
  constexpr unsigned kRows = std::clamp<unsigned>(SumBytes / sizeof(Row), 1, Size);

  const auto [product, waveSize, operands, results] = job;
  const unsigned perLane = product.factorsPerLane(waveSize);
  const unsigned lanes = product.layout == MatrixLayout::Interleaved ? Size : waveSize;
  const unsigned factorWords = perLane * bitWidth(Element) / 32 * waveSize;
  alignas(64) Factors<Real> a;
  alignas(64) Factors<Real> b;
  widen<Element>(operands, waveSize, perLane, lanes, product.a == MatrixElement::I8, a);
  widen<Element>(operands + factorWords, waveSize, perLane, lanes, product.b == MatrixElement::I8, b);

  const RowOffsets& offsets = kRowOffsets<Element, Size>[static_cast<unsigned>(product.layout)][waveSize / 64];
  for (unsigned block = 0; block < product.blocks; ++block) {
    const uint32_t* c = operands + 2 * factorWords + block * offsets.block;
    uint32_t* d = results + block * offsets.block;
    for (unsigned firstRow = 0; firstRow < Size; firstRow += kRows) {
      Row sums[kRows];
#pragma unroll
      for (unsigned row = 0; row < kRows; ++row) {
        const uint32_t* addend = c + offsets.row[firstRow + row];
        if constexpr (kDouble) {
          const Lanes<uint64_t, Size> bits{RowWords::at(addend).template to<uint64_t>().v |
                                           RowWords::at(addend + waveSize).template to<uint64_t>().v << 32};
          sums[row] = Row::at(&bits);
        } else {
          sums[row] = kInteger ? Row{} : Row::at(addend);
        }
      }
      for (unsigned element = 0; element < perLane; ++element) {
        for (unsigned lane = block * Size; lane < lanes; lane += product.blocks * Size) {
          const Row right = Row::at(&b[element][lane]);
          const Real* left = &a[element][lane + firstRow];
#pragma unroll
          for (unsigned row = 0; row < kRows; ++row) {
            sums[row].v = __builtin_elementwise_fma(typename Row::Vector(left[row]), right.v, sums[row].v);
          }
        }
      }
#pragma unroll
      for (unsigned row = 0; row < kRows; ++row) {
        const unsigned offset = offsets.row[firstRow + row];
        if constexpr (kDouble) {
          // canonicalizeNans() sees to the f32 sums, but does not know a double that comes as two words.
          auto bits = Lanes<uint64_t, Size>::at(&sums[row]);
          bits.v = (bits.v & ~ir::kDouble.signBit()) > ir::kDouble.infinity() ? ir::kDouble.canonicalNan() : bits.v;
          bits.template to<uint32_t>().storeAt(d + offset);
          Lanes<uint64_t, Size>{bits.v >> 32}.template to<uint32_t>().storeAt(d + offset + waveSize);
        } else if constexpr (kInteger) {
          const RowWords sum = sums[row].template to<int32_t>().template to<uint32_t>();
          RowWords{sum.v + RowWords::at(c + offset).v}.storeAt(d + offset);
        } else {
          sums[row].storeAt(d + offset);
        }
      }
    }
  }
}

/// Runs the job with all but its depth as constants, if it has this shape. That spares most of the address arithmetic.
template <unsigned SumBytes, MatrixProduct Shape, unsigned WaveSize>
[[gnu::always_inline]] inline bool multiplyIfShaped(const Job& job) {
  const MatrixProduct given = job.product;
  if (given.blocks != 1 || given.layout != Shape.layout || job.waveSize != WaveSize) return false;
  const MatrixProduct product{Shape.size, given.depth, 1, given.a, given.b, Shape.layout};
  multiply<SumBytes, Shape.a, Shape.size>({product, WaveSize, job.operands, job.results});
  return true;
}

template <unsigned SumBytes, MatrixElement Element, unsigned Size>
[[gnu::always_inline]] inline void multiplyFavouringCommonShapes(const Job& job) {
  if constexpr (Size != 4) {
    if (multiplyIfShaped<SumBytes, MatrixProduct{.size = Size, .a = Element}, 64>(job)) return;
  }
  if constexpr (Size == 16 && bitWidth(Element) <= 16) {
    if (multiplyIfShaped<SumBytes, MatrixProduct{.a = Element, .layout = MatrixLayout::Interleaved}, 32>(job)) return;
  }
  multiply<SumBytes, Element, Size>(job);
}

struct Baseline {
  template <MatrixElement Element, unsigned Size>
  static void run(const Job& job) {
    multiply<64, Element, Size>(job);
  }
};

struct Avx2 {
  template <MatrixElement Element, unsigned Size>
  [[gnu::target("avx2,fma,f16c")]] static void run(const Job& job) {
    multiplyFavouringCommonShapes<256, Element, Size>(job);
  }
};

struct Avx512 {
  template <MatrixElement Element, unsigned Size>
  [[gnu::target("avx512f,avx512vl,avx512bw")]] static void run(const Job& job) {
    multiplyFavouringCommonShapes<1024, Element, Size>(job);
  }
};

template <typename Kernels, MatrixElement Element>
void runForSize(const Job& job) {
  if (job.product.size == 16) return Kernels::template run<Element, 16>(job);
  if (job.product.size == 4) return Kernels::template run<Element, 4>(job);
  if constexpr (Element != MatrixElement::F64) Kernels::template run<Element, 32>(job);
}

template <typename Kernels>
void runForElement(const Job& job) {
  using enum MatrixElement;
  switch (job.product.a) {
    case F32: return runForSize<Kernels, F32>(job);
    case F16: return runForSize<Kernels, F16>(job);
    case Bf16: return runForSize<Kernels, Bf16>(job);
    case F64: return runForSize<Kernels, F64>(job);
    case I8:
    case U8: return runForSize<Kernels, I8>(job);
  }
}

}  // namespace

MatrixKernels bestMatrixKernels() {
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) return MatrixKernels::Avx512;
  // Every processor with these two also has F16C.
  const bool hasAvx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  return hasAvx2 ? MatrixKernels::Avx2 : MatrixKernels::Baseline;
}

void multiplyMatrices(MatrixProduct product, unsigned waveSize, const uint32_t* operands, uint32_t* results,
                      MatrixKernels kernels) {
  const Job job{product, waveSize, operands, results};
  switch (kernels) {
    case MatrixKernels::Avx512: return runForElement<Avx512>(job);
    case MatrixKernels::Avx2: return runForElement<Avx2>(job);
    case MatrixKernels::Baseline: return runForElement<Baseline>(job);
  }
}

}  // namespace gfxrun::engine
