// Frames for tests to build stacks from.
#pragma once

#include "policies/frames.hpp"

namespace guard {

inline Frame installed(const std::string& path, const std::string& function, uint64_t line = 1) {
  return {Frame::Language::python, "/env/lib/python3.12/site-packages/" + path, path, function,
          line};
}

inline Frame script(const std::string& path, const std::string& function, uint64_t line = 1) {
  return {Frame::Language::python, path, path.substr(path.rfind('/') + 1), function, line};
}

inline Frame native(const std::string& module, const std::string& function) {
  return {Frame::Language::native, "/lib/" + module, module, function, 16};
}

}  // namespace guard
