#include "shim/report/supervisor.hpp"

#include <sys/stat.h>

#include <array>
#include <atomic>

#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/host/undisturbed.hpp"

namespace guard {
namespace {

constexpr auto mark_count = static_cast<size_t>(Mark::count);
constexpr std::array<const char*, mark_count> mark_names = {
    "violation", "failure", "kept_status", "cuda_call", "context", "log_failed", "carries_all"};

using MarkPaths = std::array<std::string, mark_count>;
std::atomic<const MarkPaths*> outer{nullptr};
std::atomic<const MarkPaths*> inner{nullptr};
std::array<std::atomic<bool>, mark_count> is_true{};

const MarkPaths* paths_in(const std::string& folder) {
  auto* paths = new MarkPaths;
  for (size_t at = 0; at < mark_count; ++at) (*paths)[at] = folder + "/" + mark_names[at];
  return paths;
}

bool make(const MarkPaths* paths, Mark mark) {
  if (paths == nullptr) return true;
  const Undisturbed undisturbed;
  return mkdir((*paths)[static_cast<size_t>(mark)].c_str(), 0700) == 0 || errno == EEXIST;
}

}  // namespace

std::string find_supervisor() {
  std::string folder(find_variable("CUDAGUARD_RUN_MARKS").value_or(""));
  if (!folder.empty()) outer = paths_in(folder);
  return folder;
}

void add_supervisor(const char* folder) {
  inner = paths_in(folder);
  for (const Mark mark : {Mark::cuda_call, Mark::context}) {
    if (is_true[static_cast<size_t>(mark)]) make(inner, mark);
  }
}

bool has_supervisor() { return outer != nullptr || inner != nullptr; }

bool supervisor_carries_all() {
  const MarkPaths* paths = outer;
  return paths != nullptr && file_exists((*paths)[static_cast<size_t>(Mark::carries_all)]);
}

bool tell_supervisor(Mark mark) {
  is_true[static_cast<size_t>(mark)] = true;
  make(inner, mark);
  return make(outer, mark);
}

}  // namespace guard
