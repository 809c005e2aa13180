#include "cli/output.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "support/files.h"
#include "support/text.h"

namespace gfxrun::cli {

namespace fs = std::filesystem;

void printOutput(std::string_view text) {
  if (!writeAll(STDOUT_FILENO, asBytes(text))) failOnFile("write to", "standard output");
}

void printNote(std::string_view text) {
  // If standard error is gone, there is nowhere left to complain.
  static_cast<void>(writeAll(STDERR_FILENO, asBytes(fmt::format("gfxrun: {}\n", terminalSafe(text)))));
}

void requireWritable(const fs::path& path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::is_directory(status) || !path.has_filename()) {
    errno = EISDIR;
    failOnFile("write", path);
  }
  if (fs::exists(status) && ::access(path.c_str(), W_OK) != 0) failOnFile("write", path);
  if (!fs::exists(status) && ::access((path.parent_path() / ".").c_str(), W_OK) != 0) failOnFile("write", path);
}

bool sameRegularFile(const fs::path& first, const fs::path& second) {
  std::error_code ignored;
  if (first.empty() || second.empty() || fs::is_other(first, ignored)) return false;
  return fs::weakly_canonical(fs::absolute(first), ignored) == fs::weakly_canonical(fs::absolute(second), ignored);
}

Table::Table(std::string alignments, std::vector<std::string> headings)
    : alignments_(std::move(alignments)), rows_{std::move(headings)} {}

std::string Table::toString(std::string_view indent) const {
  std::vector<size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - row[column].size(), ' ');
      line += (alignments_[column] == '>' ? padding + row[column] : row[column] + padding) + "  ";
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace gfxrun::cli
