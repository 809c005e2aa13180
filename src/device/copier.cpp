#include "device/copier.h"

#include <algorithm>

#include "device/clock.h"
#include "device/status.h"
#include "engine/reports.h"

namespace gfxrun::device {
namespace {

// Handing a copy to another thread costs more than copying this much.
constexpr uint64_t kLargestInlineCopy = 256 << 10;

uint64_t extent(const Copy& copy, const Copy::Side& side) {
  return (copy.slices - 1) * side.slicePitch + (copy.rows - 1) * side.rowPitch + copy.width;
}

bool isPending(Signal* signal) { return signal->value().load() != 0; }

}  // namespace

struct Copier::Job {
  Job(const Copy& copy, std::vector<Signal*> waitFor, Signal& completion)
      : copy(copy), dependencies(std::move(waitFor)), completion(completion) {
    for (Signal* signal : dependencies) signal->retain();
    completion.retain();
  }
  ~Job() {
    for (Signal* signal : dependencies) signal->release();
    completion.release();
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  Copy copy;
  std::vector<Signal*> dependencies;
  Signal& completion;
  size_t next = 0;  ///< The first dependency not yet seen to be done.
  check::HostStack origin;
  check::Watchdog::Ticket ticket;
};

void Copier::submit(const Copy& copy, std::vector<Signal*> dependencies, Signal& completion) {
  const uint64_t bytes = copy.width * copy.rows * copy.slices;
  if (bytes != 0) {
    memory_.checkRange("copy's destination", copy.destination.address, extent(copy, copy.destination));
    memory_.checkRange("copy's source", copy.source.address, extent(copy, copy.source));
  }
  std::erase_if(dependencies, std::not_fn(isPending));
  if (dependencies.empty() && bytes <= kLargestInlineCopy) return execute(copy, completion);

  auto job = std::make_shared<Job>(copy, std::move(dependencies), completion);
  if (auto* monitor = check::Monitor::active(); monitor != nullptr && monitor->watchdog.isOn()) {
    job->origin = check::HostStack::ofThisThread();
    if (!job->dependencies.empty()) job->ticket = noteWait(*monitor, "a copy", job->origin, job->dependencies);
  }
  if (job->dependencies.empty()) {
    watcher_.post([this, job] { advance(job); });
  } else {
    advance(job);
  }
}

void Copier::advance(const std::shared_ptr<Job>& job) {
  if (job->next < job->dependencies.size()) {
    watcher_.watch({.signal = job->dependencies[job->next++]}, [this, job](int64_t) {
      advance(job);
      return false;
    });
    return;
  }
  if (auto* monitor = check::Monitor::active())
    job->ticket = monitor->noteCopy(job->copy.width * job->copy.rows * job->copy.slices, std::move(job->origin));
  try {
    execute(job->copy, job->completion);
  } catch (const Error& error) {
    onFailure_(error);
  }
  job->ticket.reset();
}

void Copier::execute(const Copy& copy, Signal& completion) {
  const uint64_t start = gpuTicks();
  const engine::Clock::time_point began = engine::Clock::now();
  for (uint64_t slice = 0; slice < copy.slices; ++slice) {
    for (uint64_t row = 0; row < copy.rows; ++row) {
      const auto rowOf = [&](const Copy::Side& side) {
        return side.address + slice * side.slicePitch + row * side.rowPitch;
      };
      memory_.copy(rowOf(copy.destination), rowOf(copy.source), copy.width);
    }
  }
  engine::Reports::instance().addCopy(copy.slices * copy.rows * copy.width, began, engine::Clock::now());
  completion.complete(start);
}

}  // namespace gfxrun::device
