#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <semaphore>
#include <span>

#include "abi/ptx_protocol.h"
#include "engine/client/translator_client.h"
#include "engine/cuda/courier.h"
#include "engine/cuda/memory.h"
#include "engine/engine.h"
#include "engine/reports.h"

namespace gfxrun::engine::cuda {

/// Through the cache. A kernel gets the scratch that its descriptor asks for, if that is more than `options` has.
abi::PtxKernel translate(TranslatorClient& translator, const ObjectCode& code, const binary::Kernel& kernel,
                         abi::PtxOptions options, ir::PassSet leftOut);

/// What all of a process's launches share.
struct Shared {
  Host host;
  ir::PassSet leftOut;
  TranslatorClient translator;
  Memory memory;
  std::shared_ptr<Courier> courier;
  std::counting_semaphore<> idleCores;  ///< For preparing kernels ahead of their launches.
};

/// One kernel, in those of its forms that launches have needed.
class Kernel {
 public:
  Kernel(Shared& shared, std::shared_ptr<const ObjectCode> object, const binary::Kernel& kernel)
      : code(std::move(object)), source(kernel), shared_(shared) {}
  ~Kernel();
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  struct Ready {
    Handle function;
    unsigned threads;
    uint32_t kernargBytes;
    bool callsHost;
  };
  /// Translates and loads it, unless that was done. `arguments` reach as far as their memory does.
  Ready prepare(const Context& cuda, const Launch& launch, std::span<const std::byte> arguments);

  [[nodiscard]] KernelName name() const { return {source.name, code->object().targetId().processor}; }

  const std::shared_ptr<const ObjectCode> code;
  const binary::Kernel& source;
  std::atomic<bool> isForeseen = false;  ///< Some thread prepares it, or has done so.
  std::atomic<bool> hasStarted = false;

 private:
  struct Form {
    abi::PtxKernel ptx;
    std::map<unsigned, Handle> functions;  ///< By the most threads that a block of each can have.
  };

  Form& formFor(abi::PtxOptions options);
  Handle load(const Context& cuda, Form& form, unsigned threads);

  Shared& shared_;
  std::mutex mutex_;
  std::map<uint32_t, Form> forms_;
  std::vector<Handle> modules_;
};

/// The most blocks of one CUDA launch.
inline constexpr std::array<uint32_t, 3> kMostBlocks{INT32_MAX, UINT16_MAX, UINT16_MAX};
/// Shared memory beyond a launch's LDS, for kernels that fetch ahead past its end.
inline constexpr uint32_t kLdsSlack = 256;

}  // namespace gfxrun::engine::cuda
