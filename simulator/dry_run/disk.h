// Plain operations on real paths. The caller holds an Unhooked. Each int is 0 or an errno value.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dry_run {

using Status = struct stat;

// Neither follows a last link unless it is asked to.
std::optional<Status> status_of(const std::string& path, bool follows = false);
bool is_folder(const std::string& path);

std::string link_target(const std::string& path);
std::string parent_of(const std::string& path);
std::string path_in(const std::string& folder, std::string_view name);
std::vector<std::string> names_in(const std::string& folder);

int make_folders(const std::string& path);
int make_mark(const std::string& path);
void remove_tree(const std::string& path);

// The copy appears whole or not at all. Of a folder, only the folder itself is copied.
int copy_entry(const std::string& from, const std::string& to, bool with_content = true);

// Like rename, but it also crosses file systems.
int move_tree(const std::string& from, const std::string& to);

struct Mapping {
  uintptr_t begin;
  uintptr_t end;
  std::string access;  // such as "rw-s"
  std::string path;
};

// `process` is a process id, or "self".
std::vector<Mapping> mappings_of(const std::string& process);

}  // namespace dry_run
