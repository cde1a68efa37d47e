// What a command line runs.
#pragma once

#include <span>
#include <string_view>

namespace guard {

using CommandLine = std::span<const std::string_view>;

struct PythonTarget {
  enum class Form { standard_input, script, module, command } form = Form::standard_input;
  std::string_view text = {};
};

// For a command line that is Python's.
PythonTarget find_python_target(CommandLine words);

// The script's base name, its module, or just `-c`. For any other program, its own base name.
// It is never one of the script's arguments, which may be secret.
std::string_view script_name(CommandLine words);

}  // namespace guard
