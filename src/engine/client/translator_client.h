#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "abi/protocol.h"
#include "binary/code_object.h"
#include "engine/client/cache.h"
#include "engine/client/translator_process.h"

namespace gfxrun::engine {

/// A copy of a code object.
class ObjectCode {
 public:
  /// Throws Error if it is damaged.
  explicit ObjectCode(std::span<const std::byte> elf) : bytes_(elf.begin(), elf.end()), object_(bytes_) {}

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] const binary::CodeObject& object() const { return object_; }
  [[nodiscard]] abi::ObjectHash hash() const;

 private:
  std::vector<std::byte> bytes_;
  binary::CodeObject object_;
  mutable std::once_flag hashed_;
  mutable abi::ObjectHash hash_{};
};

/// Gets translations from the cache or from a translator process. Any thread may call it; requests at the same time
/// go to different processes.
class TranslatorClient {
 public:
  TranslatorClient();

  /// Without the cache. Throws Error if the translator fails.
  std::string ask(const ObjectCode& code, const abi::Request& request);
  /// Through the cache.
  std::string get(const ObjectCode& code, const abi::Request& request);
  [[nodiscard]] std::optional<std::string> cached(const ObjectCode& code, const abi::Request& request) const;

  /// Notes in the cache how long runs have done without this translation, for later ones to see if this one never
  /// makes it.
  void noteSecondsWithout(const ObjectCode& code, const abi::Request& request, double seconds);
  [[nodiscard]] double secondsWithout(const ObjectCode& code, const abi::Request& request) const;

 private:
  [[nodiscard]] std::string keyOf(const ObjectCode& code, const abi::Request& request) const;

  Cache cache_;
  std::string identity_;  ///< Of the translator's build. Without it nothing is cached.
  std::mutex mutex_;
  std::vector<std::unique_ptr<TranslatorProcess>> idle_;
};

/// abi::RequestKind::HostFrames; empty if the file cannot be read.
std::string askHostFrames(TranslatorProcess& process, std::string_view path, uint64_t address);

}  // namespace gfxrun::engine
