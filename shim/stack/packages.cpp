#include "shim/stack/packages.hpp"

#include <mutex>
#include <unordered_map>

#include "policies/words.hpp"
#include "shim/host/files.hpp"
#include "shim/host/per_process.hpp"

namespace guard {
namespace {

constexpr size_t npos = std::string::npos;
constexpr size_t most_remembered = 4096;

// How much of `folder`, which ends in a slash, lies outside the top package. Packages may have a
// folder with no __init__.py in their midst, as numba_cuda/numba/cuda does.
size_t root_length(const std::string& folder) {
  size_t root = folder.size();
  int gap = 0;
  for (size_t end = folder.size() - 1; end != npos && end > 0 && gap <= 1;) {
    const size_t start = folder.rfind('/', end - 1);
    gap = file_exists(folder.substr(0, end) + "/__init__.py") ? 0 : gap + 1;
    if (gap == 0) root = start + 1;
    end = start;
  }
  return root;
}

struct Roots {
  std::mutex mutex;
  std::unordered_map<std::string, size_t> by_folder;
};

}  // namespace

std::string package_path_of(const std::string& path) {
  for (const std::string_view installed : {"/site-packages/", "/dist-packages/"}) {
    if (const size_t at = path.rfind(installed); at != npos) {
      return path.substr(at + installed.size());
    }
  }
  const std::string folder = path.substr(0, path.size() - base_name(path).size());
  if (folder.empty()) return path;

  auto& roots = per_process<Roots>();
  const std::lock_guard lock(roots.mutex);
  if (roots.by_folder.size() > most_remembered) roots.by_folder.clear();
  const auto [entry, is_new] = roots.by_folder.try_emplace(folder);
  if (is_new) entry->second = root_length(folder);
  return path.substr(entry->second);
}

}  // namespace guard
