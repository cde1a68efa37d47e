#include "shim/children/escapes.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "shim/host/files.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/report/output.hpp"
#include "shim/report/strict.hpp"

namespace guard {
namespace {

struct Warning {
  std::atomic<size_t> program;  // the hash of its path; 0 in a free row
  std::atomic<bool> is_waiting;
  bool fails_a_gate;
  std::array<char, 240> text;
};
using Table = std::array<Warning, 64>;  // further programs get no warning of their own

Table own_table;
std::atomic<Table*> table{nullptr};
pid_t owner = 0;
FileId first_standard_error;
std::atomic<bool> has_failed{false};

// Moves the table to shared memory. This waits for the first fork, as most processes never fork.
void share_table() {
  Table* own = &own_table;
  if (table != own) return;
  const Undisturbed undisturbed;
  void* shared =
      mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return;
  if (own_table[0].program != 0) std::memcpy(shared, &own_table, sizeof(Table));
  if (!table.compare_exchange_strong(own, static_cast<Table*>(shared))) {
    munmap(shared, sizeof(Table));
  }
}

void say(Warning& warning) {
  if (!warning.is_waiting.exchange(false)) return;
  print_warning(warning.text.data());
  if (!warning.fails_a_gate) return;
  has_failed = true;
  fail_if_strict();
}

}  // namespace

void watch_for_escapes() {
  owner = getpid();
  first_standard_error = id_of(STDERR_FILENO);
  table = &own_table;
  pthread_atfork(share_table, nullptr, nullptr);
}

void note_escape(const char* path, const char* why, bool fails_a_gate) {
  const size_t program = std::hash<std::string_view>()(path) | 1;
  for (Warning& warning : *table) {
    size_t found = 0;
    if (!warning.program.compare_exchange_strong(found, program)) {
      if (found == program) return;
      continue;
    }
    constexpr size_t longest_path = 150;
    const size_t cut = std::max(std::strlen(path), longest_path) - longest_path;
    std::snprintf(warning.text.data(), warning.text.size(), "%s%s %s, so it is not guarded",
                  cut > 0 ? "..." : "", path + cut, why);
    const auto is_control = [](unsigned char byte) { return byte == 127 || (byte && byte < ' '); };
    std::ranges::replace_if(warning.text, is_control, '?');
    warning.fails_a_gate = fails_a_gate;
    warning.is_waiting = true;
    if (id_of(STDERR_FILENO) == first_standard_error) say(warning);
    return;
  }
}

bool has_waiting_escapes() {
  const Table* warnings = table;
  return warnings != nullptr && (*warnings)[0].program != 0 && owner == getpid();
}

void say_waiting_escapes() {
  if (!has_waiting_escapes()) return;
  const Undisturbed undisturbed;
  for (Warning& warning : *table) say(warning);
  // A forked child may have printed the warning, but its exec then discarded the failure.
  const bool fails = std::ranges::any_of(*table.load(), &Warning::fails_a_gate);
  if (fails && !has_failed.exchange(true)) fail_if_strict();
}

}  // namespace guard
