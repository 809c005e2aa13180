#pragma once

#include <span>
#include <string>

#include "doctor/diagnose.h"

namespace gfxrun::doctor {

/// What was seen, then the findings. Text from logs and files is made safe for a terminal.
std::string formatReport(const Facts& facts, std::span<const Finding> findings, bool colour);
std::string formatFindings(std::span<const Finding> findings, bool colour);

/// Whether the descriptor is a terminal whose user has not asked for plain text.
bool wantsColour(int descriptor);

/// Whether all of the examined code loads on this GPU and is right for it; no value if there is none to judge.
std::optional<bool> willRun(const Facts& facts, const Gpu& gpu);

}  // namespace gfxrun::doctor
