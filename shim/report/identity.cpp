#include "shim/report/identity.hpp"

#include <pwd.h>
#include <unistd.h>

#include <climits>

#include "policies/workers.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/processes.hpp"
#include "shim/host/reserve.hpp"
#include "shim/process/configuration.hpp"

namespace guard {
namespace {

std::atomic<const std::string*> noted_script{nullptr};

// Nothing is noted for a multiprocessing worker, which takes the script of the program that started
// it. Another library's constructor may also call CUDA before ours has run.
std::string script() {
  if (const std::string* noted = noted_script.load()) return *noted;
  std::string all = command_line_of("self");
  for (pid_t parent = getppid(); parent > 0 && is_workers_command(split(all, '\0'));) {
    std::string parents = command_line_of(std::to_string(parent));
    if (!parents.empty()) all = std::move(parents);
    parent = parent_of(parent);
  }
  return std::string(script_name(split(all, '\0')));
}

std::string user_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> room(16384);
  // This may load libraries, and crashes if it finds no memory.
  if (heap_has_room() && can_load_libraries()) {
    getpwuid_r(geteuid(), &entry, room.data(), room.size(), &found);
  }
  return found != nullptr ? found->pw_name : std::to_string(geteuid());
}

std::string_view value_of(std::string_view variable) {
  return find_variable(variable).value_or("");
}

std::string job() {
  for (const std::string_view variable : job_variables) {
    // torchrun's is `none` unless it is given one.
    const std::string_view value = value_of(variable);
    if (!value.empty() && value != "none") return std::string(value);
  }
  return {};
}

std::string describe_labels() {
  const Labels defaults = {{"user", settings().labels.contains("user") ? "" : user_name()},
                           {"script", script()},
                           {"job", job()}};
  Members members;
  for (const auto& [name, value] : combine_labels(settings().labels, defaults)) {
    members.text(name, value);
  }
  return members.object();
}

// Identifies the boot and the pid namespace, in which a reader can test whether our pid is alive.
std::string pid_namespace() {
  const auto boot = InputFile("/proc/sys/kernel/random/boot_id").read_all(4096);
  const FileId space = id_of("/proc/self/ns/pid");
  if (!boot || !space) return {};
  return boot->substr(0, boot->find('\n')) + "/" + std::to_string(space.inode);
}

bool has_simulated_times() {
  return is_simulated() &&
         (find_variable("CUDASIM_KERNEL_TIME") || find_variable("CUDASIM_BLOCK_TIME"));
}

}  // namespace

bool is_simulated() { return module_defining("cudasim_held").has_value(); }

void note_script(CommandLine words) {
  if (!is_workers_command(words)) noted_script = new std::string(script_name(words));
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

LogPath find_log_path(const std::string& pattern, std::string (*user)()) {
  const LogPath path = expand_log_path(
      pattern, {std::to_string(getpid()), host_name(), std::to_string(launcher_rank().value_or(0)),
                user != nullptr ? user : user_name, value_of});
  const std::string absolute = absolute_path(path.text);
  return {absolute, path.shared_size + absolute.size() - path.text.size()};
}

Members describe_process() {
  return Members()
      .text("version", GUARD_VERSION)
      .text_or_null("run", std::string(value_of("CUDAGUARD_RUN_ID").substr(0, 100)))
      .number("ppid", getppid())
      .text_or_null("pid_namespace", pid_namespace())
      .number("rank", launcher_rank())
      .text("program", program_path())
      .raw("labels", describe_labels())
      .flag("simulated", is_simulated())
      .flag("simulated_times", has_simulated_times())
      .raw("settings", to_json(settings()));
}

}  // namespace guard
