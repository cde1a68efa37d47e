// The tables that threads share without a lock.
#include <gtest/gtest.h>

#include <thread>

#include "shim/process/counters.hpp"
#include "shim/report/sites.hpp"

namespace guard {
namespace {

template <typename Work>
void on_threads(int count, Work work) {
  std::vector<std::thread> threads(count);
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
}

TEST(SiteTable, EachSiteIsNewsForOneThreadOnly) {
  SiteTable table;
  std::atomic<int> news{0};
  on_threads(8, [&] {
    for (uint64_t id = 0; id < 500; ++id) {
      news += table.insert(id << 10, {}, {})->add(Verdict::logged, {}, 0) != SiteRecord::News::none;
    }
  });
  EXPECT_EQ(news, 500);
  table.for_each([](const SiteRecord& record) { EXPECT_EQ(record.count, 8U); });
}

TEST(Counters, LoseNothingWithMoreThreadsThanTallies) {
  const uint64_t before = total(Counter::launches);
  on_threads(300, [] {
    for (int turn = 0; turn < 100; ++turn) count(Counter::launches);
  });
  EXPECT_EQ(total(Counter::launches) - before, 30'000U);
}

}  // namespace
}  // namespace guard
