// The loaded modules and their dynamic symbols, read without dlopen or dlsym. Those two would wipe
// a dlerror() that the program has yet to read, and wait for any running library constructor.
#pragma once

#include <link.h>

#include <atomic>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "shim/host/fork_gate.hpp"

#define GUARD_EXPORT extern "C" [[gnu::visibility("default")]]

namespace guard {

// Goes up whenever a module is unloaded, so that whatever is remembered by address can be dropped.
inline std::atomic<unsigned> unload_epoch{0};

class Module {
 public:
  explicit Module(const dl_phdr_info& info);

  // Empty for the program itself.
  [[nodiscard]] std::string_view path() const { return path_; }
  [[nodiscard]] std::string_view soname() const;
  [[nodiscard]] uintptr_t base() const { return base_; }
  [[nodiscard]] bool is_loaded() const;
  [[nodiscard]] bool contains(const void* address) const;
  [[nodiscard]] std::span<const char> code() const;

  // The default version of a function that this module itself defines, or null.
  [[nodiscard]] void* find(std::string_view name) const;

  // Calls a function that this module defines. Empty if it has none of that name.
  template <typename Result, typename... Arguments>
  std::optional<Result> call(std::string_view name, Arguments... arguments) const {
    const auto function = reinterpret_cast<Result (*)(Arguments...)>(find(name));
    return function != nullptr ? std::optional(function(arguments...)) : std::nullopt;
  }

  [[nodiscard]] std::vector<std::string_view> imports() const;
  [[nodiscard]] std::vector<std::string_view> needed() const;

  // Where it keeps the address of a function that it imports.
  struct Slot {
    std::string_view name;
    void** place;
  };
  [[nodiscard]] std::vector<Slot> slots() const;

  // False if the slot is read-only for good.
  bool fill(const Slot& slot, void* address) const;

  // Its variables.
  [[nodiscard]] std::span<void* const> data() const;

 private:
  template <typename T>
  [[nodiscard]] const T* table(ElfW(Sxword) tag) const;
  [[nodiscard]] const ElfW(Dyn) * dynamic_entry(ElfW(Sxword) tag) const;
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
  const NoFork no_fork;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& search = *static_cast<Search*>(data);
        if (const Module module(*info); search.wanted(module)) search.found = module;
        return search.found ? 1 : 0;
      },
      &search);
  return search.found;
}

std::optional<Module> module_at(const void* address);

// The first definition in a module that was loaded after this library.
void* next_definition(std::string_view name);

struct LoadCounts {
  uint64_t loaded = 0;
  uint64_t unloaded = 0;
};
LoadCounts load_counts();

}  // namespace guard
