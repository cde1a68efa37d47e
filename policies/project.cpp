#include "policies/project.hpp"

#include <algorithm>

#include "policies/ownership.hpp"
#include "policies/words.hpp"

namespace guard {

bool ProjectPart::holds(const Frame& frame) const {
  const auto is_inside = [&](const std::string& folder) {
    return frame.path.starts_with(folder + "/");
  };
  // The package `a.b` is the folder a/b, or the file a/b.py or a/b.so.
  std::string package = fold(name);
  std::replace(package.begin(), package.end(), '.', '/');
  const std::string path = fold(frame.package_path);
  return path.starts_with(package + "/") || path.starts_with(package + ".") ||
         std::any_of(folders.begin(), folders.end(), is_inside);
}

const Frame* find_user_site(const Stack& stack, std::span<const ProjectPart> project) {
  for (const Frame& frame : stack.python.empty() ? stack.native : stack.python) {
    if (author_of(frame) != Author::program || is_generated(frame) || is_tritons(frame)) continue;
    const auto holds = [&](const ProjectPart& part) { return part.holds(frame); };
    if (!is_installed(frame) || std::any_of(project.begin(), project.end(), holds)) return &frame;
  }
  return nullptr;
}

}  // namespace guard
