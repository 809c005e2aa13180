#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/text.h"

namespace gfxrun::doctor {

/// The non-empty pieces of `text` between any of the `separators`.
std::vector<std::string> splitWords(std::string_view text, std::string_view separators);

/// `text` as one word of a shell command.
std::string shellWord(std::string_view text);

}  // namespace gfxrun::doctor
