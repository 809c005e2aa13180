// run_kernels BUNDLE MEMORY KERNELS ROUNDS WAVE_SIZE: runs one wave of kernel0, kernel1... on each of the memory file's
// equal parts, and writes the file back.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "hip/bare/hip.h"
#include "hip/harness.h"
#include "support/files.h"

extern "C" void __hipRegisterFunction(const void* file, const void* kernel, const char* name);

void hiptest::fail(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  std::_Exit(1);
}

void hiptest::expect(bool holds, const char* condition, int /*line*/) {
  if (!holds) fail(condition);
}

int main(int count, char** arguments) {
  EXPECT(count == 6);
  const std::string bundle = gfxrun::readFile(arguments[1]);
  const std::string words = gfxrun::readFile(arguments[2]);
  const std::string kernels(std::stoul(arguments[3]), 0);  // An address to know each by.
  const size_t roundBytes = words.size() / std::stoul(arguments[4]);
  const struct {
    uint64_t header;
    const char* bundle;
  } file{0, bundle.data()};

  void* memory = nullptr;
  hipMalloc(&memory, words.size());
  std::memcpy(memory, words.data(), words.size());
  for (size_t kernel = 0; kernel < kernels.size(); ++kernel) {
    __hipRegisterFunction(&file, &kernels[kernel], ("kernel" + std::to_string(kernel)).c_str());
    for (size_t offset = 0; offset < words.size(); offset += roundBytes) {
      const char* round = static_cast<char*>(memory) + offset;
      hipConfigureCall(1, std::stoul(arguments[5]), 0, nullptr);
      hipSetupArgument(static_cast<const void*>(&round), sizeof round, 0);
      hipLaunchByPtr(&kernels[kernel]);
    }
  }
  gfxrun::writeFileAtomically(arguments[2], std::string_view(static_cast<char*>(memory), words.size()));
}
