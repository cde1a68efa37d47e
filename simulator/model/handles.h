#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "model/errors.h"

namespace cudasim {

// Unique in the process, and never 0.
inline uint64_t next_id() {
  static uint64_t last = 0;
  return ++last;
}

// The objects of one kind. A handle looks like a pointer but is only ever a key, and is never
// reused, so a stale or foreign one is an error and not a crash.
template <typename Handle, typename Object, CUresult kUnknown = CUDA_ERROR_INVALID_HANDLE>
class Handles {
 public:
  Handle add(Object object) {
    constexpr uintptr_t kUnmapped = 0x2f00'0000'0000;
    const auto handle = reinterpret_cast<Handle>(kUnmapped + next_id() * 16);
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  Object* find(Handle handle) {
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : &found->second;
  }

  Object& at(Handle handle) {
    Object* object = find(handle);
    if (object == nullptr) fail(kUnknown);
    return *object;
  }

  void remove(Handle handle) { require(objects_.erase(handle) == 1, kUnknown); }

  template <typename Predicate>
  void remove_if(Predicate matches) {
    std::erase_if(objects_, [&](const auto& entry) { return matches(entry.second); });
  }

  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

 private:
  std::map<Handle, Object> objects_;
};

// The process's one T. It is never destroyed, because exit handlers may still call the driver.
template <typename T>
T& the() {
  static T* const instance = new T();
  return *instance;
}

}  // namespace cudasim
