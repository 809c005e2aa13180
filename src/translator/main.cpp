// The helper program that holds LLVM. The runtime starts it with a socket, and it ends when that closes.

#include <fmt/core.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <thread>

#include "support/files.h"
#include "support/wire.h"
#include "translator/debug_info/source_lines.h"
#include "translator/products.h"

namespace {

using namespace gfxrun;

struct KnownObject {
  KnownObject(abi::ObjectHash key, std::string contents)
      : hash(key), bytes(std::move(contents)), object(asBytes(bytes)) {}

  abi::ObjectHash hash;
  std::string bytes;
  binary::CodeObject object;
  translator::FunctionInHand inHand;
};

std::pair<abi::Outcome, std::string> answer(std::list<KnownObject>& recent, std::string_view message) {
  constexpr size_t kMostObjects = 8;
  WireReader reader(message);
  const auto request = reader.read<abi::Request>();
  const auto hash = reader.read<abi::ObjectHash>();
  if (request.kind == abi::RequestKind::HostFrames)
    return {abi::Outcome::Done, translator::hostFrames(reader.read<std::string>(), request.address)};
  if (auto bytes = reader.read<std::string>(); !bytes.empty()) recent.emplace_front(hash, std::move(bytes));
  const auto found = std::ranges::find(recent, hash, &KnownObject::hash);
  if (found == recent.end()) return {abi::Outcome::NeedsObject, {}};
  recent.splice(recent.begin(), recent, found);
  if (recent.size() > kMostObjects) recent.pop_back();
  return {abi::Outcome::Done, translator::make(recent.front().object, request, recent.front().inHand)};
}

bool reply(abi::Outcome outcome, const std::string& bytes) {
  WireWriter writer;
  writer(outcome);
  writer(bytes);
  return abi::sendMessage(abi::kTranslatorSocket, writer.take());
}

/// A compilation that nobody waits for any more should not go on using the machine.
void exitWhenAbandoned() {
  pollfd socket{abi::kTranslatorSocket, POLLRDHUP, 0};
  while (poll(&socket, 1, -1) <= 0) continue;
  _exit(0);
}

/// Some passes, ours and LLVM's, follow a chain of operands as long as the kernel.
void allowDeepRecursion() {
  constexpr rlim_t kWanted = 120 << 20;  // The kernel keeps this much room below every stack.
  rlimit stack{};
  getrlimit(RLIMIT_STACK, &stack);
  stack.rlim_cur = std::min(std::max(stack.rlim_cur, kWanted), stack.rlim_max);
  setrlimit(RLIMIT_STACK, &stack);
}

}  // namespace

int main() {
  if (struct stat status{}; fstat(abi::kTranslatorSocket, &status) != 0 || !S_ISSOCK(status.st_mode)) {
    fmt::print(stderr, "This is a part of gfxrun, which starts it when it is needed. Try `gfxrun inspect`.\n");
    return 2;
  }
  std::thread(exitWhenAbandoned).detach();
  allowDeepRecursion();
  translator::onFatalLlvmError([](const char* reason) {
    reply(abi::Outcome::Failed, fmt::format("LLVM failed: {}", reason));
    _exit(1);
  });
  std::list<KnownObject> recent;
  while (const auto message = abi::receiveMessage(abi::kTranslatorSocket)) {
    std::pair<abi::Outcome, std::string> result;
    try {
      result = answer(recent, *message);
    } catch (const std::exception& error) {
      result = {abi::Outcome::Failed, error.what()};
    }
    if (!reply(result.first, result.second)) break;
  }
  _exit(0);
}
