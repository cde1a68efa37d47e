#include "shim/real/functions.hpp"

#include <algorithm>

namespace guard {

Library library_of(Function function) {
  return name_of(function).starts_with("nvml") ? Library::nvml : Library::driver;
}

unsigned context_parameters(Function function) {
  return function_rows[static_cast<size_t>(function)].context_parameters;
}

Function first_function_from(std::string_view name) {
  const auto* row = std::partition_point(std::begin(function_rows), std::end(function_rows),
                                         [name](const auto& row) { return row.name < name; });
  return static_cast<Function>(row - std::begin(function_rows));
}

std::optional<Function> function_named(std::string_view name) {
  const Function function = first_function_from(name);
  if (function == Function::count || name_of(function) != name) return std::nullopt;
  return function;
}

}  // namespace guard
