#include "cli/cuda_check.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "engine/cuda/driver.h"
#include "support/error.h"
#include "support/file_descriptor.h"

namespace gfxrun::cli {

void requireCudaCard() {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) return;  // The engine checks again when it starts.
  const FileDescriptor answer(ends[0]);
  // In a child, because the driver starts threads, and they would take the signals that we pass on to the program.
  const pid_t child = ::fork();
  if (child == 0) {
    try {
      const engine::cuda::Driver driver;
    } catch (const Error& error) {
      ::_exit(::write(ends[1], error.what(), std::strlen(error.what())) > 0 ? 0 : 1);
    }
    ::_exit(0);
  }
  ::close(ends[1]);
  std::array<char, 512> complaint{};
  if (child < 0 || ::waitpid(child, nullptr, 0) != child) return;
  if (::read(answer.get(), complaint.data(), complaint.size() - 1) > 0) throw Error(complaint.data());
}

}  // namespace gfxrun::cli
