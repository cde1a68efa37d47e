#include "shim/stack/symbols.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <unordered_map>

#include "policies/rust_names.hpp"
#include "policies/words.hpp"
#include "shim/host/files.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/reserve.hpp"
#include "shim/stack/packages.hpp"

namespace guard {
namespace {

// The demangler keeps 64 bytes a letter on the caller's stack, which may be small.
constexpr size_t longest_demangled = 320;
constexpr size_t most_remembered = 8192;
constexpr size_t most_functions = 1 << 20;  // They take 12 MiB.

// By offset in one module.
using Names = std::map<uint64_t, std::string>;

// The full table where there is one: dladdr would see exported functions only.
std::optional<std::pair<ElfW(Shdr), ElfW(Shdr)>> find_symbols_and_strings(const InputFile& file) {
  ElfW(Ehdr) header{};
  if (file.read_at(0, &header, sizeof header) != sizeof header) return std::nullopt;
  std::vector<ElfW(Shdr)> sections(header.e_shnum);
  file.read_at(header.e_shoff, sections.data(), sections.size() * sizeof sections[0]);
  for (const unsigned type : {SHT_SYMTAB, SHT_DYNSYM}) {
    for (const auto& section : sections) {
      if (section.sh_type != type || section.sh_link >= sections.size()) continue;
      return std::pair(section, sections[section.sh_link]);
    }
  }
  return std::nullopt;
}

enum class Reading : uint8_t { done, file_has_gone, failed_for_now };

// Where a module's file was last found. That spares reading /proc/self/maps, which is long.
struct LoadedFile {
  std::string path;
  FileId id;
};

// Calls `read` with the file that the module was loaded from, and never with one that has since
// taken its path. The kernel marks such a path as deleted, so opening it fails.
Reading with_loaded_file(const Module& module, LoadedFile& loaded,
                         const std::function<void(const InputFile&)>& read) {
  Reading reading = Reading::done;
  run_with_a_free_descriptor([&] {
    if (!loaded.id || id_of(loaded.path.c_str()) != loaded.id) {
      loaded.path = module.mapped_file();
      if (module.path().empty() && loaded.path.ends_with(deleted_mark))
        loaded.path = "/proc/self/exe";
      loaded.id = id_of(loaded.path.c_str());
    }
    const InputFile file(loaded.path);
    if (file) return read(file);
    const bool will_pass = errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EIO;
    reading = will_pass ? Reading::failed_for_now : Reading::file_has_gone;
  });
  return reading;
}

// The functions in one stretch of a symbol table. Offsets are cut to 32 bits, to save memory.
struct Block {
  static constexpr size_t size_in_file = 4096 * sizeof(ElfW(Sym));

  struct Function {
    uint32_t start, size, name;
  };
  std::vector<Function> functions;
  uint32_t lowest = UINT32_MAX;
  uint32_t highest = 0;
  bool is_whole;

  // Reads instead of mapping, so that a file that is truncated meanwhile cannot fault.
  Block(const InputFile& file, uint64_t offset, size_t size) {
    std::vector<ElfW(Sym)> symbols(size / sizeof(ElfW(Sym)));
    is_whole = file.read_at(offset, symbols.data(), std::span(symbols).size_bytes()) == size;
    for (const auto& symbol : symbols) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0) continue;
      const Function& added =
          functions.emplace_back(Function{static_cast<uint32_t>(symbol.st_value),
                                          static_cast<uint32_t>(symbol.st_size), symbol.st_name});
      lowest = std::min(lowest, added.start);
      highest = std::max(highest, added.start + added.size);
    }
  }

  // Of several names for one function, the last counts.
  void find_names(const InputFile& file, uint64_t strings, Names& names) const {
    for (auto& [whole_offset, name] : names) {
      const auto offset = static_cast<uint32_t>(whole_offset);
      if (offset < lowest || offset >= highest) continue;
      const auto covers = [offset](const Function& one) { return offset - one.start < one.size; };
      const auto found = std::find_if(functions.rbegin(), functions.rend(), covers);
      if (found == functions.rend()) continue;
      std::string text(longest_demangled + 2, '\0');
      file.read_at(strings + found->name, text.data(), text.size() - 1);
      name = without_rust_hashes(plain_function_name(text.c_str()));
    }
  }
};

class NameCache {
 public:
  // Fills in the names, opening the module's file at most once. Those that could not be read are
  // removed.
  Reading complete(const Module& module, const std::string& path, Names& names) {
    if (size_ > most_remembered || epoch_ != unload_epoch) {
      modules_.clear();
      size_ = functions_ = 0;
      epoch_ = unload_epoch;
    }
    Known& known = modules_[path];
    Names missing = names;
    std::erase_if(missing, [&](const auto& entry) { return known.names.contains(entry.first); });
    const auto read = [&](const InputFile& file) { read_names(file, known.blocks, missing); };
    const Reading reading =
        missing.empty() ? Reading::done : with_loaded_file(module, known.file, read);
    if (reading == Reading::done) {
      size_ += missing.size();
      known.names.merge(missing);
    }
    std::erase_if(names, [&](const auto& entry) { return !known.names.contains(entry.first); });
    for (auto& [offset, name] : names) name = known.names[offset];
    return reading;
  }

 private:
  struct Known {
    Names names;
    LoadedFile file;
    std::vector<Block> blocks;  // the start of its table, or all of it
  };

  // A framework's table is over 10 MB long, so its blocks are kept while there is room for them.
  void read_names(const InputFile& file, std::vector<Block>& kept, Names& names) {
    const auto tables = find_symbols_and_strings(file);
    if (!tables) return;
    const auto& [symbols, strings] = *tables;
    for (size_t at = 0, done = 0; done < symbols.sh_size; ++at, done += Block::size_in_file) {
      if (at < kept.size()) {
        kept[at].find_names(file, strings.sh_offset, names);
        continue;
      }
      Block block(file, symbols.sh_offset + done,
                  std::min(Block::size_in_file, symbols.sh_size - done));
      block.find_names(file, strings.sh_offset, names);
      if (!block.is_whole) return;
      if (at > kept.size() || functions_ >= most_functions || !heap_has_room()) continue;
      functions_ += block.functions.size();
      kept.push_back(block);  // A copy has no spare capacity.
    }
  }

  std::unordered_map<std::string, Known> modules_;
  size_t size_ = 0;
  size_t functions_ = 0;
  unsigned epoch_ = 0;
};

// Where the bracket that closes at `end` opens.
size_t opening_of(std::string_view text, size_t end) {
  int depth = 0;
  for (size_t at = end + 1; at-- > 0;) {
    depth += text[at] == ')' ? 1 : text[at] == '(' ? -1 : 0;
    if (depth == 0) return at;
  }
  return text.size();
}

std::string_view without_return_type(std::string_view name) {
  if (!name.ends_with('>') || name.find("operator") != std::string_view::npos) return name;
  int depth = 0;
  for (size_t at = name.size(); at-- > 0;) {
    if (name[at] == '>' || name[at] == ')') ++depth;
    if (name[at] == '<' || name[at] == '(') --depth;
    if (name[at] == ' ' && depth == 0) return name.substr(at + 1);
  }
  return name;
}

}  // namespace

std::optional<bool> has_symbol_with(Words modules, std::string_view text) {
  std::vector<Module> loaded;
  std::vector<std::string> paths;
  find_module([&](const Module& module) {
    loaded.push_back(module);
    paths.push_back(module.file());
    return false;
  });
  bool is_found = false;
  const auto search = [&](const InputFile& file) {
    const auto tables = find_symbols_and_strings(file);
    std::string block(1 << 16, '\0');
    for (uint64_t at = 0; tables && !is_found && at < tables->second.sh_size;
         at += block.size() - text.size()) {
      const size_t wanted = std::min(block.size(), tables->second.sh_size - at);
      const size_t size = file.read_at(tables->second.sh_offset + at, block.data(), wanted);
      is_found = std::string_view(block.data(), size).find(text) != std::string_view::npos;
    }
  };
  for (size_t at = 0; at < paths.size() && !is_found; ++at) {
    const bool is_wanted = matches_any_glob(modules, base_name(paths[at])) ||
                           matches_any_glob(modules, package_path_of(paths[at]));
    LoadedFile file;
    if (is_wanted && with_loaded_file(loaded[at], file, search) == Reading::failed_for_now) {
      return std::nullopt;
    }
  }
  return is_found;
}

std::string plain_function_name(const std::string& symbol) {
  // Compilers mark their copies of a function with `.cold`, `.isra.0` and the like.
  std::string name = symbol.substr(0, symbol.find_first_of(".@"));
  if (!name.starts_with("_Z") || name.size() > longest_demangled) return name;
  char* demangled = abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr);
  if (demangled == nullptr) return name;
  name = demangled;
  std::free(demangled);
  const size_t last = name.rfind(')');
  if (last != std::string::npos) name.resize(opening_of(name, last));
  return std::string(without_return_type(name));
}

void name_native_frames(std::span<void* const> return_addresses, Stack& stack) {
  const std::string program = program_path();
  std::vector<Frame>& frames = stack.native;
  std::map<std::string, Names> wanted;
  std::map<std::string, Module> modules;
  for (void* const return_address : return_addresses) {
    // One byte back lies inside the call, which is what addr2line should be asked.
    const char* address = static_cast<const char*>(return_address) - 1;
    const auto module = module_at(address);
    if (module && module->is_ours()) continue;
    Frame& frame = frames.emplace_back();
    if (!module) continue;
    frame.path = module->path().empty() ? program : std::string(module->path());
    frame.package_path = package_path_of(frame.path);
    frame.is_recorded = is_recorded_by_installer(frame.path, frame.package_path);
    frame.position = reinterpret_cast<uintptr_t>(address) - module->base();
    wanted[frame.path][frame.position];
    modules.try_emplace(frame.path, *module);
  }
  for (const auto& [path, module] : modules) {
    const Reading reading = Locked<NameCache>()->complete(module, path, wanted[path]);
    stack.is_incomplete |= reading == Reading::failed_for_now;
  }
  for (Frame& frame : frames) {
    const Names& names = wanted[frame.path];
    const auto name = names.find(frame.position);
    if (name != names.end()) frame.function = name->second;
    frame.is_nameless = name == names.end() && !frame.path.empty();
  }
}

}  // namespace guard
