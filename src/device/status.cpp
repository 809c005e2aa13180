#include "device/status.h"

#include <cstdio>
#include <cstdlib>

namespace gfxrun::device {

void warn(std::string_view message) {
  const std::string line = fmt::format("{}{}{}", message.starts_with("gfxrun") ? "" : "gfxrun: ", message,
                                       message.ends_with('\n') ? "" : "\n");
  std::fwrite(line.data(), 1, line.size(), stderr);
  std::fflush(stderr);
}

void flushProgramOutput() {
  if (ftrylockfile(stdout) == 0) {
    std::fflush(stdout);
    funlockfile(stdout);
  }
}

void abortProgram() {
  flushProgramOutput();
  std::abort();
}

}  // namespace gfxrun::device
