#include "shim/memory/group.hpp"

#include <sched.h>

#include <algorithm>
#include <cstring>

#include "policies/sizes.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/report/strict.hpp"

namespace guard {
namespace {

using Row = GroupFile::Row;
using Counted = GroupFile::Members;

uint64_t name_of_gpu(std::string_view uuid) {
  uint64_t name = 1;
  for (const char letter : uuid) name = name * 0x100000001b3 + static_cast<unsigned char>(letter);
  return name;
}

uint64_t held_in(const Row& row, uint64_t gpu) {
  const auto found = std::ranges::find(row.holdings, gpu, &GroupFile::Holding::gpu);
  return found != row.holdings.end() ? found->bytes : 0;
}

uint64_t held_by(const GroupFile& file, Counted members, uint64_t gpu) {
  return file.sum(members, [gpu](const Row& row) { return held_in(row, gpu); });
}

void warn_of_loss(const std::string& path) {
  cannot_enforce(path + " was removed or emptied while its GUARD_MEMORY_GROUP was running, so " +
                 "what a member holds counts only from its next allocation or free");
}

}  // namespace

std::optional<std::string> Group::join(const std::string& path, uint64_t limit) {
  path_ = path;
  row_.limit = limit + 1;
  const GroupFile file(path_);
  if (auto problem = enrol(file)) return problem;
  if (file.may_lack_members()) {
    const bool lacks_members = file.lacks_members();
    file.write_header(lacks_members);
    if (lacks_members) warn_of_loss(path_);
  }
  return std::nullopt;
}

std::optional<std::string> Group::enrol(const GroupFile& file) {
  if (file.problem()) return file.problem();
  const auto all_agree = [&] {
    const auto differs = [&](const Row& row) { return row.limit != 0 && row.limit != row_.limit; };
    return file.sum(Counted::living, differs) == 0;
  };
  const std::string differs =
      "a running member has a different GUARD_MEMORY_LIMIT; give all the same";
  if (!all_agree()) return differs;
  if (auto problem = file.take_seat(row_, seat_)) return problem;
  if (all_agree()) return std::nullopt;  // another may have joined meanwhile
  seat_.leave();
  return differs;
}

// While the file is unusable, the member applies the limit to itself alone, and retries next time.
bool Group::is_usable(const GroupFile& file) {
  auto problem = file.problem();
  if (!problem && (!file.has(seat_) || file.row_at(seat_.slot).limit == 0)) {
    if (!file.has(seat_)) problem = enrol(file);
    if (!problem) {
      publish(file);
      file.write_header(true);
      warn_of_loss(path_);
    }
  }
  if (problem) cannot_enforce("GUARD_MEMORY_GROUP no longer shares its limit: " + *problem);
  return !problem;
}

void Group::publish(const GroupFile& file) const {
  if (!file.write_row(seat_.slot, row_)) {
    cannot_enforce("GUARD_MEMORY_GROUP cannot write " + path_ + ": " + std::strerror(errno));
  }
}

std::optional<size_t> Group::column_for(std::string_view uuid) {
  const uint64_t name = name_of_gpu(uuid);
  const std::lock_guard lock(mutex_);
  for (size_t column = 0; column < row_.holdings.size(); ++column) {
    uint64_t& gpu = row_.holdings[column].gpu;
    if (gpu == 0) gpu = name;
    if (gpu == name) return column;
  }
  return std::nullopt;
}

// Asking who is alive costs a call for each member, so it is done only when it matters.
bool Group::has_room(const GroupFile& file, size_t column, uint64_t more, uint64_t limit) const {
  const auto fits = [&](Counted members) {
    return saturating_add(held_by(file, members, row_.holdings[column].gpu), more) <= limit;
  };
  return fits(Counted::living_or_dead) || fits(Counted::living);
}

bool Group::try_charge(size_t column, uint64_t bytes, uint64_t limit) {
  const Undisturbed undisturbed;
  const std::lock_guard lock(mutex_);
  const GroupFile file(path_);
  uint64_t& own = row_.holdings[column].bytes;
  if (!is_usable(file)) return own += bytes, true;
  // Each member adds first and checks after, so of two that race at least one sees the other.
  constexpr size_t max_races = 8;
  for (size_t race = 0; race < max_races && has_room(file, column, bytes, limit); ++race) {
    own += bytes;
    publish(file);
    if (has_room(file, column, 0, limit)) return true;
    own -= bytes;
    publish(file);
    for (size_t turn = 0; turn <= seat_.slot % max_races; ++turn) sched_yield();
  }
  return false;
}

void Group::refund(size_t column, uint64_t bytes) {
  const Undisturbed undisturbed;
  const std::lock_guard lock(mutex_);
  uint64_t& own = row_.holdings[column].bytes;
  own = saturating_sub(own, bytes);
  if (const GroupFile file(path_); is_usable(file)) publish(file);
}

uint64_t Group::held_on(uint64_t gpu) {
  const Undisturbed undisturbed;
  const std::lock_guard lock(mutex_);
  const GroupFile file(path_);
  return is_usable(file) ? held_by(file, Counted::living, gpu) : held_in(row_, gpu);
}

uint64_t Group::held(size_t column) { return held_on(row_.holdings[column].gpu); }
uint64_t Group::held(std::string_view uuid) { return held_on(name_of_gpu(uuid)); }

}  // namespace guard
