#pragma once

#include <span>
#include <string_view>

#include "doctor/facts.h"

namespace gfxrun::doctor {

/// One way in which a log shows a sign.
struct Wording {
  Sign sign;
  std::string_view pattern;
  std::string_view unless = {};  ///< A line that also matches this does not count.
};

std::span<const Wording> allWordings();

}  // namespace gfxrun::doctor
