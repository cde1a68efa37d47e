// The loaded modules and their dynamic symbols, read without dlopen or dlsym. Those two would wipe
// a dlerror() that the program has yet to read, and wait for any running library constructor.
#pragma once

#include <link.h>

#include <array>
#include <atomic>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policies/words.hpp"
#include "shim/host/fork_gate.hpp"
#include "shim/host/module_list.hpp"

#define GUARD_EXPORT extern "C" [[gnu::visibility("default")]]

namespace guard {

// This is incremented when a module is unloaded, so that caches keyed by address can be dropped.
inline std::atomic<unsigned> unload_epoch{0};

// Unloads are watched only from the first CUDA call on, because nothing is cached before it.
inline std::atomic<bool> is_watching_unloads{false};

class Module {
 public:
  explicit Module(const dl_phdr_info& info);

  // The path is empty for the main program.
  [[nodiscard]] std::string_view path() const { return path_; }
  // Returns an absolute path. `path()` may be relative to a folder that the program has left.
  [[nodiscard]] std::string file() const;
  // Returns the path from /proc/self/maps, which follows a rename, and ends in `deleted_mark` if
  // the file has been removed or replaced.
  [[nodiscard]] std::string mapped_file() const;
  [[nodiscard]] std::string_view soname() const;
  [[nodiscard]] uintptr_t base() const { return base_; }
  [[nodiscard]] bool is_loaded() const;
  // Only the segments that have all these flags count.
  [[nodiscard]] bool contains(const void* address, unsigned flags = 0) const;
  [[nodiscard]] bool has_code_at(const void* address) const { return contains(address, PF_X); }
  [[nodiscard]] bool is_ours() const { return contains(&unload_epoch); }
  [[nodiscard]] std::span<const char> code() const;
  // Returns the module's _fini function, or null.
  [[nodiscard]] const char* fini() const;

  // The default version of a function that this module itself defines, or null.
  [[nodiscard]] void* find(std::string_view name) const;

  // Calls a function that this module defines. Returns nothing if it has none of that name.
  template <typename Result, typename... Arguments>
  std::optional<Result> call(std::string_view name, Arguments... arguments) const {
    const auto function = reinterpret_cast<Result (*)(Arguments...)>(find(name));
    return function != nullptr ? std::optional(function(arguments...)) : std::nullopt;
  }

  [[nodiscard]] std::vector<std::string_view> imports() const;
  [[nodiscard]] std::vector<std::string_view> needed() const;

  // Anything that the loader binds by name, whether or not the module defines that name itself.
  struct Reference {
    // `copy` is a copy relocation: the program holds `size` bytes of a library's variable.
    enum class Kind : uint8_t { call, address, copy };

    std::string_view name;
    void** slot;  // The loader stores the address here.
    Kind kind;
    size_t size;
    bool is_weak;
    bool is_versioned;
  };
  void for_each_reference(Words prefixes, const std::function<void(const Reference&)>& visit) const;

  // Points the references to `name` at `function`. Returns what they held before, or null if there
  // are none that can be changed.
  void* rebind(std::string_view name, void* function) const;

  // Writes to the module's data, even under RELRO. Returns false for a read-only segment.
  bool overwrite(void* place, const void* bytes, size_t size) const;
  bool fill(void** slot, void* address) const { return overwrite(slot, &address, sizeof address); }

  // Returns the last writable segment, which holds the module's variables.
  [[nodiscard]] std::span<void* const> data() const;

 private:
  template <typename T>
  [[nodiscard]] const T* table(ElfW(Sxword) tag) const;
  [[nodiscard]] const ElfW(Dyn) * dynamic_entry(ElfW(Sxword) tag) const;
  [[nodiscard]] std::array<std::span<const ElfW(Rela)>, 2> relocations() const;
  [[nodiscard]] void* definition(size_t index, std::string_view name) const;

  const char* path_;
  uintptr_t base_;
  std::span<const ElfW(Phdr)> segments_;
};

// The first module, in load order, that `wanted` accepts. No module is unloaded meanwhile.
template <typename Predicate>
std::optional<Module> find_module(Predicate wanted) {
  struct Search {
    Predicate& wanted;
    std::optional<Module> found;
  } search{wanted, std::nullopt};
  list_modules(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& search = *static_cast<Search*>(data);
        if (const Module module(*info); search.wanted(module)) search.found = module;
        return search.found ? 1 : 0;
      },
      &search);
  return search.found;
}

std::optional<Module> module_at(const void* address);
std::optional<Module> module_defining(std::string_view function);

// Returns whether the address lies in this library.
bool is_ours(const void* address);

// Finds a function in any module, even one that was loaded with RTLD_LOCAL. It may return null.
template <typename Function>
Function first_definition(std::string_view name) {
  const auto module = module_defining(name);
  return module ? reinterpret_cast<Function>(module->find(name)) : nullptr;
}

// Finds the first definition in a module loaded after this library, like dlsym(RTLD_NEXT).
void* next_definition(std::string_view name);

// Like next_definition, but the search stops at the C library. It therefore finds the functions of
// other preloads, which take precedence for every module.
void* early_definition(std::string_view name);

// Returns false if the address is in a module's data.
bool is_code(const void* address);

}  // namespace guard
