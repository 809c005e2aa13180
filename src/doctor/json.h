#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "doctor/diagnose.h"

namespace gfxrun::doctor {

std::string reportAsJson(const Facts& facts, std::span<const Finding> findings);

/// A machine's GPUs, memory and ROCm variables. It holds no path, user name, host name or serial number.
std::string snapshotAsJson(const Facts& facts);
/// Throws Error if the file is not a snapshot.
Facts readSnapshot(const std::string& path);

/// The variables that a snapshot carries: those that steer ROCm and whose values cannot name a person or a machine.
bool isPortableVariable(std::string_view name, std::string_view value);

}  // namespace gfxrun::doctor
