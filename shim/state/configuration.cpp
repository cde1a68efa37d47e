#include "shim/state/configuration.hpp"

#include "shim/host/environment.hpp"

namespace guard {

std::string absolute_path(const std::string& path) {
  const auto home = find_variable("HOME");
  if (home && path.starts_with("~/")) return std::string(*home) + path.substr(1);
  const std::string& folder = configuration().folder;
  return path.starts_with('/') || folder.empty() ? path : folder + "/" + path;
}

}  // namespace guard
