#include "shim/activity/recording.hpp"

#include <unordered_map>
#include <utility>

#include "policies/words.hpp"
#include "shim/check/caller.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/watch.hpp"
#include "shim/report/json.hpp"
#include "shim/report/project.hpp"

namespace guard {
namespace {

constexpr size_t most_places = 16384;

// Counts the calls by kind and place, until Python takes them.
struct Tally {
  struct Entry {
    std::string members;
    uint64_t count = 0;
  };
  std::unordered_map<uint64_t, Entry> entries;  // kept, as naming a place is slow
  std::vector<Entry*> counted;                  // those with a count, oldest first

  std::string take() {
    std::string json = json_array(counted, [](Entry* entry) {
      return "{" + entry->members + R"(,"count":)" +
             std::to_string(std::exchange(entry->count, 0)) + "}";
    });
    counted.clear();
    if (entries.size() >= most_places / 2) entries.clear();
    return json;
  }
};

struct Recording {
  Tally sites;
  Tally spending;
  Tally uncomputed;
  uint64_t unplaced = 0;
};

// This is not per process, because a forked child is still inside its parent's blocks.
unsigned open_recordings = 0;

std::string describe_place(std::string_view kind, const Stack& stack) {
  return Members()
      .text("kind", kind)
      .raw("site", to_json(find_site(stack)))
      .raw("user_site", to_json(find_user_site(stack)))
      .inside();
}

[[gnu::noinline]] void record(Tally Recording::*which, std::string_view kind, uint64_t amount) {
  const Undisturbed undisturbed;
  Caller caller;
  const uint64_t id = mix(caller.facts.site_hash, std::hash<std::string_view>()(kind));
  Locked<Recording> recording;
  Tally& tally = *recording.*which;
  auto found = tally.entries.find(id);
  if (found == tally.entries.end() && tally.entries.size() >= most_places) {
    recording->unplaced += which == &Recording::sites ? 1 : 0;
    return;
  }
  if (found == tally.entries.end()) {
    // Naming frames takes the loader's lock, whose holder may be waiting for ours.
    recording.unlock();
    Tally::Entry entry{describe_place(kind, caller.trace.stack())};
    recording.lock();
    found = tally.entries.try_emplace(id, std::move(entry)).first;
  }
  if (found->second.count == 0 && amount > 0) tally.counted.push_back(&found->second);
  found->second.count += amount;
}

}  // namespace

void note_work(Work work) {
  if (watch::any(watch::recording)) record(&Recording::sites, word_for(work_words, work), 1);
}

void note_spending(Measure measure, uint64_t amount) {
  if (watch::any(watch::recording))
    record(&Recording::spending, word_for(measure_words, measure), amount);
}

void note_uncomputed(std::string_view operation) { record(&Recording::uncomputed, operation, 1); }

void begin_recording() {
  const Locked<Recording> lock;
  if (open_recordings++ == 0) watch::set(watch::recording, true);
}

void end_recording() {
  const Locked<Recording> lock;
  if (open_recordings > 0 && --open_recordings == 0) watch::set(watch::recording, false);
}

std::string take_recorded_work() {
  const Locked<Recording> recording;
  return Members()
      .raw("sites", recording->sites.take())
      .raw("spending", recording->spending.take())
      .raw("uncomputed", recording->uncomputed.take())
      .number("unplaced", std::exchange(recording->unplaced, 0))
      .object();
}

}  // namespace guard
