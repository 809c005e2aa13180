#pragma once

#include <functional>
#include <iosfwd>
#include <string>

namespace gfxrun::doctor {

/// A line as the program printed it.
struct Line {
  std::string text;
  size_t number = 0;  ///< Where it starts in the file.
};

/// Undoes what happens to text between a program and a bug report: UTF-16, CRLF, colours, timestamps, container
/// prefixes, quoting and wrapping. Memory is bounded; a very long line arrives in overlapping pieces.
void readLines(std::istream& input, const std::function<void(const Line&)>& consume);

/// A whole file as UTF-8, whether it was saved as that or as UTF-16.
std::string decodeText(std::string_view bytes);

}  // namespace gfxrun::doctor
