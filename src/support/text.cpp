#include "support/text.h"

#include <cxxabi.h>
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <numeric>

namespace gfxrun {
namespace {

size_t editDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

/// The length of the first character if it is valid UTF-8 and harmless to show, else 0.
size_t printableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) return 0;
    code = code << 6 | (c & 0x3f);
  }
  // Below these a character is overlong or, with two bytes, a C1 control.
  constexpr std::array<uint32_t, 5> kSmallest{0, 0, 0xa0, 0x800, 0x10000};
  const bool valid = code >= kSmallest[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  const bool movesText = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return valid && !movesText ? length : 0;
}

}  // namespace

std::string toLowerCase(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return result;
}

std::string_view trimBlanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::vector<std::string_view> splitText(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string joinText(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::optional<uint64_t> parseUnsigned(std::string_view text, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<uint64_t> parseByteSize(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  const std::string unit = toLowerCase(trimBlanks({end, text.end()}));
  if (!unit.empty() && unit != "b") {
    const size_t power = std::string_view("kmgt").find(unit.front());
    const std::string_view rest = std::string_view(unit).substr(1);
    if (power == std::string_view::npos || (!rest.empty() && rest != "b" && rest != "ib")) return std::nullopt;
    value *= static_cast<double>(uint64_t{1024} << (10 * power));
  }
  if (value >= 0 && value < 0x1p64) return static_cast<uint64_t>(value);
  return std::nullopt;
}

std::string formatByteSize(uint64_t bytes) {
  constexpr auto kUnits = std::to_array<std::string_view>({"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"});
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.{}g} {}", value, value >= 999.5 ? 4 : 3, kUnits[unit]);
}

std::string countOf(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string_view nearestText(std::string_view text, std::span<const std::string_view> candidates) {
  const auto nearest = std::ranges::min_element(
      candidates, {}, [&](std::string_view candidate) { return editDistance(text, candidate); });
  return nearest == candidates.end() ? std::string_view() : *nearest;
}

std::string terminalSafe(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const size_t length = printableLength(text);
    if (length == 0) safe += fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
    safe += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

std::string demangle(std::string_view symbol) {
  std::string name(symbol);
  // Without this test, a kernel named `f` would read as the type `float`.
  if (!symbol.starts_with("_Z")) return name;
  while (true) {
    const std::unique_ptr<char, decltype(&std::free)> demangled(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
    if (demangled) return demangled.get();
    // Older demanglers know _Float16 only as `half`.
    constexpr std::string_view kFloat16 = "DF16_";
    const size_t position = name.find(kFloat16);
    if (position == std::string::npos) return std::string(symbol);
    name.replace(position, kFloat16.size(), "Dh");
  }
}

bool matchesSymbol(const std::string& pattern, std::string_view symbol) {
  const auto matches = [&](const std::string& name) {
    return name.find(pattern) != std::string::npos || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return matches(std::string(symbol)) || matches(demangle(symbol));
}

}  // namespace gfxrun
