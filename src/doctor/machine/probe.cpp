// Tries each GPU through the installed HIP runtime. HIP builds its own fill kernel for whatever target the GPU has, so
// the probe needs no GPU code of its own.

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <functional>
#include <sstream>
#include <thread>

#include "doctor/log/reader.h"
#include "doctor/machine/machine.h"
#include "doctor/pattern.h"
#include "doctor/text.h"
#include "support/error.h"
#include "support/file_descriptor.h"
#include "support/files.h"

namespace gfxrun::doctor {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::string_view kStepMark = "probe step: ";

void say(const std::string& line) {
  if (!writeAll(STDERR_FILENO, asBytes(line + "\n"))) ::_exit(EXIT_FAILURE);
}

/// HIP, in a child process. Each call is announced first, so that the parent knows where a silent child stands.
class Hip {
 public:
  explicit Hip(const std::string& path) : library_(::dlopen(path.c_str(), RTLD_NOW)) {
    if (library_ == nullptr) fail("{}", ::dlerror());
  }

  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const {
    say(fmt::format("{}{}", kStepMark, name));
    if (const int status = function<int(Arguments...)>(name)(arguments...); status != 0) {
      fail("{} returned {}", name, function<const char*(int)>("hipGetErrorName")(status));
    }
  }

 private:
  template <typename Function>
  Function* function(const char* name) const {
    void* address = ::dlsym(library_, name);
    if (address == nullptr) fail("the HIP runtime has no {}", name);
    return reinterpret_cast<Function*>(address);
  }

  void* library_;
};

void exercise(const Hip& hip, int device) {
  constexpr int kHostToDevice = 1;
  constexpr int kDeviceToHost = 2;
  constexpr int kFill = 0x5a5aa5a5;
  // Large enough that HIP does not write it from the CPU.
  std::vector<int> sent(size_t{1} << 16);
  std::vector<int> received(sent.size());
  std::ranges::generate(sent, [next = 0]() mutable { return ++next; });
  const size_t bytes = sent.size() * sizeof(int);
  void* buffer = nullptr;
  hip.call("hipSetDevice", device);
  hip.call("hipMalloc", &buffer, bytes);
  hip.call("hipMemcpy", buffer, sent.data(), bytes, kHostToDevice);
  hip.call("hipMemcpy", received.data(), buffer, bytes, kDeviceToHost);
  if (received != sent) fail("a copy came back with wrong values");
  hip.call("hipMemsetD32", buffer, kFill, sent.size());
  hip.call("hipDeviceSynchronize");
  hip.call("hipMemcpy", received.data(), buffer, bytes, kDeviceToHost);
  if (std::ranges::count(received, kFill) != std::ssize(received)) fail("a kernel gave wrong values");
}

struct Outcome {
  std::string output;
  bool timedOut = false;
  int status = 0;

  [[nodiscard]] bool succeeded() const { return !timedOut && status == 0; }

  [[nodiscard]] std::string describe(unsigned timeLimitSeconds) const {
    std::string step = "loading HIP";
    std::string complaint;
    for (const std::string& line : splitWords(output, "\n")) {
      line.starts_with(kStepMark) ? step = line.substr(kStepMark.size()) : complaint = line;
    }
    if (timedOut) return fmt::format("no answer to {} within {} s", step, timeLimitSeconds);
    if (WIFSIGNALED(status)) return fmt::format("{} in {}", strsignal(WTERMSIG(status)), step);
    return succeeded() ? "a copy and a kernel worked" : complaint;
  }
};

[[noreturn]] void beChild(int output, const std::function<void()>& work) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit noCore{};
  ::setrlimit(RLIMIT_CORE, &noCore);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  try {
    work();
    ::_exit(EXIT_SUCCESS);  // The runtime's exit handlers could hang too.
  } catch (const std::exception& error) {
    say(error.what());
    ::_exit(EXIT_FAILURE);
  }
}

Outcome inChild(unsigned timeLimitSeconds, const std::function<void()>& work) {
  constexpr size_t kMostOutput = 1 << 20;
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", std::strerror(errno));
  const FileDescriptor reader(ends[0]);
  FileDescriptor writer(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) fail("cannot start a probe: {}", std::strerror(errno));
  if (child == 0) beChild(writer.get(), work);
  writer.reset();

  Outcome outcome;
  auto deadline = Clock::now() + std::chrono::seconds(timeLimitSeconds);
  for (bool ended = false;;) {
    pollfd readable{.fd = reader.get(), .events = POLLIN, .revents = 0};
    std::array<char, 4096> buffer{};
    const ssize_t size =
        ::poll(&readable, 1, ended ? 0 : 20) > 0 ? ::read(reader.get(), buffer.data(), buffer.size()) : -1;
    if (size > 0 && outcome.output.size() < kMostOutput) outcome.output.append(buffer.data(), size);
    if (ended && size <= 0) break;
    if (size == 0) std::this_thread::sleep_for(5ms);
    ended = ended || ::waitpid(child, &outcome.status, WNOHANG) != 0;
    if (Clock::now() < deadline) continue;
    if (outcome.timedOut || ended) break;  // A process that is stuck in the driver cannot even be killed.
    outcome.timedOut = true;
    ::kill(child, SIGKILL);
    deadline += 1s;
  }
  return outcome;
}

/// What the runtime says about a failure is read like any other log.
void absorb(Facts& facts, const Outcome& outcome, const std::string& evidence) {
  std::istringstream output(outcome.output);
  for (const auto& [sign, quotes] : readLog(output).signs) {
    if (sign > Sign::NotANumber) facts.note(sign, evidence);
  }
}

}  // namespace

void probeGpus(Facts& facts, unsigned timeLimitSeconds) {
  const auto known = facts.libraries.find("libamdhip64");
  if (known == facts.libraries.end()) fail("--probe needs the HIP runtime, and no libamdhip64.so is installed");
  const std::string& path = known->second;

  const Outcome census = inChild(timeLimitSeconds, [&] {
    int count = 0;
    Hip(path).call("hipGetDeviceCount", &count);
    say(fmt::format("devices: {}", count));
  });
  if (!census.succeeded()) {
    const std::string evidence = "probe: " + census.describe(timeLimitSeconds);
    facts.note(census.timedOut ? Sign::NeverAnswered : Sign::ProbeFailed, evidence);
    absorb(facts, census, evidence);
    return;
  }
  const unsigned count = parseUnsigned(Pattern(R"(devices: (\d+))").find(census.output)[1]).value_or(0);
  const std::vector<unsigned> visible = applyMasks(facts, facts.gpus.size()).indices;
  for (unsigned device = 0; device < count; ++device) {
    const Outcome outcome = inChild(timeLimitSeconds, [&] { exercise(Hip(path), static_cast<int>(device)); });
    // Under WSL, only the runtime knows of the GPUs.
    Gpu& gpu = device < visible.size() ? facts.gpus[visible[device]]
                                       : facts.gpus.emplace_back(Gpu{.name = fmt::format("HIP device {}", device)});
    gpu.probe = outcome.describe(timeLimitSeconds);
    gpu.asleep = gpu.asleep || outcome.timedOut;
    if (outcome.succeeded()) continue;
    const std::string evidence =
        fmt::format("probe of GPU {}, {}: {}", gpu.index.value_or(device), gpu.describe(), gpu.probe);
    facts.note(outcome.timedOut ? Sign::NeverAnswered : Sign::ProbeFailed, evidence);
    absorb(facts, outcome, evidence);
  }
}

}  // namespace gfxrun::doctor
