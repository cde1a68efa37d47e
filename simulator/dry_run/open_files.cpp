// Makes a run dry, and takes the files that it has open for writing away from among the user's.
//
// A descriptor or a mapping in another process cannot be changed from here. But it follows its
// file, so the file itself moves into the store, and its earlier content takes over its name.
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <map>
#include <set>

#include "changes.h"
#include "machine/files.h"
#include "store.h"

namespace dry_run {
namespace {

using Identity = std::pair<dev_t, ino_t>;

Identity identity_of(const Status& status) { return {status.st_dev, status.st_ino}; }

struct Writers {
  std::set<std::string> ours;
  std::map<Identity, std::string> strangers;  // Each has the id of a process outside the run.
};

void add_files_of(const std::string& process, Writers& writers) {
  const std::string folder = "/proc/" + process;
  std::vector<std::string> paths;
  for (const std::string& number : names_in(folder + "/fd")) {
    const std::string link = (folder + "/fd/").append(number);
    const auto status = status_of(link);  // A link's mode is its descriptor's.
    if (status && (status->st_mode & S_IWUSR) != 0) paths.push_back(link_target(link));
  }
  const std::string environment = cudasim::read_whole(folder + "/environ").value_or("");
  bool is_ours = environment.find(store_folder()) != std::string::npos;
  for (const Mapping& mapping : mappings_of(process)) {
    is_ours |= mapping.path == in_store("state");
    if (mapping.access[1] == 'w' && mapping.access[3] == 's') paths.push_back(mapping.path);
  }
  for (const std::string& path : paths) {
    if (!path.starts_with('/') || is_exempt(path)) continue;
    const auto status = status_of(path);
    if (!status || !S_ISREG(status->st_mode)) continue;
    if (is_ours) {
      writers.ours.insert(path);
    } else {
      writers.strangers.emplace(identity_of(*status), process);
    }
  }
}

// Gives the file a second name in the store. A file on another file system gets a hidden name in
// its own folder, and the store gets a link to that.
bool link_into_store(const Lock& lock, const Place& file, const std::string& own) {
  if (make_folders(parent_of(own)) != 0) return false;
  if (link(file.path.c_str(), own.c_str()) == 0) return true;
  if (errno != EXDEV) return false;
  const std::string beside =
      path_in(parent_of(file.path), kOwnPrefix) + "open-" + std::to_string(file.status->st_ino);
  return lock.add(Rule::kBeside, beside) != 0 && link(file.path.c_str(), beside.c_str()) == 0 &&
         symlink(beside.c_str(), own.c_str()) == 0;
}

// The user's name for the file never stops existing, whenever this process is killed.
void take_away(const Lock& lock, const Place& file) {
  const std::string earlier = in_store("earlier", file.path);
  remember_content(file);
  const bool existed = status_of(earlier).has_value();
  const bool is_known = existed || status_of(in_store("created", file.path));
  const size_t rule = is_known ? lock.add(Rule::kInPlace, file.path) : 0;
  if (rule == 0) return warn("cannot protect " + file.path + ", which is open for writing");

  // A copy could not stand in for a file that has other names or another owner.
  if (file.status->st_nlink > 1 || (geteuid() != 0 && file.status->st_uid != geteuid())) return;
  const std::string own = in_store("files", file.path);
  if (!link_into_store(lock, file, own)) return;
  if ((existed ? move_tree(earlier, file.path) : unlink(file.path.c_str())) == 0) {
    lock.settle(rule);
  } else {
    unlink(own.c_str());
  }
}

void make_dry() {
  if (!attach()) return warn("cannot reach this run's folder, so your files are not protected");
  const Lock lock;
  if (lock.error() != 0) {
    return warn(std::string("cannot protect your files: ") + strerror(lock.error()));
  }
  if (is_dry()) return;
  lock.make_dry();

  Writers writers;
  for (const std::string& name : names_in("/proc")) {
    if (name[0] >= '0' && name[0] <= '9') add_files_of(name, writers);
  }
  for (const std::string& path : writers.ours) {
    const Place file = place_at(path);
    if (!file.status || file.is_in_store()) continue;
    const auto stranger = writers.strangers.find(identity_of(*file.status));
    if (stranger == writers.strangers.end()) {
      take_away(lock, file);
    } else {
      warn(path + " is not protected, because process " + stranger->second +
           ", which is outside this run, is writing it too");
    }
  }
}

}  // namespace
}  // namespace dry_run

// The simulator calls this before the program can read a value that no kernel computed.
extern "C" [[gnu::visibility("default")]] void cudasim_make_run_dry() {
  static std::atomic<bool> is_done{false};
  if (is_done) return;
  const int saved_errno = errno;
  const dry_run::Unhooked unhooked;
  dry_run::make_dry();
  is_done = true;
  errno = saved_errno;
}

// Lets the calling thread reach the real files, or ends that. pytest tidies up its run this way.
extern "C" [[gnu::visibility("default")]] void cudasim_bypass_dry_run(int bypasses) {
  dry_run::Unhooked::is_active = bypasses != 0;
}
