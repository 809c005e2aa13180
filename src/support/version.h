#pragma once

#include <string_view>

namespace gfxrun {

std::string_view version();

}  // namespace gfxrun
