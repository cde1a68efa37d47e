#include "shim/stack/packages.hpp"

#include <dirent.h>

#include <memory>
#include <unordered_set>

#include "policies/words.hpp"
#include "shim/host/files.hpp"
#include "shim/host/memo.hpp"
#include "shim/host/per_process.hpp"

namespace guard {
namespace {

constexpr size_t npos = std::string::npos;
constexpr size_t most_remembered = 4096;
constexpr std::hash<std::string_view> hash;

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

// Hashes of the paths, relative to `folder`, that the installed distributions in it list.
using RecordedFiles = std::unordered_set<size_t>;

RecordedFiles read_records(const std::string& folder) {
  RecordedFiles files;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return files;
  while (const dirent* entry = readdir(listing)) {
    if (!std::string_view(entry->d_name).ends_with(".dist-info")) continue;
    InputFile(folder + entry->d_name + "/RECORD").for_each_line([&](std::string_view line) {
      files.insert(hash(line.substr(0, line.find(','))));
    });
  }
  closedir(listing);
  return files;
}

// The text after -c. Empty if Python was given a script or a module instead.
std::string read_command() {
  std::string all;
  run_with_a_free_descriptor([&] { all = command_line_of("self"); });
  const std::vector<std::string_view> words = split(all, '\0');
  for (size_t at = 1; at < words.size() && words[at].starts_with('-'); ++at) {
    const std::string_view word = words[at];
    const size_t letter = word.starts_with("--") ? npos : word.find_first_of("cmWX");
    if (letter == npos) continue;
    if (word[letter] == 'm') break;
    const bool is_joined = letter + 1 < word.size();
    if (!is_joined && ++at == words.size()) break;
    if (word[letter] == 'c') return std::string(is_joined ? word.substr(letter + 1) : words[at]);
  }
  return {};
}

}  // namespace

bool is_launcher(const std::string& path) {
  const std::string folder = path.substr(0, path.size() - base_name(path).size());
  return folder.ends_with("/bin/") && !path.ends_with(".py") &&
         (matches_any_glob({"*/.local/bin/", "/usr/local/bin/"}, folder) ||
          file_exists(folder + "python3"));
}

bool is_recorded_by_installer(const std::string& path, const std::string& package_path) {
  struct Records : Memo<std::shared_ptr<RecordedFiles>, most_remembered> {};
  if (matches_any_glob({"*/site-packages/*", "*/dist-packages/*", "/usr/lib*", "/lib*/*"}, path)) {
    return false;  // Its path says so already, and these folders are large.
  }
  // Up to two namespace packages, as in google/cloud/storage, may lie above the top package.
  size_t root = path.size() - package_path.size();
  for (int depth = 0; depth < 3 && root > 1; ++depth, root = path.rfind('/', root - 2) + 1) {
    const std::string folder = path.substr(0, root);
    const auto read = [&] { return std::make_shared<RecordedFiles>(read_records(folder)); };
    const auto files = per_process<Records>().get(hash(folder), read);
    if (files->contains(hash(std::string_view(path).substr(root)))) return true;
  }
  return false;
}

bool is_in_command(const std::string& function, bool is_outermost) {
  struct Command {
    std::string text = read_command();
  };
  const std::string& command = per_process<Command>().text;
  // multiprocessing and pytest-xdist start their workers with a command of their own.
  if (matches_any_glob({"from multiprocessing.*; *main(*", "*exec(eval(sys.stdin.readline()))"},
                       command)) {
    return false;
  }
  if (function == "<module>") return is_outermost;
  const auto has = [&](const std::string& text) { return command.find(text) != npos; };
  if (function == "<lambda>") return has("lambda");
  if (function.starts_with('<')) return has("for ");
  return has("def " + function + "(") || has("class " + function);
}

std::string package_path_of(const std::string& path) {
  for (const std::string_view installed : {"/site-packages/", "/dist-packages/"}) {
    if (const size_t at = path.rfind(installed); at != npos) {
      return path.substr(at + installed.size());
    }
  }
  const std::string folder = path.substr(0, path.size() - base_name(path).size());
  if (folder.empty()) return path;

  struct Roots : Memo<size_t, most_remembered> {};
  return path.substr(per_process<Roots>().get(hash(folder), [&] { return root_length(folder); }));
}

}  // namespace guard
