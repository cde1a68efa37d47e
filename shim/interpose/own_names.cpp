// A preload's exports come before all other definitions, so ours would capture a library's own
// function or variable called cuInit. This gives such names back as each library loads.
//
// The moment for it is after relocation and before any constructor. Every library's start-up code
// then calls gprof's __gmon_start__, if there is one.

#include <dlfcn.h>

#include "shim/host/libc.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/interpose/arch/machine.hpp"
#include "shim/interpose/routes.hpp"
#include "shim/real/libraries.hpp"

namespace guard {
namespace {

bool is_exported(std::string_view name) { return is_runtime_export(name) || function_named(name); }

bool is_captured(const Module& module, const Module::Reference& reference) {
  if (reference.kind == Module::Reference::Kind::copy) return true;
  // A call that is not bound yet leads into its own module.
  if (reference.kind == Module::Reference::Kind::call && module.contains(*reference.slot)) {
    return !reference.is_versioned;
  }
  return is_ours(*reference.slot);
}

// Says whether our export leads to this definition too.
bool is_reached_through_us(std::string_view name, void* definition) {
  if (!is_code(definition)) return false;
  const auto function = function_named(name);
  if (!function) return true;  // runtime.cpp finds each caller's own
  const auto library = real::loaded(library_of(*function));
  return (library && library->contains(definition)) || definition == early_definition(name);
}

void* rightful_definition(const Module& module, const Module::Reference& reference) {
  const char* name = reference.name.data();
  const bool is_copy = reference.kind == Module::Reference::Kind::copy;
  void* found = look_up_past_exports(module, is_copy ? RTLD_NEXT : RTLD_DEFAULT, name);
  // In a program at a fixed address, a function whose address is taken has a stub that stands in.
  const auto owner = module_at(found);
  const bool is_stub =
      owner && owner->path().empty() && owner->has_code_at(found) && owner->find(name) == nullptr;
  return is_stub ? look_up_past_exports(*owner, RTLD_NEXT, name) : found;
}

void give_back(const Module& module, const Module::Reference& reference) {
  const char* name = reference.name.data();
  if (!is_exported(name) || !is_captured(module, reference)) return;
  void* definition = rightful_definition(module, reference);
  if (definition == nullptr) {
    const bool is_probe = reference.is_weak && reference.kind == Module::Reference::Kind::address;
    if (is_probe) module.fill(reference.slot, nullptr);
  } else if (reference.kind == Module::Reference::Kind::copy) {
    module.overwrite(reference.slot, definition, reference.size);
  } else if (!is_reached_through_us(name, definition)) {
    module.fill(reference.slot, definition);
  }
}

// New modules are at the end of the list. The loader's own lock keeps it still, or at start-up the
// lack of other threads.
void give_names_back(const void* caller) {
  static std::atomic<uint64_t> loads_seen{0};
  const Undisturbed undisturbed;
  const uint64_t loads = load_counts().loaded;
  if (loads == loads_seen || loader_may_be_locked()) return;
  size_t count = 0;
  size_t callers = 0;
  find_module([&](const Module& module) {
    if (module.contains(caller)) callers = count;
    return ++count, false;
  });
  // The count includes loads that failed. Only the program must not be looked at a second time.
  const size_t first = loads_seen == 0 ? 0 : count - std::min(count - 1, loads - loads_seen);
  if (callers < first) return;  // they are another thread's, and may not be relocated yet
  loads_seen = loads;
  for (size_t index = first; index < count; ++index) {
    size_t at = 0;
    const auto module = find_module([&](const Module&) { return at++ == index; });
    if (!module || module->is_ours()) continue;
    module->for_each_reference({"cu", "nvml"}, [&](const auto& one) { give_back(*module, one); });
  }
}

void do_nothing() {}

}  // namespace
}  // namespace guard

// Another preload may use the same hook, as the simulator's does.
void* guard_choose_gmon_start(const void* caller) {
  using namespace guard;
  static std::atomic<void*> next{nullptr};
  if (is_glibc()) give_names_back(caller);
  if (next == nullptr) {
    void* found = early_definition("__gmon_start__");
    next = found != nullptr ? found : reinterpret_cast<void*>(do_nothing);
  }
  return next;
}
