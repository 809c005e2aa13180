#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace gfxrun::doctor {

/// Views into the searched text.
class Match {
 public:
  explicit operator bool() const { return found_; }
  /// Group 0 is the whole match. A group that took no part is empty.
  std::string_view operator[](size_t group) const { return groups_.at(group); }
  /// The first group after 0 that is not empty: the capture of whichever alternative matched.
  [[nodiscard]] std::string_view captured() const;
  [[nodiscard]] size_t position() const { return position_; }
  [[nodiscard]] size_t end() const { return position_ + groups_[0].size(); }

 private:
  friend class Pattern;
  std::array<std::string_view, 10> groups_;
  size_t position_ = 0;
  bool found_ = false;
};

/// A regular expression that runs in linear time and ignores letter case. A space in it stands for any number of
/// spaces, none included, so that padded and re-joined lines match; `\s` demands one.
class Pattern {
 public:
  explicit Pattern(std::string_view pattern);

  [[nodiscard]] bool matches(std::string_view text) const;
  [[nodiscard]] Match find(std::string_view text, size_t start = 0) const;
  [[nodiscard]] std::vector<Match> findAll(std::string_view text) const;

 private:
  std::shared_ptr<const re2::RE2> expression_;
};

/// Many patterns, searched for in one pass.
class PatternSet {
 public:
  explicit PatternSet(const std::vector<std::string>& patterns);

  /// Sets `indices` to those of the patterns that occur in `text`, in ascending order.
  void find(std::string_view text, std::vector<int>& indices) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace gfxrun::doctor
