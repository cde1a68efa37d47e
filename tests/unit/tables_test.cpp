// The tables that threads share.
#include <gtest/gtest.h>

#include <thread>

#include "shim/host/memo.hpp"
#include "shim/process/counters.hpp"
#include "shim/report/sites.hpp"
#include "shim/report/text.hpp"

namespace guard {
namespace {

template <typename Work>
void on_threads(int count, Work work) {
  std::vector<std::thread> threads(count);
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
}

// Asks `count` questions in turn, and returns how many answers had to be computed.
template <typename Table>
int misses_among(Table& memo, uint64_t count) {
  int misses = 0;
  for (uint64_t at = 0; at < count; ++at) {
    EXPECT_EQ(memo.get(mix(1, at), [&] { return ++misses, at; }), at);
  }
  return misses;
}

TEST(Warnings, AFloodOfNoticesHidesNoneThatFailsAGate) {
  int said = 0;
  for (int i = 0; i < 300; ++i) said += warn_if_new(Topic::notice, std::to_string(i)) ? 1 : 0;
  EXPECT_LT(said, 300);
  EXPECT_TRUE(warn_if_new(Topic::unenforced, "0"));
  EXPECT_FALSE(warn_if_new(Topic::unenforced, "0"));
}

TEST(Memo, RemembersTwentyThousandAnswers) {
  Memo<uint64_t> memo;
  EXPECT_EQ(misses_among(memo, 20'000), 20'000);
  EXPECT_EQ(misses_among(memo, 20'000), 0);
}

TEST(Memo, StaysBoundedAndKeepsMostAnswersWhenItIsFull) {
  Memo<uint64_t, 1000> memo;
  misses_among(memo, 1100);
  const int misses = misses_among(memo, 1100);
  EXPECT_GE(misses, 100);
  EXPECT_LT(misses, 400);
}

TEST(Memo, ForgetsAnAnswerThatIsNotLasting) {
  Memo<int> memo;
  const auto is_lasting = [](int answer) { return answer > 1; };
  int answers = 0;
  for (const int expected : {1, 2, 2}) {
    EXPECT_EQ(memo.get(
                  7, [&] { return ++answers; }, is_lasting),
              expected);
  }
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
