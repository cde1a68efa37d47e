#include "redirect/patches.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

#include "shim/interpose/arch/patch_code.hpp"

namespace standin {
namespace {

struct Refusal {
  int status;
  std::string message;
};

struct Refusals {
  std::mutex lock;
  std::map<const char*, Refusal> by_function;
  std::set<std::string> printed;
};

// Libraries load before this one's constructors have run, and are called after its destructors.
Refusals& refusals() {
  static auto* const all = new Refusals;
  return *all;
}

// Every refused function calls this, and is known by where the call came from.
int answer_refused_call() {
  const auto* caller = static_cast<const char*>(__builtin_return_address(0));
  const std::lock_guard one_message(refusals().lock);
  const Refusal& refusal = std::prev(refusals().by_function.upper_bound(caller))->second;
  if (refusals().printed.insert(refusal.message).second) {
    dprintf(STDERR_FILENO, "cudasim: %s\n", refusal.message.c_str());
  }
  return refusal.status;
}

size_t room_in(const Symbol& function) {
  constexpr size_t kAlignment = guard::arch::function_alignment;
  const bool is_aligned = reinterpret_cast<uintptr_t>(function.address) % kAlignment == 0;
  return std::max(function.size, is_aligned ? kAlignment : 0);
}

void protect(char* start, const char* end, int access) {
  start -= reinterpret_cast<uintptr_t>(start) % getpagesize();
  if (mprotect(start, end - start, access) != 0) {
    give_up(std::string("cannot redirect one of NVIDIA's libraries: ") + std::strerror(errno));
  }
}

}  // namespace

void Patches::add(const Symbol& function, std::string code) {
  if (code.size() <= room_in(function)) patches_.push_back({function.address, std::move(code)});
}

void Patches::jump(const Symbol& function, const void* replacement) {
  add(function, guard::arch::code_that_jumps(replacement));
}

void Patches::refuse(const Symbol& function, int status, std::string message) {
  const std::lock_guard one_change(refusals().lock);
  refusals().by_function.insert_or_assign(function.address, Refusal{status, std::move(message)});
  add(function, guard::arch::code_that_calls(reinterpret_cast<void*>(&answer_refused_call)));
}

void Patches::apply() {
  if (patches_.empty()) return;
  const auto [first, last] = std::ranges::minmax_element(patches_, {}, &Patch::address);
  char* const end = last->address + last->code.size();
  protect(first->address, end, PROT_READ | PROT_WRITE);
  for (const Patch& patch : patches_) std::ranges::copy(patch.code, patch.address);
  __builtin___clear_cache(first->address, end);
  protect(first->address, end, PROT_READ | PROT_EXEC);
}

void give_up(const std::string& reason) {
  dprintf(STDERR_FILENO, "cudasim: %s\n", reason.c_str());
  _exit(1);
}

}  // namespace standin
