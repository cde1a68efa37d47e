// Naming native frames.
#pragma once

#include <span>
#include <vector>

#include "policies/frames.hpp"
#include "policies/words.hpp"

namespace guard {

// One frame for each return address outside this library.
std::vector<Frame> name_native_frames(std::span<void* const> return_addresses);

// Whether a loaded module whose package-relative path or name is listed has `text` in a symbol.
bool has_symbol_with(Words modules, std::string_view text);

// A demangled name without its return type and parameters: `ns::step<float>`.
std::string plain_function_name(const std::string& symbol);

}  // namespace guard
