#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace gfxrun::cli {

/// Writes to standard output. Throws Error if it cannot, so that a full disk is not mistaken for success.
void printOutput(std::string_view text);

/// Writes one line to standard error after `gfxrun: `, made safe for a terminal.
void printNote(std::string_view text);

/// Throws Error now if `path` could not be written later, when the work is done. Changes nothing.
void requireWritable(const std::filesystem::path& path);

/// Whether writing to one path would replace the other.
bool sameRegularFile(const std::filesystem::path& first, const std::filesystem::path& second);

/// Lays out rows in columns.
class Table {
 public:
  /// `alignments` has a `<` or a `>` for each column.
  Table(std::string alignments, std::vector<std::string> headings);

  void addRow(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  [[nodiscard]] std::string toString(std::string_view indent = {}) const;

 private:
  std::string alignments_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace gfxrun::cli
