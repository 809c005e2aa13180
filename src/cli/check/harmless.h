#pragma once

#include <string_view>

#include "tools/check/core/finding.h"

namespace gfxrun::cli {

/// Why a finding in a library's kernel does no harm, if it is one of the known ones. Otherwise empty.
std::string_view whyHarmless(const check::Finding& finding);

}  // namespace gfxrun::cli
