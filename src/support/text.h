#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gfxrun {

/// ASCII only, whatever the program's locale is.
std::string toLowerCase(std::string_view text);
std::string_view trimBlanks(std::string_view text);

/// Keeps empty parts, so there is always at least one.
std::vector<std::string_view> splitText(std::string_view text, char separator);
std::string joinText(std::span<const std::string> parts, std::string_view separator);

/// Empty unless all of `text` is one number that fits.
std::optional<uint64_t> parseUnsigned(std::string_view text, int base = 10);

/// Reads `4096`, `512M`, `1.5G` or `8GiB`. Units are powers of 1024.
std::optional<uint64_t> parseByteSize(std::string_view text);
/// `512 B`, `1.5 MiB`, `24 GiB`.
std::string formatByteSize(uint64_t bytes);

/// `1 kernel`, `2 kernels`.
std::string countOf(uint64_t count, std::string_view noun);

/// The candidate that the fewest edits turn `text` into; the first of them if several tie.
std::string_view nearestText(std::string_view text, std::span<const std::string_view> candidates);

/// Writes control characters, line ends, direction overrides and invalid UTF-8 as `\xNN`, so that text from a file
/// or a user cannot drive the terminal. The result is valid UTF-8.
std::string terminalSafe(std::string_view text);

/// A C++ symbol as its source spells it; any other name unchanged.
std::string demangle(std::string_view symbol);

/// Whether `pattern` is a part of the symbol or of its demangled form, or a shell glob for the whole of either.
bool matchesSymbol(const std::string& pattern, std::string_view symbol);

}  // namespace gfxrun
