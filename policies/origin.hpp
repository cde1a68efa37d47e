// Which framework made a call, and whether the program asked for it.
#pragma once

#include "policies/frames.hpp"
#include "policies/frameworks/framework.hpp"
#include "policies/operation.hpp"

namespace guard {

enum class Intent : uint8_t { implicit, requested, internal };

// Says which uploads from a stack only pass parameters to a kernel, and so count as internal.
enum class KernelUploads : uint8_t { none, pinned, all };

struct Origin {
  const Framework* framework = nullptr;
  Intent intent = Intent::implicit;
  bool builds_pool = false;
  bool is_unclassified = false;     // `intent` is only a guess
  bool needs_probe_symbol = false;  // `intent` is a guess if the build lacks the probe symbol
  bool is_background = false;  // a framework's own thread, with none of the program's code on it
  bool is_tuning = false;      // a compiler makes the call, to choose among its kernels
  KernelUploads kernel_uploads = KernelUploads::none;
  bool is_synchronize = false;      // the program called a function whose purpose is to wait
  bool is_unkept_download = false;  // a failure would leave the array readable
  bool waits_stand_alone = false;   // the program called into the framework's `separate_waits`
  const SpecialFix* special_fix = nullptr;
  const SpecialFix* special_wait_fix = nullptr;
  const SpecialFix* special_context_fix = nullptr;
  uint64_t entry_hash = 0;  // of the name by which the program entered the framework

  [[nodiscard]] Intent intent_of(const Operation& transfer) const;

  // Whether a copy from here carries out a request to PJRT, and is no step of a compiled function.
  [[nodiscard]] bool is_asked_at_pjrt() const;
};
Origin find_origin(const Stack& stack);

// Returns the framework whose caching allocator is in this module, or null.
const Framework* framework_cached_by(std::string_view module_path);

// Returns the framework that started this thread as a worker, or null.
const Framework* find_worker_framework(const Stack& stack);

}  // namespace guard
