#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gfxrun::cli {

/// Writes to standard output. Throws Error if it cannot, so that a full disk is not mistaken for success.
void printOutput(std::string_view text);

/// Writes one line to standard error after `gfxrun: `, made safe for a terminal.
void printNote(std::string_view text);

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
