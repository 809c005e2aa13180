#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "doctor/facts.h"

namespace gfxrun::doctor {

/// A small text file with no surrounding blanks or NULs. Empty if it cannot be read.
std::string readAttribute(const std::filesystem::path& path);
bool isPresent(const std::filesystem::path& path);
/// Sorted with `2` before `10`. Empty if the folder cannot be read.
std::vector<std::filesystem::path> listFolder(const std::filesystem::path& folder);

struct Hardware {
  bool hasTopology = false;
  bool hasBus = false;  ///< Whether the tree has a place where a card would show.
  std::vector<unsigned> renderMinors;
};

/// Fills in the GPUs and the system's memory from KFD's topology, DRM and the PCI bus.
Hardware readHardware(Facts& facts, const std::filesystem::path& root);

}  // namespace gfxrun::doctor
