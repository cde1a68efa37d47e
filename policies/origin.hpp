// Which framework made a call, and whether the program asked for it.
#pragma once

#include "policies/frames.hpp"
#include "policies/frameworks/framework.hpp"

namespace guard {

enum class Intent : uint8_t { implicit, requested, internal };

struct Origin {
  const Framework* framework = nullptr;
  Intent intent = Intent::implicit;
  bool builds_pool = false;
  bool is_unclassified = false;  // `intent` is only a guess
  bool needs_landmark = false;   // and is one too in a build that lacks the framework's landmark
  bool is_background = false;    // a framework's own thread, with none of the program's code on it
};
Origin find_origin(const Stack& stack);

// The framework for which this thread is a worker, or null.
const Framework* find_employer(const Stack& stack);

}  // namespace guard
