#pragma once

#include <string>
#include <vector>

#include "cli/process.h"

namespace gfxrun::cli {

/// Parses gfxrun's arguments, without its own name, and executes the command that they name.
ExitStatus runCommandLine(const std::vector<std::string>& arguments);

}  // namespace gfxrun::cli
