// The suppressions that gfxrun ships. Each was traced to the library's source, and covers only accesses that a caller's
// mistake cannot bring about.

#include "cli/check/harmless.h"

#include <fnmatch.h>

#include <array>

#include "support/text.h"

namespace gfxrun::cli {
namespace {

struct Harmless {
  std::string_view kind;
  const char* kernel;  ///< These two are globs.
  const char* message;
  std::string_view reason;
};

constexpr std::array kHarmless{
    Harmless{"global-race", "void rocblas_check_numerics_*_kernel<*", "* of 1 byte at *",
             "rocBLAS's check_numerics tests flags that other waves may be setting, and only ever sets them"},
    Harmless{"out-of-bounds", "fft_rtc_*", "read of * at LDS offset *",
             "rocFFT's idle work-items read past LDS, and store nothing"},
    Harmless{"uninitialized-read", "void mul_mat_q<(ggml_type)*", "read of * at LDS offset *",
             "ggml's mul_mat_q stores whole tiles in a workspace, and ignores their rows past the matrix"},
};

}  // namespace

std::string_view whyHarmless(const check::Finding& finding) {
  const std::string kernel = demangle(finding.kernel);
  for (const Harmless& known : kHarmless) {
    if (known.kind == finding.kind && fnmatch(known.kernel, kernel.c_str(), 0) == 0 &&
        fnmatch(known.message, finding.message.c_str(), 0) == 0)
      return known.reason;
  }
  return {};
}

}  // namespace gfxrun::cli
