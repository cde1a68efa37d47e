// Every function that this build knows: all of the driver's, and a few of NVML's.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace guard {

// The prefix keeps the names clear of cuda.h's macros.
enum class Function : uint16_t {
#define GUARD_FUNCTION(index, name, contexts) of_##name = index,
#include "driver_functions.inc"
#undef GUARD_FUNCTION
  count
};
inline constexpr size_t function_count = static_cast<size_t>(Function::count);

// A row holds no pointer, so that the table needs no relocations when the library loads.
struct FunctionRow {
  char name[62];
  uint8_t length;
  uint8_t context_parameters;
};
inline constexpr FunctionRow function_rows[] = {
#define GUARD_FUNCTION(index, name, contexts) {#name, sizeof #name - 1, contexts},
#include "driver_functions.inc"
#undef GUARD_FUNCTION
};

constexpr std::string_view name_of(Function function) {
  const FunctionRow& row = function_rows[static_cast<size_t>(function)];
  return {row.name, row.length};
}

enum class Library : uint8_t { driver, nvml };
Library library_of(Function function);

// Returns a mask with a bit set for each parameter that is a context handle.
unsigned context_parameters(Function function);

// Functions are sorted by name. This returns the first that does not sort before `name`.
Function first_function_from(std::string_view name);
std::optional<Function> function_named(std::string_view name);

// A per-thread form has its function's signature, and takes the null stream to be the thread's own.
constexpr std::string_view plain_name(std::string_view name) {
  return name.ends_with("_ptds") || name.ends_with("_ptsz") ? name.substr(0, name.rfind('_'))
                                                            : name;
}

// Returns the function itself if it has no such form.
constexpr Function per_thread_form(Function function) {
  for (auto index = static_cast<size_t>(function) + 1; index < function_count; ++index) {
    const auto other = static_cast<Function>(index);
    if (!name_of(other).starts_with(name_of(function))) break;
    if (plain_name(name_of(other)) == name_of(function)) return other;
  }
  return function;
}

// cuDNN's and cuBLAS's names start with `cu` too, but not with a capital after it.
constexpr bool looks_like_driver_name(std::string_view name) {
  return name.size() > 2 && name.starts_with("cu") && name[2] >= 'A' && name[2] <= 'Z';
}

}  // namespace guard
