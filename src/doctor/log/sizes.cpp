// Sizes in a log: the figures of a failed allocation, and how large the operands of an operation are.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "doctor/log/extractors.h"
#include "doctor/text.h"

namespace gfxrun::doctor {
namespace {

/// A pattern in which `@` stands for a number of bytes.
Pattern sizePattern(std::string_view pattern) {
  std::string result;
  for (const char c : pattern) {
    result += c == '@' ? R"((\d+(?:\.\d+)? (?:[KMGT]i?B|bytes|B\b)))" : std::string(1, c);
  }
  return Pattern(result);
}

std::optional<double> findSize(const Pattern& pattern, std::string_view text) {
  const std::string size = toLowerCase(pattern.find(text).captured());
  if (size.empty()) return std::nullopt;
  char* unit = nullptr;
  const double number = std::strtod(size.c_str(), &unit);
  const size_t power = std::string_view("bkmgt").find(trimBlanks(unit).front());
  return number * std::pow(1024.0, static_cast<double>(power));
}

void readAllocation(Reading& reading, const Line& line) {
  static const Pattern kRequested = sizePattern(R"((?:tr(?:ied|ying)|failed) to allocate @|allocating @ on device)");
  static const Pattern kCapacity =
      sizePattern(R"(@ total capacity|total capaci?ty of @|of @ allocated|only (?:sees?|seeing|reports?|shows?)\W+@)");
  static const Pattern kFree = sizePattern(R"(@ (?:is )?free)");
  static const Pattern kAllocated = sizePattern(R"(@ (?:already |is )allocated)");
  static const Pattern kCached = sizePattern(R"(@ (?:is reserved by PyTorch but unallocated|cached))");
  static const Pattern kReserved = sizePattern(R"(@ reserved in total)");
  Allocation& known = reading.facts.allocation;
  const auto keepFirst = [&](std::optional<double>& figure, const Pattern& pattern) {
    if (!figure) figure = findSize(pattern, line.text);
  };
  keepFirst(known.requested, kRequested);
  keepFirst(known.capacity, kCapacity);
  keepFirst(known.free, kFree);
  keepFirst(known.allocated, kAllocated);
  keepFirst(known.cached, kCached);
  if (const auto reserved = findSize(kReserved, line.text); reserved && known.allocated && !known.cached) {
    known.cached = std::max(0.0, *reserved - *known.allocated);
  }
}

void noteOperand(Reading& reading, const Line& line, std::string_view what, double bytes) {
  auto& largest = reading.facts.largestOperand;
  if (bytes > 1e15 || (largest && largest->value >= bytes)) return;
  largest = {bytes, fmt::format("{} ({} takes {})", quote(line), what, formatByteSize(bytes))};
}

double elementBytes(std::string_view text) {
  static const Pattern kOne(R"(int8|\bi8_r|fp8|\bbool\b)");
  static const Pattern kTwo(R"(fp16|float16|half|\bb?f16_r|hgemm)");
  static const Pattern kEight(R"(dgemm|cgemm|f64_r|float64|double)");
  return kOne.matches(text) ? 1 : kTwo.matches(text) ? 2 : kEight.matches(text) ? 8 : 4;
}

/// The numbers that follow names in a command or a trace: `-m 64`, `--lda 64`, `m=64`, `M: 64`. Case matters.
class Arguments {
 public:
  explicit Arguments(std::string_view text) {
    static const Pattern kArgument(R"((?:--?([a-z_]+)[ =]+|\b([a-z_]+) [=:] )(\d+))");
    for (const Match& match : kArgument.findAll(text)) {
      values_.try_emplace(std::string(match.captured()), parseUnsigned(match[3]).value_or(0));
    }
  }

  [[nodiscard]] double get(std::initializer_list<const char*> names, double otherwise) const {
    for (const char* name : names) {
      if (const auto found = values_.find(name); found != values_.end()) return found->second;
    }
    return otherwise;
  }

 private:
  std::map<std::string, double> values_;
};

void readGemm(Reading& reading, const Line& line) {
  const Arguments arguments(line.text);
  const double m = arguments.get({"m", "M", "sizem"}, 0);
  const double n = arguments.get({"n", "N", "sizen"}, 0);
  const double k = arguments.get({"k", "K", "sizek"}, 0);
  noteOperand(reading, line, "the largest matrix", std::max({m * k, k * n, m * n}) * elementBytes(line.text));
}

/// rocBLAS's trace: the function, two transpositions, then m, n and k.
void readGemmTrace(Reading& reading, const Line& line) {
  static const Pattern kTrace(R"(gemm\w*,[NTC],[NTC],(\d+),(\d+),(\d+))");
  const Match match = kTrace.find(line.text);
  const auto size = [&](size_t group) { return static_cast<double>(parseUnsigned(match[group]).value_or(0)); };
  const double elements = std::max({size(1) * size(3), size(3) * size(2), size(1) * size(2)});
  noteOperand(reading, line, "the largest matrix", elements * elementBytes(line.text));
}

void readMiopenDriver(Reading& reading, const Line& line) {
  const Arguments arguments(line.text);
  const double bytes = elementBytes(line.text);
  const double channels = arguments.get({"c", "in_channels"}, 1);
  const double points = arguments.get({"in_d"}, 1) * arguments.get({"H", "in_h"}, 1) * arguments.get({"W", "in_w"}, 1);
  const double filter =
      arguments.get({"fil_d"}, 1) * arguments.get({"y", "fil_h"}, 1) * arguments.get({"x", "fil_w"}, 1);
  const double stride = arguments.get({"conv_stride_d"}, 1) * arguments.get({"u"}, 1) * arguments.get({"v"}, 1);
  const double widest = std::max(channels, arguments.get({"k", "out_channels"}, 1) / std::max(stride, 1.0));
  noteOperand(reading, line, "the largest tensor", arguments.get({"n", "batchsize"}, 1) * widest * points * bytes);
  noteOperand(reading, line, "the im2col buffer", channels * filter * points / std::max(stride, 1.0) * bytes);
}

/// Shapes such as `2x32x64x128x160` and `randn(2, 32, 64, 128, 160)`.
void readShapes(Reading& reading, const Line& line) {
  static const Pattern kShape(
      R"(\b([1-9]\d*(?:x\d+){2,4})\b|(?:rand\w*|zeros|ones|empty|size|shape|input)[ =:]*[(\[]+(\d+(?:, \d+){0,4}))");
  static const Pattern kConvolution(R"(conv\w*_?3d|3-?d conv)");
  reading.convolves3d = reading.convolves3d || kConvolution.matches(line.text);
  const auto product = [](auto first, auto last) { return std::accumulate(first, last, 1.0, std::multiplies()); };
  std::vector<double>& input = reading.convolutionInput;
  for (const Match& match : kShape.findAll(line.text)) {
    std::vector<double> shape;
    for (const std::string& extent : splitWords(match.captured(), "xX, "))
      shape.push_back(parseUnsigned(extent).value_or(0));
    const double elements = product(shape.begin(), shape.end());
    noteOperand(reading, line, "the tensor", elements * elementBytes(line.text));
    if (shape.size() == 5 && (input.empty() || elements > product(input.begin(), input.end()))) input = shape;
  }
  if (reading.convolves3d && !input.empty()) {
    constexpr double kFilterPoints = 3 * 3 * 3;
    const double columns = product(input.begin() + 1, input.end()) * kFilterPoints;
    noteOperand(reading, line, "the im2col buffer of one sample, with 3x3x3 filters,", columns * sizeof(float));
  }
}

}  // namespace

std::vector<Extractor> sizeExtractors() {
  return {
      {R"(to allocate \d|allocating \d|total capac|only (?:see|report|show)|B (?:is )?free|B (?:already |is )?allocated|B (?:is )?reserved|B cached)",
       readAllocation},
      {R"(blas(?:lt)?-bench|\b[mk] [=:] \d\d\d\d)", readGemm},
      {R"(gemm\w*,[NTC],[NTC],\d)", readGemmTrace},
      {R"(MIOpenDriver\sconv)", readMiopenDriver},
      {R"(\b[1-9]\d*x\d+x\d|(?:rand\w*|zeros|ones|empty|size|shape|input)[ =:]*[(\[]+\d|conv\w*3d|3-?d conv)",
       readShapes},
  };
}

}  // namespace gfxrun::doctor
