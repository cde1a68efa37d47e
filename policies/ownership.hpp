// Whose code a frame is.
#pragma once

#include "policies/frames.hpp"
#include "policies/frameworks/framework.hpp"

namespace guard {

// In order of how well such a frame serves as a site.
enum class Author : uint8_t { program, framework, platform, cuda };
Author author_of(const Frame& frame);

// Null for a frame of no framework that we know.
const Framework* framework_of(const Frame& frame);

// Both are for native frames.
bool is_interpreter(const Frame& frame);
bool is_runtime(const Frame& frame);

}  // namespace guard
