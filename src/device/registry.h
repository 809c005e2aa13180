#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "device/status.h"

namespace gfxrun::device {

/// The objects of one kind that the program holds handles to. An unknown handle is refused with `kUnknown`.
template <typename T, int kUnknown>
class Registry {
 public:
  uint64_t add(std::shared_ptr<T> object) {
    const auto handle = reinterpret_cast<uint64_t>(object.get());
    add(handle, std::move(object));
    return handle;
  }

  void add(uint64_t handle, std::shared_ptr<T> object) {
    const std::lock_guard lock(mutex_);
    objects_.emplace(handle, std::move(object));
  }

  [[nodiscard]] std::shared_ptr<T> at(uint64_t handle) const {
    const std::lock_guard lock(mutex_);
    const auto found = objects_.find(handle);
    require(found != objects_.end(), kUnknown);
    return found->second;
  }

  std::shared_ptr<T> take(uint64_t handle) {
    const std::lock_guard lock(mutex_);
    auto node = objects_.extract(handle);
    require(!node.empty(), kUnknown);
    return std::move(node.mapped());
  }

  [[nodiscard]] std::map<uint64_t, std::shared_ptr<T>> all() const {
    const std::lock_guard lock(mutex_);
    return objects_;
  }

 private:
  mutable std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<T>> objects_;
};

}  // namespace gfxrun::device
