// A library that is opened with RTLD_DEEPBIND prefers its own dependencies to a preload. Once it
// has loaded, its imports of the driver's and the loader's functions are pointed at ours.
#pragma once

#include <cstdint>
#include <vector>

namespace guard {

class DeepBinding {
 public:
  // Before the library is opened.
  DeepBinding();

  // After. Its constructors have run unguarded, and a warning says so if they used the driver.
  void guard(void* handle) const;

 private:
  std::vector<uintptr_t> loaded_before_;
};

}  // namespace guard
