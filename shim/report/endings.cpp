#include "shim/report/endings.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/host/processes.hpp"
#include "shim/host/stacks.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/report/identity.hpp"
#include "shim/report/log_descriptor.hpp"
#include "shim/report/log_file.hpp"
#include "shim/report/output.hpp"

namespace guard {
namespace {

const std::string* own_log = nullptr;
const std::string* quoted_host = nullptr;

bool is_descendant(pid_t process) {
  constexpr int deepest = 32;
  for (int depth = 0; depth < deepest && process > 1; ++depth) {
    process = parent_of(process);
    if (process == getpid()) return true;
  }
  return false;
}

}  // namespace

void prepare_for_endings() {
  quoted_host = new std::string(json_string(host_name()));
  if (settings().log.empty() || settings().mode == Mode::off) return;
  // Looking the user up would load libraries into a process that may never call CUDA.
  const auto user = [] { return std::string(find_variable("USER").value_or("unset")); };
  own_log = new std::string(find_log_path(settings().log, user).text);
}

void note_signal(pid_t process, int signal) {
  constexpr std::array endings = {SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGTERM};
  if (own_log == nullptr || process <= 1 || std::ranges::count(endings, signal) == 0) return;
  const Undisturbed undisturbed;
  run_on_spare_stack([process] {
    // Only a process with this thread sends heartbeats, so only its silence looks like a death.
    if (!is_descendant(process) || !has_thread_named(process, "cudaguard-log")) return;
    append_event(own_log->c_str(), "ended", FixedText<32>(R"("child":%d)", process).view());
  });
}

void append_event(const char* path, const char* event, std::string_view members) {
  int stream = standard_stream_at(path);
  if (stream >= 0 ? !is_standard_stream(stream) : holds_something_else(path)) return;
  if (is_pinned_log(path)) stream = own_descriptor_for_pinned_log();
  const Descriptor file(stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 3) : open_to_append(path));
  pollfd room{*file, POLLOUT, 0};
  if (!file || poll(&room, 1, 1000) == 0) return;
  const auto head = envelope(event, *quoted_host);
  write_parts(*file, std::array{part_for(head.view()), part_for(members), part_for("}\n")});
}

}  // namespace guard
