// The host half of the HIP tests: named cases, comparisons and inputs. It includes no HIP header, because hipcc parses
// every header once for each target.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

namespace hiptest {

/// Adds the case AREA.NAME to the program. Cases in the area "child" run only through runChild().
struct Registration {
  Registration(const char* area, const char* name, void (*run)()) noexcept;
};

#define TEST_CASE(area, name)                                                               \
  static void area##_##name();                                                              \
  static const ::hiptest::Registration area##_##name##_entry(#area, #name, &area##_##name); \
  static void area##_##name()

/// Ends the running case as failed.
[[noreturn]] void fail(const std::string& why);
void expect(bool holds, const char* condition, int line);
#define EXPECT(condition) ::hiptest::expect((condition), #condition, __LINE__)

struct ChildResult {
  int status;          ///< As waitpid() gives it.
  std::string output;  ///< Standard output and standard error.
};

/// Runs the case child.NAME in a process of its own, for cases that print or die.
ChildResult runChild(const std::string& name);
/// Fails unless the child's output matches the POSIX extended regular expression.
void expectOutput(const ChildResult& child, const std::string& pattern);

/// How the bytes of one element are to be read.
struct Format {
  size_t bytes;
  bool isFloat;
};

template <typename T>
constexpr Format kFormatOf{sizeof(T), std::is_floating_point_v<T> || std::is_same_v<T, _Float16>};

/// The three operands of `count` lanes, one array after another: every pair of edge values, then random bits.
std::vector<unsigned char> makeOperands(Format format, size_t count);

/// Fails unless the arrays agree. Floats may differ by `ulps` units in the last place, and any NaN equals any other.
/// `operands`, if given, come from makeOperands() and are quoted in the message.
void expectSame(Format format, const void* got, const void* want, size_t count, unsigned ulps,
                const void* operands = nullptr, Format operandFormat = {});

template <typename T>
void expectSame(const std::vector<T>& got, const std::vector<T>& want, unsigned ulps = 0) {
  EXPECT(got.size() == want.size());
  expectSame(kFormatOf<T>, got.data(), want.data(), got.size(), ulps);
}

/// Well-mixed bits that host and device can both compute.
constexpr uint32_t scramble(uint32_t x) {
  x = (x + 0x9e3779b9U) * 0x2c1b3c6dU;
  x = (x ^ (x >> 15)) * 0x297a2d39U;
  return x ^ (x >> 13);
}

/// {f(0), f(1), ..., f(count - 1)}
template <typename F>
auto tabulate(size_t count, F f) {
  std::vector<decltype(f(0U))> values(count);
  for (uint32_t i = 0; i < count; ++i) values[i] = f(i);
  return values;
}

}  // namespace hiptest
