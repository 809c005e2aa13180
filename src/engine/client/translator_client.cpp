#include "engine/client/translator_client.h"

#include <xxhash.h>

#include "abi/wave_context.h"
#include "support/files.h"
#include "support/install_paths.h"
#include "support/wire.h"

namespace gfxrun::engine {
namespace {

constexpr const char* kWanted = "wanted";

std::string encode(const ObjectCode& code, const abi::Request& request, bool withObject) {
  WireWriter writer;
  writer(request);
  writer(code.hash());
  writer(withObject ? asText(code.bytes()) : std::string_view());
  return writer.take();
}

}  // namespace

abi::ObjectHash ObjectCode::hash() const {
  std::call_once(hashed_, [this] {
    const XXH128_hash_t hash = XXH3_128bits(bytes_.data(), bytes_.size());
    hash_ = {hash.low64, hash.high64};
  });
  return hash_;
}

TranslatorClient::TranslatorClient() {
  const std::filesystem::path path = privateDirectory() / "gfxrun-translator.id";
  if (std::error_code ignored; std::filesystem::exists(path, ignored)) identity_ = readFile(path);
}

std::string TranslatorClient::ask(const ObjectCode& code, const abi::Request& request) {
  // One that was idle may have been killed meanwhile, so only the death of a new one is this request's doing.
  for (bool isNew = false; !isNew;) {
    std::unique_ptr<TranslatorProcess> process;
    if (const std::lock_guard lock(mutex_); !idle_.empty()) {
      process = std::move(idle_.back());
      idle_.pop_back();
    }
    isNew = !process;
    if (isNew) process = std::make_unique<TranslatorProcess>();
    for (const bool withObject : {false, true}) {
      const auto answer = process->exchange(encode(code, request, withObject));
      if (!answer) break;
      WireReader reader(*answer);
      const auto outcome = reader.read<abi::Outcome>();
      if (outcome == abi::Outcome::NeedsObject) continue;
      const std::lock_guard lock(mutex_);
      idle_.push_back(std::move(process));
      if (outcome == abi::Outcome::Failed) throw Error(reader.read<std::string>());
      return reader.read<std::string>();
    }
  }
  fail("the translator ended unexpectedly");
}

std::string askHostFrames(TranslatorProcess& process, std::string_view path, uint64_t address) {
  WireWriter writer;
  writer(abi::Request{.address = address, .kind = abi::RequestKind::HostFrames});
  writer(abi::ObjectHash{});
  writer(path);
  const std::optional<std::string> answer = process.exchange(writer.take());
  if (!answer) return {};
  WireReader reader(*answer);
  return reader.read<abi::Outcome>() == abi::Outcome::Done ? reader.read<std::string>() : "";
}

std::string TranslatorClient::keyOf(const ObjectCode& code, const abi::Request& request) const {
  return identity_ + encode(code, request, false);
}

std::optional<std::string> TranslatorClient::cached(const ObjectCode& code, const abi::Request& request) const {
  return identity_.empty() ? std::nullopt : cache_.read(keyOf(code, request));
}

void TranslatorClient::noteSecondsWithout(const ObjectCode& code, const abi::Request& request, double seconds) {
  WireWriter writer;
  writer(seconds);
  if (!identity_.empty()) cache_.write(keyOf(code, request) + kWanted, writer.take());
}

double TranslatorClient::secondsWithout(const ObjectCode& code, const abi::Request& request) const {
  const auto noted = identity_.empty() ? std::nullopt : cache_.read(keyOf(code, request) + kWanted);
  return noted ? WireReader(*noted).read<double>() : 0;
}

std::string TranslatorClient::get(const ObjectCode& code, const abi::Request& request) {
  if (auto known = cached(code, request)) return std::move(*known);
  std::string made = ask(code, request);
  if (request.kind == abi::RequestKind::HostCode && request.piece == 0) {
    // Each piece is cached by itself too, so a run that ends meanwhile leaves the next one less to do.
    const uint32_t pieces = WireReader(made).read<abi::HostCodeHeader>().pieces;
    for (abi::Request next = request; next.piece++ < pieces;) made += get(code, next);
  }
  if (!identity_.empty()) cache_.write(keyOf(code, request), made);
  return made;
}

}  // namespace gfxrun::engine
