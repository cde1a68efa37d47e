#pragma once

#include <string>

namespace guard {

// A file's path from its top Python package on, or its name if it is in none.
std::string package_path_of(const std::string& path);

}  // namespace guard
