#include "shim/real/functions.hpp"

#include <algorithm>

namespace guard {
namespace {

// Holds no pointer, so that loading the library relocates nothing here.
struct Row {
  char name[63];
  uint8_t context_parameters;
};

constexpr Row rows[] = {
#define GUARD_FUNCTION(index, name, contexts) {#name, contexts},
#include "driver_functions.inc"
#undef GUARD_FUNCTION
};

}  // namespace

std::string_view name_of(Function function) { return rows[static_cast<size_t>(function)].name; }

Library library_of(Function function) {
  return name_of(function).starts_with("nvml") ? Library::nvml : Library::driver;
}

unsigned context_parameters(Function function) {
  return rows[static_cast<size_t>(function)].context_parameters;
}

Function first_function_from(std::string_view name) {
  const Row* row = std::partition_point(std::begin(rows), std::end(rows),
                                        [name](const Row& row) { return row.name < name; });
  return static_cast<Function>(row - std::begin(rows));
}

std::optional<Function> function_named(std::string_view name) {
  const Function function = first_function_from(name);
  if (function == Function::count || name_of(function) != name) return std::nullopt;
  return function;
}

}  // namespace guard
