#pragma once

#include <iosfwd>

#include "doctor/facts.h"

namespace gfxrun::doctor {

/// The facts in terminal output, dmesg, rocminfo or a whole issue thread. Nothing is read from this machine.
Facts readLog(std::istream& input);

}  // namespace gfxrun::doctor
