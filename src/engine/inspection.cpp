#include "engine/inspection.h"

#include <array>

#include "engine/cuda/listing.h"
#include "engine/settings.h"
#include "engine/translator_client.h"
#include "support/error.h"

namespace gfxrun::engine {
namespace {

std::string askAbout(const ObjectCode& code, const std::string& name, ir::Product product) {
  static TranslatorClient translator;
  const binary::Kernel* kernel = code.object().findKernel(name);
  if (kernel == nullptr) fail("the code object has no kernel {}", name);
  const Settings settings;
  return translator.ask(
      code,
      {.address = kernel->descriptorAddress, .product = product, .isa = settings.isa, .optimize = settings.optimize});
}

}  // namespace

std::vector<std::string> findKernelProblems(std::span<const std::byte> elf, std::span<const std::string> kernels) {
  const ObjectCode code(elf);
  std::vector<std::string> problems;
  for (const std::string& name : kernels) problems.push_back(askAbout(code, name, ir::Product::Problems));
  return problems;
}

std::string makeListing(ListingForm form, std::span<const ChosenKernels> objects) {
  if (form == ListingForm::Ptx) return cuda::makeModule(objects);
  constexpr std::array kProducts{ir::Product::AssemblyText, ir::Product::IrText, ir::Product::LlvmText};
  std::string text;
  for (const ChosenKernels& chosen : objects) {
    const ObjectCode code(chosen.elf);
    for (const std::string& name : chosen.names)
      text += askAbout(code, name, kProducts.at(static_cast<size_t>(form))) + "\n";
  }
  return text;
}

}  // namespace gfxrun::engine
