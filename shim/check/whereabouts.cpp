#include "shim/check/whereabouts.hpp"

#include <set>

#include "policies/ownership.hpp"
#include "shim/check/caller.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/memo.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/per_process.hpp"

namespace guard {
namespace {

// A library's name. It is empty for an address in CUDA or in the guard, and the search then goes on
// to their caller.
using LibraryName = std::optional<std::string_view>;

std::string_view keep_name(std::string_view name) {
  struct Names : std::set<std::string, std::less<>> {};
  return *Locked<Names>()->emplace(name).first;
}

LibraryName library_at(const void* address) {
  const auto module = module_at(address);
  if (!module) return std::string_view();
  Frame frame;
  frame.path = module->path();
  const Author author = author_of(frame);
  if (author == Author::cuda || module->contains(&unload_epoch)) return std::nullopt;
  return author == Author::platform ? std::string_view() : keep_name(base_name(frame.path));
}

// The hash includes `unload_epoch`, because after an unload an address may belong to another
// library.
LibraryName first_library(std::span<void* const> addresses) {
  uint64_t hash = unload_epoch.load(std::memory_order_relaxed);
  for (const void* address : addresses) hash = mix(hash, reinterpret_cast<uintptr_t>(address));
  return per_process<Memo<LibraryName>>().get(hash, [&]() -> LibraryName {
    for (const void* address : addresses) {
      if (const LibraryName library = library_at(address)) return library;
    }
    return std::nullopt;
  });
}

[[gnu::noinline]] const NamedLine* place_without_python() {
  Caller caller;
  return place_of(caller);
}

}  // namespace

const NamedLine* place_of(Caller& caller) {
  return per_process<Memo<const NamedLine*>>().get(
      caller.facts.site_hash, [&] { return find_or_add_place(caller.trace.stack()); });
}

const NamedLine* place_of_call() {
  const uint64_t hash = hash_python_frames(nullptr);
  if (hash == 0) return place_without_python();
  return per_process<Memo<const NamedLine*>>().get(hash, [] {
    return find_or_add_place({name_python_frames(nullptr), {}});
  });
}

std::string_view library_of_call(const void* return_address) {
  std::array<void*, 14> room{const_cast<void*>(return_address)};
  if (const LibraryName library = first_library(std::span(room).first(1))) return *library;
  return first_library(unwind(room)).value_or(std::string_view());
}

}  // namespace guard
