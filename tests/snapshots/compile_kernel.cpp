// compile_kernel CODE_OBJECT KERNEL WIDTH HEIGHT FORM: prints what the translator makes of a kernel for groups of that
// size. FORM is `avx2` or `avx512` for raw machine code, whatever this host has, or `ir` for what goes into LLVM.

#include <fmt/core.h>

#include <cstring>
#include <string>

#include "abi/wave_context.h"
#include "support/error.h"
#include "support/files.h"
#include "translator/products.h"

int main(int count, char** arguments) try {
  using namespace gfxrun;
  if (count != 6) fail("wrong number of arguments");
  const std::string elf = readFile(arguments[1]);
  const binary::CodeObject object(asBytes(elf));
  const binary::Kernel* kernel = object.findKernel(arguments[2]);
  if (kernel == nullptr) fail("there is no such kernel");
  const auto size = [&](int index) { return static_cast<uint16_t>(std::stoul(arguments[index])); };
  const std::string_view form = arguments[5];
  translator::FunctionInHand inHand;
  std::string made =
      translator::make(object,
                       {.address = kernel->descriptorAddress,
                        .variant = {.groupSize = {size(3), size(4), 1}, .leastLdsSize = kernel->descriptor.ldsSize},
                        .kind = form == "ir" ? abi::RequestKind::IrText : abi::RequestKind::HostCode,
                        .isa = form == "avx2" ? abi::HostIsa::Avx2 : abi::HostIsa::Avx512Vnni},
                       inHand);
  if (form != "ir") {
    abi::HostCodeHeader header;
    std::memcpy(&header, made.data(), sizeof header);
    if (header.pieces != 0) fail("the kernel is compiled in {} pieces", header.pieces);
    made = made.substr(header.entry, header.codeSize);
  }
  return std::fwrite(made.data(), 1, made.size(), stdout) == made.size() ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "compile_kernel: {}\n", error.what());
  return 1;
}
