#include "engine/client/warming.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "engine/client/translator_client.h"
#include "engine/client/variants.h"
#include "engine/settings.h"
#include "support/error.h"

namespace gfxrun::engine {
namespace {

/// The variant that a launch through HIP or OpenCL will ask for.
ir::Variant variantFor(const WarmingJob& job, const binary::Kernel& kernel) {
  constexpr unsigned kFirstVersionWithSizeArgument = 5;
  if (job.groupSize[0] == 0) return {};
  const bool hasArgument = job.code->object().version() >= kFirstVersionWithSizeArgument;
  return {.groupSize = job.groupSize,
          .groupSizeArgument = hasArgument ? groupSizeArgumentOf(kernel.descriptor).value_or(0) : uint16_t{0},
          .leastLdsSize = kernel.descriptor.ldsSize};
}

}  // namespace

void warmCache(std::span<const WarmingJob> jobs, WarmingOptions options,
               const std::function<void(const WarmingJob&, const std::string& problem)>& finished) {
  const Settings settings;
  const abi::HostIsa isa = options.portable ? abi::HostIsa::Avx2 : settings.isa;
  if (isa == abi::HostIsa::Sse2) fail("this processor has no AVX2, so it only interprets; use --portable for others");
  TranslatorClient translator;
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  const auto work = [&] {
    for (size_t index = next++; index < jobs.size(); index = next++) {
      const WarmingJob& job = jobs[index];
      const binary::Kernel& kernel = *job.code->object().findKernel(job.kernel);
      const abi::Request request{.address = kernel.descriptorAddress,
                                 .variant = variantFor(job, kernel),
                                 .kind = abi::RequestKind::HostCode,
                                 .isa = isa,
                                 .leftOut = settings.leftOut,
                                 .pieceSize = settings.pieceSize};
      std::string problem;
      try {
        translator.get(*job.code, request);
      } catch (const Error& error) {
        problem = error.what();
      }
      // A run only loses time when the cache fails, and keeps quiet. Here the cache is the whole point.
      if (problem.empty() && !translator.cached(*job.code, request)) {
        next = jobs.size();
        fail("the cache did not keep the code; see whether GFXRUN_CACHE_DIR, or else ~/.cache/gfxrun, can be written");
      }
      const std::lock_guard lock(mutex);
      finished(job, problem);
    }
  };
  std::vector<std::future<void>> workers(std::min<size_t>(options.threads.value_or(settings.threads), jobs.size()));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace gfxrun::engine
