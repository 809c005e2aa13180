#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "support/error.h"

namespace gfxrun {

/// Succeeds if `action` throws an Error whose text holds `part`.
::testing::AssertionResult failsWith(std::string_view part, auto action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "the error was: " << error.what();
  }
  return ::testing::AssertionFailure() << "there was no error";
}

}  // namespace gfxrun
