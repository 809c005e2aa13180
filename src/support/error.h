#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace gfxrun {

/// A failure whose text is fit to show to a user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace gfxrun
