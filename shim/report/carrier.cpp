// A worker tells its parent by making a link in /dev/shm. The link's name has the parent's pid, and
// its text is the status.
#include "shim/report/carrier.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <charconv>

#include "policies/workers.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/host/fixed_text.hpp"
#include "shim/host/processes.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/report/output.hpp"
#include "shim/report/supervisor.hpp"
#include "shim/stack/python.hpp"

namespace guard {
namespace {

enum class Role : uint8_t { alone, worker, rank };

Role role = Role::alone;
pid_t carrier = 0;
bool carrier_has_our_settings = false;
// This is a setting that can fail a process, as NAME=VALUE.
const std::string* gates_entry = nullptr;

// Containers may share /dev/shm, and each has its own pids.
FixedText<96> link_for(pid_t process) {
  return FixedText<96>("/dev/shm/cudaguard-failed-%lu-%d-%lu", id_of("/proc/self/ns/pid").inode,
                       process, start_of(process));
}

// Only a parent that can fail by its own settings looks for the link.
bool carrier_will_look() {
  if (gates_entry == nullptr || !shows(carrier, "maps", "/libguard")) return false;
  return carrier_has_our_settings || shows(carrier, "environ", *gates_entry);
}

bool tell_carrier(int status) {
  if (!carrier_will_look()) return false;
  const auto link = link_for(carrier);
  struct stat found {};
  return symlink(FixedText<8>("%d", status).c_str(), link.c_str()) == 0 ||
         (errno == EEXIST && lstat(link.c_str(), &found) == 0 && found.st_uid == geteuid());
}

}  // namespace

void note_worker(CommandLine words) {
  if (const auto name = settings().failing_setting()) {
    const auto& [variable, value] = *configuration().environment.find(*name);
    gates_entry = new std::string(variable + "=" + value);
  }
  role = is_one_of_several_ranks(find_variable) ? Role::rank
         : is_workers_command(words)            ? Role::worker
                                                : Role::alone;
  if (role != Role::alone) carrier = getppid();
}

void note_forked_worker() {
  // A fork server outlives the program, so its children report to the server's own carrier.
  if (role != Role::alone || (gates_entry == nullptr && !has_supervisor())) return;
  if (!forks_workers(innermost_python_file())) return;
  role = Role::worker;
  carrier = getppid();
  carrier_has_our_settings = true;
}

bool may_carry_failures() { return gates_entry != nullptr; }

bool hand_over_failure(int status) {
  const Undisturbed undisturbed;
  if (supervisor_carries_all()) return true;
  if (role == Role::alone) return false;
  if (has_supervisor() ? tell_supervisor(Mark::kept_status) : tell_carrier(status)) return true;
  if (role == Role::worker) return false;
  print_warning(
      "this rank has failed, but keeps its exit status so that the other ranks are not killed; "
      "its launcher is not guarded, so gate the job with `cudaguard report --check`");
  return true;
}

std::optional<int> take_workers_failure() {
  if (gates_entry == nullptr) return std::nullopt;
  const Undisturbed undisturbed;
  const auto link = link_for(getpid());
  struct stat found {};
  if (lstat(link.c_str(), &found) != 0 || found.st_uid != geteuid()) return std::nullopt;
  std::array<char, 8> text{};
  int status = 1;
  if (readlink(link.c_str(), text.data(), text.size()) > 0) {
    std::from_chars(text.begin(), text.end(), status);
  }
  unlink(link.c_str());
  return status;
}

}  // namespace guard
