#include "doctor/pattern.h"

#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>

#include "support/error.h"

namespace gfxrun::doctor {
namespace {

RE2::Options options(int64_t memoryLimit) {
  RE2::Options result(RE2::Latin1);
  result.set_case_sensitive(false);
  result.set_log_errors(false);
  result.set_max_mem(memoryLimit);
  return result;
}

std::string loosenSpaces(std::string_view pattern) {
  std::string result;
  bool inClass = false;
  bool escaped = false;
  for (const char c : pattern) {
    result += c;
    if (!escaped && c == ' ' && !inClass) result += '*';
    if (!escaped && (c == '[' || c == ']')) inClass = c == '[';
    escaped = !escaped && c == '\\';
  }
  return result;
}

}  // namespace

std::string_view Match::captured() const {
  const auto* group = std::find_if(groups_.begin() + 1, groups_.end(), [](auto text) { return !text.empty(); });
  return group == groups_.end() ? std::string_view() : *group;
}

Pattern::Pattern(std::string_view pattern)
    : expression_(std::make_shared<const RE2>(loosenSpaces(pattern), options(1 << 20))) {
  if (!expression_->ok()) fail("bad pattern {}: {}", pattern, expression_->error());
}

bool Pattern::matches(std::string_view text) const { return RE2::PartialMatch(text, *expression_); }

Match Pattern::find(std::string_view text, size_t start) const {
  Match match;
  std::array<re2::StringPiece, std::tuple_size_v<decltype(match.groups_)>> groups;
  const int count = std::min<int>(groups.size(), 1 + expression_->NumberOfCapturingGroups());
  match.found_ = expression_->Match(text, start, text.size(), RE2::UNANCHORED, groups.data(), count);
  if (!match) return match;
  for (int i = 0; i < count; ++i) match.groups_[i] = {groups[i].data(), groups[i].size()};
  match.position_ = groups[0].data() - text.data();
  return match;
}

std::vector<Match> Pattern::findAll(std::string_view text) const {
  constexpr size_t kMostMatches = 64;
  std::vector<Match> all;
  for (Match match = find(text); match && !match[0].empty() && all.size() < kMostMatches;
       match = find(text, match.end())) {
    all.push_back(match);
  }
  return all;
}

struct PatternSet::Compiled {
  RE2::Set set{options(64 << 20), RE2::UNANCHORED};
};

PatternSet::PatternSet(const std::vector<std::string>& patterns) {
  auto compiled = std::make_shared<Compiled>();
  for (const std::string& pattern : patterns) {
    if (std::string error; compiled->set.Add(loosenSpaces(pattern), &error) < 0) {
      fail("bad pattern {}: {}", pattern, error);
    }
  }
  if (!compiled->set.Compile()) fail("the patterns are too large to compile");
  compiled_ = std::move(compiled);
}

void PatternSet::find(std::string_view text, std::vector<int>& indices) const {
  indices.clear();
  // Asking only whether anything matches spares the common line an allocation.
  if (!compiled_->set.Match(text, nullptr)) return;
  compiled_->set.Match(text, &indices);
  std::ranges::sort(indices);
}

}  // namespace gfxrun::doctor
