// The error that JAX raises for a refusal, and its text.
#pragma once

#include <string>

#include "policies/operation.hpp"
#include "shim/pjrt/api.hpp"

namespace guard::pjrt {

// Describes an array as JAX does, for example `float32[2,3]`.
std::string describe_array(int element_type, List<int64_t> dimensions);
std::string describe_array(Buffer buffer);
std::string describe_transfer(Direction direction, const std::string& array);

// Adds the user's line to what was refused.
std::string explain_refusal(const std::string& what);

// Returns the error for a refusal. A newer plugin's errors carry a table of functions, so that
// plugin has to make the error for us. For an older plugin we return a sentinel, which the three
// hooks below recognise.
Error refusal(const std::string& what);

void destroy_error(On<Error>* arguments);
void get_error_message(Question<Error, List<char>>* arguments);
Error get_error_code(Question<Error, int>* arguments);

}  // namespace guard::pjrt
