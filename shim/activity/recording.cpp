#include "shim/activity/recording.hpp"

#include <mutex>

#include "policies/words.hpp"
#include "shim/check/caller.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/watch.hpp"
#include "shim/report/json.hpp"
#include "shim/report/sites.hpp"

namespace guard {
namespace {

struct Recording {
  std::mutex mutex;  // for `open_recordings`
  SiteTable sites;
  SiteTable spending;
  std::atomic<uint64_t> unplaced{0};
};

// A forked child is still inside its parent's blocks.
unsigned open_recordings = 0;

template <typename Enum>
[[gnu::noinline]] void record(SiteTable Recording::*which, Words words, Enum kind,
                              uint64_t amount) {
  const Undisturbed undisturbed;
  Caller caller;
  const uint64_t id = mix(caller.facts.site_hash, static_cast<uint64_t>(kind));
  auto& recording = per_process<Recording>();
  SiteRecord* record = (recording.*which).find(id);
  if (record == nullptr) {
    Members members;
    members.text("kind", word_for(words, kind))
        .raw("site", to_json(find_site(caller.trace.stack())));
    record = (recording.*which).insert(id, {}, members.inside());
  }
  if (record != nullptr) record->count += amount;
  if (record == nullptr && which == &Recording::sites) ++recording.unplaced;
}

}  // namespace

void note_work(Work work) {
  if (watch::any(watch::recording)) record(&Recording::sites, work_words, work, 1);
}

void note_spending(Measure measure, uint64_t amount) {
  if (watch::any(watch::recording)) record(&Recording::spending, measure_words, measure, amount);
}

void begin_recording() {
  const std::lock_guard lock(per_process<Recording>().mutex);
  if (open_recordings++ == 0) watch::set(watch::recording, true);
}

void end_recording() {
  const std::lock_guard lock(per_process<Recording>().mutex);
  if (open_recordings > 0 && --open_recordings == 0) watch::set(watch::recording, false);
}

std::string recorded_work() {
  const auto& recording = per_process<Recording>();
  return Members()
      .raw("sites", recording.sites.to_json())
      .raw("spending", recording.spending.to_json())
      .number("unplaced", recording.unplaced.load())
      .object();
}

}  // namespace guard
