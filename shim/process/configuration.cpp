#include "shim/process/configuration.hpp"

#include <cstring>

#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"

namespace guard {

std::string absolute_path(const std::string& path) {
  const auto home = find_variable("HOME");
  if (home && path.starts_with("~/")) return std::string(*home) + path.substr(1);
  const std::string& folder = configuration().folder;
  return path.starts_with('/') || folder.empty() ? path : folder + "/" + path;
}

Suppressions read_suppressions(const std::string& path, std::vector<std::string>& errors) {
  constexpr size_t largest = 1 << 20;
  Suppressions rules;
  if (path.empty()) return rules;
  std::vector<std::string> causes;
  if (const auto text = InputFile(absolute_path(path)).read_all(largest)) {
    causes = rules.read(*text);
    if (text->empty() && is_pipe(absolute_path(path))) {
      causes = {"it is a pipe with nothing left, and only one process can read it; name a file"};
    }
  } else if (errno == EFBIG) {
    causes = {"it is larger than " + describe_size(largest) + "; use broader rules"};
  } else {
    causes = {std::string(std::strerror(errno)) + "; name a readable file, or unset it"};
  }
  const std::string start = "GUARD_SUPPRESSIONS=" + path + " cannot be used: ";
  for (const std::string& cause : causes) errors.push_back(start + cause);
  return rules;
}

}  // namespace guard
