// Usage: PROGRAM [--list] [AREA | AREA.CASE]...
#include "harness.h"

#include <regex.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <stdexcept>

namespace hiptest {
namespace {

struct Case {
  std::string area;
  std::string name;
  void (*run)();
};

std::vector<Case>& cases() {
  static std::vector<Case> all;
  return all;
}

uint64_t element(Format format, const void* array, size_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const unsigned char*>(array) + (index * format.bytes), format.bytes);
  return bits;
}

uint64_t signBit(Format format) { return uint64_t{1} << ((format.bytes * 8) - 1); }

uint64_t smallestNormal(Format format) {
  if (format.bytes == 2) return uint64_t{1} << 10;
  return uint64_t{1} << (format.bytes == 4 ? 23 : 52);
}

uint64_t infinity(Format format) { return signBit(format) - smallestNormal(format); }

uint64_t one(Format format) { return (infinity(format) >> 1) & infinity(format); }

bool agree(Format format, uint64_t got, uint64_t want, unsigned ulps) {
  if (got == want) return true;
  if (!format.isFloat) return false;
  const uint64_t sign = signBit(format);
  const uint64_t gotSize = got & ~sign;
  const uint64_t wantSize = want & ~sign;
  if (gotSize > infinity(format) || wantSize > infinity(format)) return std::min(gotSize, wantSize) > infinity(format);
  if (ulps == 0) return false;
  if (((got ^ want) & sign) != 0) return gotSize + wantSize <= ulps;
  return std::max(gotSize, wantSize) - std::min(gotSize, wantSize) <= ulps;
}

std::vector<uint64_t> edgeValues(Format format) {
  const uint64_t sign = signBit(format);
  const uint64_t all = ~uint64_t{0};
  if (!format.isFloat) {
    return {0,        1,          2,          3,           7,      31,       32,      33,
            63,       64,         0xff,       0x8000,      0xffff, all,      all - 1, 0x800000,
            0xffffff, 0x80000000, 0xffffffff, 0x100000000, sign,   sign - 1, sign + 1};
  }
  const uint64_t unit = smallestNormal(format);
  const uint64_t unity = one(format);
  const uint64_t inf = infinity(format);
  std::vector<uint64_t> values;
  // Zero, denormals, 0.5, around 1, 1.5, 2.5, the largest number, infinity and a quiet NaN.
  for (const uint64_t size : {uint64_t{0}, uint64_t{1}, unit - 1, unit, unity - unit, unity - 1, unity, unity + 1,
                              unity + (unit / 2), unity + unit + (unit / 4), inf - 1, inf, inf + (unit / 2)}) {
    values.insert(values.end(), {size, size | sign});
  }
  return values;
}

uint64_t randomValue(Format format, uint32_t seed) {
  const uint64_t bits = (uint64_t{scramble(seed)} << 32) | scramble(~seed);
  const uint32_t choice = scramble(seed ^ 0x55555555U);
  if (!format.isFloat) return choice % 2 == 0 ? bits : bits >> (choice % 64);
  // Three floats in four lie between 2^-6 and 2^6, where sums cancel and functions are interesting. None is a
  // signalling NaN, whose treatment C++ leaves open.
  const uint64_t unit = smallestNormal(format);
  const uint64_t exponent =
      choice % 4 == 0 ? (choice >> 2) % (infinity(format) / unit) : (one(format) / unit) - 6 + ((choice >> 2) % 12);
  return (bits & (signBit(format) | (unit - 1))) | (exponent * unit);
}

std::string hex(uint64_t bits) {
  std::string digits;
  for (; bits != 0 || digits.empty(); bits >>= 4) digits.insert(digits.begin(), "0123456789abcdef"[bits & 15]);
  return "0x" + digits;
}

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

bool passes(const Case& test) {
  say("RUN " + test.name);
  try {
    test.run();
  } catch (const std::exception& error) {
    say("FAIL " + test.name + ": " + error.what());
    return false;
  }
  say("PASS " + test.name);
  return true;
}

int runProgram(std::vector<std::string> wanted) {
  const bool listOnly = !wanted.empty() && wanted.front() == "--list";
  if (listOnly) wanted.erase(wanted.begin());
  const rlimit noCoreDumps{};
  setrlimit(RLIMIT_CORE, &noCoreDumps);
  int selected = 0;
  int failed = 0;
  for (const Case& test : cases()) {
    const bool named = std::any_of(wanted.begin(), wanted.end(),
                                   [&](const std::string& word) { return word == test.area || word == test.name; });
    if (wanted.empty() ? test.area == "child" : !named) continue;
    ++selected;
    if (listOnly) {
      say(test.name);
    } else if (!passes(test)) {
      ++failed;
    }
  }
  if (selected == 0) say("no case has that name; --list shows the names");
  return selected == 0 || failed > 0 ? 1 : 0;
}

}  // namespace

Registration::Registration(const char* area, const char* name, void (*run)()) noexcept {
  cases().push_back({area, std::string(area) + "." + name, run});
}

void fail(const std::string& why) { throw std::runtime_error(why); }

void expect(bool holds, const char* condition, int line) {
  if (!holds) fail("line " + std::to_string(line) + ": " + condition);
}

ChildResult runChild(const std::string& name) {
  std::array<int, 2> ends{};
  EXPECT(pipe(ends.data()) == 0);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  std::string self = "/proc/self/exe";
  std::string argument = "child." + name;
  const std::array<char*, 3> arguments{self.data(), argument.data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, self.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  ChildResult child{};
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; (size = read(ends[0], chunk.data(), chunk.size())) > 0;) {
    child.output.append(chunk.data(), static_cast<size_t>(size));
  }
  close(ends[0]);
  EXPECT(error == 0 && waitpid(pid, &child.status, 0) == pid);
  return child;
}

void expectOutput(const ChildResult& child, const std::string& pattern) {
  regex_t compiled;
  EXPECT(regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB) == 0);
  const bool found = regexec(&compiled, child.output.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  if (!found) fail("the child's output lacks /" + pattern + "/:\n" + child.output);
}

std::vector<unsigned char> makeOperands(Format format, size_t count) {
  const std::vector<uint64_t> edges = edgeValues(format);
  std::vector<unsigned char> bytes(3 * count * format.bytes);
  for (size_t lane = 0; lane < count; ++lane) {
    const std::array<size_t, 3> picks{lane, lane / edges.size(), scramble(static_cast<uint32_t>(lane))};
    for (size_t operand = 0; operand < 3; ++operand) {
      const size_t index = (operand * count) + lane;
      const uint64_t value = lane < edges.size() * edges.size() ? edges[picks[operand] % edges.size()]
                                                                : randomValue(format, static_cast<uint32_t>(index));
      std::memcpy(&bytes[index * format.bytes], &value, format.bytes);
    }
  }
  return bytes;
}

void expectSame(Format format, const void* got, const void* want, size_t count, unsigned ulps, const void* operands,
                Format operandFormat) {
  size_t wrong = 0;
  std::string examples;
  for (size_t i = 0; i < count; ++i) {
    if (agree(format, element(format, got, i), element(format, want, i), ulps) || ++wrong > 4) continue;
    examples +=
        "\n  [" + std::to_string(i) + "] is " + hex(element(format, got, i)) + ", not " + hex(element(format, want, i));
    for (size_t operand = 0; operands != nullptr && operand < 3; ++operand) {
      examples +=
          std::string("; ") + "abc"[operand] + "=" + hex(element(operandFormat, operands, (operand * count) + i));
    }
  }
  if (wrong > 0) fail(std::to_string(wrong) + " of " + std::to_string(count) + " values differ" + examples);
}

}  // namespace hiptest

int main(int argc, char** argv) { return hiptest::runProgram({argv + 1, argv + argc}); }
