#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/check/core/finding.h"

namespace gfxrun::cli {

/// Known findings, from files of `KIND:PATTERN` lines, and those that gfxrun knows to be harmless.
class Suppressions {
 public:
  /// Throws Error, naming the line, if a file is not such a file.
  Suppressions(std::span<const std::string> files, bool withDefaults);

  [[nodiscard]] bool covers(const check::Finding& finding) const;
  /// The reason of the default suppression that covers it, or nothing.
  [[nodiscard]] std::string_view defaultFor(const check::Finding& finding) const;
  /// As such a file, without the defaults.
  [[nodiscard]] std::string text() const;

 private:
  struct Rule {
    std::string kind;  ///< `*` for any.
    std::string pattern;
  };

  std::vector<Rule> rules_;
  bool withDefaults_;
};

}  // namespace gfxrun::cli
