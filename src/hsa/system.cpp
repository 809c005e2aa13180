// Start-up, shut-down, and what HSA says of the system as a whole.

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>

#include "device/clock.h"
#include "hsa/api.h"
#include "support/environment.h"
#include "support/process_note.h"
#include "support/version.h"

namespace gfxrun::hsa {
namespace {

/// The little that a forked child needs in order to exit: HIP waits for a handler of an inherited signal then.
struct AfterFork {
  device::AddressSpace space;
  engine::MemoryMap map;
  device::SignalPool signals{space, map};
  device::Watcher handlers{"gfxrun-handlers", signals};
};

// Nothing here has a constructor or a destructor to run: the library is preloaded into programs that never use it.
struct Process {
  std::mutex mutex;
  unsigned users = 0;
  Runtime* made = nullptr;
  std::atomic<Runtime*> open = nullptr;
  bool forkedWhileOpen = false;
  bool forkExplained = false;
  AfterFork* afterFork = nullptr;
  bool hooked = false;
};
constinit Process process;

bool isForked() { return process.forkedWhileOpen && process.made == nullptr; }

void flushAtExit() {
  if (process.made != nullptr) process.made->engine().flushReports();
}

// The child gets a runtime of its own if it calls hsa_init. The parent's is left as it lies, locks and all.
void detachChild() {
  if (process.made != nullptr) process.made->markInherited();
  const bool wasOpen = process.open != nullptr || process.forkedWhileOpen;
  new (&process) Process{.forkedWhileOpen = wasOpen, .hooked = true};
}

/// Lets `gfxrun run` explain a failure. Without the note, only that explanation is lost.
void leaveNote() try {
  if (const std::string folder = variableOr("GFXRUN_REPORT_DIR"); !folder.empty()) writeProcessNote(folder);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

void start() {
  if (process.made == nullptr) process.made = new Runtime(engine::makeEngine);
  process.made->open([](const char* name) { return std::getenv(name); });
  if (!std::exchange(process.hooked, true)) {
    pthread_atfork(nullptr, nullptr, detachChild);
    std::atexit(flushAtExit);
  }
  process.open = process.made;
}

constexpr uint16_t kLoaderMinorVersion = 3;

bool hasExtension(uint16_t extension, uint16_t major) {
  constexpr uint16_t kLastAmdExtension = 0x203;
  require(extension <= HSA_EXTENSION_STD_LAST ||
          (extension >= HSA_AMD_FIRST_EXTENSION && extension <= kLastAmdExtension));
  return extension == HSA_EXTENSION_AMD_LOADER && major == 1;
}

void answerSystem(const Runtime& runtime, int attribute, const Answer& answer) {
  switch (attribute) {
    case HSA_SYSTEM_INFO_VERSION_MAJOR:
    case HSA_SYSTEM_INFO_VERSION_MINOR:
    case kSystemInterfaceMajor: return answer.as<uint16_t>(1);
    case kSystemInterfaceMinor: return answer.as<uint16_t>(15);
    case HSA_SYSTEM_INFO_TIMESTAMP: return answer.as<uint64_t>(device::systemTicks());
    case HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: return answer.as<uint64_t>(device::kSystemHertz);
    case HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT: return answer.as<uint64_t>(device::kForever);
    case HSA_SYSTEM_INFO_ENDIANNESS: return answer.as<hsa_endianness_t>(HSA_ENDIANNESS_LITTLE);
    case HSA_SYSTEM_INFO_MACHINE_MODEL: return answer.as<hsa_machine_model_t>(HSA_MACHINE_MODEL_LARGE);
    case HSA_SYSTEM_INFO_EXTENSIONS: return answerExtensions(answer);
    case HSA_AMD_SYSTEM_INFO_BUILD_VERSION: return answer.as<const char*>(version().data());
    case HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED:
    case kSystemVirtualMemory: return answer.as<bool>(true);
    case HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT:
    case kSystemXnack: return answer.as<bool>(isXnackOn(runtime));
    case kSystemMwaitx:
    case kSystemDmabuf: return answer.as<bool>(false);
    default: throw Refusal(HSA_STATUS_ERROR_INVALID_ARGUMENT);
  }
}

}  // namespace

Runtime& runtime() {
  Runtime* open = process.open.load(std::memory_order_acquire);
  require(open != nullptr, HSA_STATUS_ERROR_NOT_INITIALIZED);
  return *open;
}

void explainIfForked() {
  if (isForked() && !std::exchange(process.forkExplained, true)) device::warn(device::kForkAdvice);
}

device::Watcher* handlersIfForked() {
  if (!isForked()) return nullptr;
  const std::lock_guard lock(process.mutex);
  if (process.afterFork == nullptr) process.afterFork = new AfterFork;
  return &process.afterFork->handlers;
}

hsa_status_t statusOfException() noexcept {
  try {
    throw;
  } catch (const Refusal& refusal) {
    if (*refusal.what() != '\0') device::warn(refusal.what());
    return refusal.status();
  } catch (const std::bad_alloc&) {
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  } catch (const std::exception& error) {
    device::warn(error.what());
  } catch (...) {
    device::warn("a callback of the program's threw an exception into the runtime");
  }
  return HSA_STATUS_ERROR;
}

bool isXnackOn(const Runtime& runtime) {
  const auto gpus = runtime.agents().subspan(1);
  return !gpus.empty() && std::ranges::all_of(gpus, &Agent::xnack);
}

void answerExtensions(const Answer& answer) {
  std::array<uint8_t, 128> set{};
  set[HSA_EXTENSION_AMD_LOADER / 8] = 1 << HSA_EXTENSION_AMD_LOADER % 8;
  answer.as<decltype(set)>(set);
}

}  // namespace gfxrun::hsa

using namespace gfxrun::hsa;

hsa_status_t hsa_init() {
  try {
    const std::lock_guard lock(process.mutex);
    if (process.users == 0) {
      leaveNote();
      start();
    }
    ++process.users;
    return HSA_STATUS_SUCCESS;
  } catch (...) {
    statusOfException();
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;  // What ROCr returns whenever it cannot reach the GPUs.
  }
}

hsa_status_t hsa_shut_down() {
  const std::lock_guard lock(process.mutex);
  return call([](Runtime& runtime) {
    if (--process.users != 0) return;
    process.open = nullptr;
    runtime.close();
  });
}

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void* value) {
  return call([&](Runtime& runtime) { answerSystem(runtime, attribute, Answer(value)); });
}

hsa_status_t hsa_extension_get_name(uint16_t extension, const char** name) {
  return call([&](Runtime&) {
    static constexpr std::array kStandard{"HSA_EXTENSION_FINALIZER", "HSA_EXTENSION_IMAGES",
                                          "HSA_EXTENSION_PERFORMANCE_COUNTERS", "HSA_EXTENSION_PROFILING_EVENTS"};
    static constexpr std::array kAmd{"HSA_EXTENSION_AMD_PROFILER", "HSA_EXTENSION_AMD_LOADER",
                                     "HSA_EXTENSION_AMD_AQLPROFILE", "HSA_EXTENSION_AMD_PC_SAMPLING"};
    const size_t amdIndex = size_t{extension} - HSA_AMD_FIRST_EXTENSION;
    require(extension < kStandard.size() || amdIndex < kAmd.size());
    deref(name) = extension < kStandard.size() ? kStandard[extension] : kAmd[amdIndex];
  });
}

hsa_status_t hsa_system_extension_supported(uint16_t extension, uint16_t major, uint16_t minor, bool* result) {
  return call([&](Runtime&) { deref(result) = hasExtension(extension, major) && minor <= kLoaderMinorVersion; });
}

hsa_status_t hsa_system_major_extension_supported(uint16_t extension, uint16_t major, uint16_t* minor, bool* result) {
  return call([&](Runtime&) {
    deref(result) = hasExtension(extension, major);
    deref(minor) = *result ? kLoaderMinorVersion : 0;
  });
}

hsa_status_t hsa_agent_extension_supported(uint16_t extension, hsa_agent_t agent, uint16_t major, uint16_t minor,
                                           bool* result) {
  return call([&](Runtime&) {
    agentOf(agent);
    return hsa_system_extension_supported(extension, major, minor, result);
  });
}

hsa_status_t hsa_agent_major_extension_supported(uint16_t extension, hsa_agent_t agent, uint16_t major, uint16_t* minor,
                                                 bool* result) {
  return call([&](Runtime&) {
    agentOf(agent);
    return hsa_system_major_extension_supported(extension, major, minor, result);
  });
}

hsa_status_t hsa_system_get_major_extension_table(uint16_t extension, uint16_t major, size_t size, void* table) {
  return call([&](Runtime&) {
    require(table != nullptr && size != 0);
    require(hasExtension(extension, major), HSA_STATUS_ERROR);
    copyLoaderTable(table, size);
  });
}

hsa_status_t hsa_system_get_extension_table(uint16_t extension, uint16_t major, uint16_t minor, void* table) {
  static constexpr std::array<size_t, kLoaderMinorVersion + 1> kEntries{3, 5, 6, 7};
  return hsa_system_get_major_extension_table(extension, major,
                                              minor < kEntries.size() ? kEntries[minor] * sizeof(void*) : 0, table);
}

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t callback, void* data) {
  return call([&](Runtime& runtime) {
    require(callback != nullptr);
    runtime.addFaultHandler([=](const Agent& agent, uint64_t address) {
      const hsa_amd_event_t event{.event_type = HSA_AMD_GPU_MEMORY_FAULT_EVENT,
                                  .memory_fault = {handleOf(agent), address, HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT}};
      return callback(&event, data) == HSA_STATUS_SUCCESS;
    });
  });
}
