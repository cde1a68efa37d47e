// The table that counts each finding. It takes no lock, so an exiting signal handler can read it.
#pragma once

#include <array>
#include <atomic>
#include <string>

#include "policies/judge.hpp"
#include "policies/savings.hpp"
#include "shim/host/fixed_text.hpp"

namespace guard {

class DeviceSet {
 public:
  void add(int device);
  void clear();

  // Formats the set as a JSON array, without allocating.
  using Text = FixedText<4 * max_devices + 3>;
  [[nodiscard]] Text to_json() const;

 private:
  std::array<std::atomic<uint64_t>, max_devices / 64> words_{};
};

// What the log has been told of a site. It is used only under the log's lock.
struct LoggedSite {
  std::string members;  // of its strictest finding, without the stacks
  std::string holders;  // in those members
  Verdict verdict = Verdict::allow;
  bool is_about_memory = false;
  int64_t first_time_ms = 0;
  unsigned file = 0;  // the last log file that got the finding, counting from 1
  uint64_t count = 0;
  int64_t saving_ns = 0;
};

// How many of a site's waits belong to each of its copies: three directions, explicit or not.
class WaitedCopies {
 public:
  void add(uint64_t copy_id);

  struct Entry {
    std::atomic<uint64_t> id{0};
    std::atomic<uint64_t> waits{0};
  };
  std::array<Entry, 2 * directions.size()> entries{};
};

// Where a finding lies, for telling which findings belong together.
struct SitePlace {
  uint64_t sites = 0;  // a hash of the site and the user's line
  uint64_t line = 0;   // a hash of the line that the report lists it under
  bool is_informational = false;
};

struct SiteRecord {
  uint64_t id = 0;
  std::string label;    // its row in the closing table
  std::string members;  // the inside of its JSON object
  size_t order = 0;     // how many sites came before it
  SitePlace place{};

  std::atomic<uint64_t> count{0};
  std::atomic<uint64_t> failures{0};  // the calls among those whose verdict was `failed`
  std::atomic<uint64_t> bytes{0};
  std::atomic<uint64_t> wait_ns{0};
  Saving saving_ns{0};
  std::atomic<int64_t> last_time_ms{0};  // of its latest call, by the calendar
  DeviceSet devices{};
  std::atomic<bool> is_estimated{false};
  std::atomic<unsigned> verdicts{0};  // one bit for each that it has had
  std::atomic<int64_t> last_refusal_ms{0};

  // visits.hpp keeps these, while there is a log.
  std::atomic<uint64_t> visits{0};
  std::atomic<uint64_t> visits_begun{0};
  std::atomic<uint64_t> latest_visit{0};
  std::atomic<uint64_t> first_launch{UINT64_MAX};
  std::atomic<uint64_t> last_launch{0};
  WaitedCopies copies{};

  std::atomic<uint64_t> count_to_log{2};  // the log must be told of a count above this
  std::atomic<int64_t> holders_due_ms{0};
  LoggedSite logged{};

  enum class News : uint8_t { none, first_of_its_verdict, refused_after_a_pause };
  News add(Verdict verdict, const Operation& operation, int64_t now_ms);

  [[nodiscard]] Verdict strictest() const;
  void explain_again() { last_refusal_ms = 1; }
};

class SiteTable {
 public:
  // Informational findings have as much room again, so that they never crowd out the others.
  static constexpr size_t capacity = 4096;

  [[nodiscard]] SiteRecord* find(uint64_t id) const;

  // Returns null if the table is full.
  SiteRecord* insert(uint64_t id, std::string label, std::string members, SitePlace place = {});

  [[nodiscard]] std::string to_json() const;

  template <typename Visitor>
  void for_each(Visitor visit) const {
    for (const auto& slot : slots_) {
      if (SiteRecord* record = slot.load(std::memory_order_acquire)) visit(*record);
    }
  }

  SiteTable() = default;
  SiteTable(const SiteTable&) = delete;
  SiteTable& operator=(const SiteTable&) = delete;
  ~SiteTable() {
    for_each([](SiteRecord& record) { delete &record; });
  }

 private:
  std::array<std::atomic<SiteRecord*>, 4 * capacity> slots_{};
  std::array<std::atomic<size_t>, 2> sizes_{};  // by whether they are informational
};

}  // namespace guard
