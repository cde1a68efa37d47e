#include "policies/storms.hpp"

#include <gtest/gtest.h>

#include <random>

#include "policies/settings.hpp"

namespace guard {
namespace {

constexpr int64_t second = 1'000'000'000;

// How many of a steady stream's calls are reported.
uint64_t reported(int per_second, int calls) {
  StormCounter flood;
  uint64_t total = 0;
  for (int call = 0; call < calls; ++call) {
    total += flood.add({call * second / per_second, 1, 0, 1}, 1000).calls;
  }
  return total;
}

TEST(StormCounter, IsAStormFromTheThresholdWithinASecondOn) {
  EXPECT_EQ(reported(5000, 999), 0U);
  EXPECT_EQ(reported(5000, 1000), 1000U);
  EXPECT_EQ(reported(999, 50'000), 0U);
  EXPECT_EQ(reported(5000, 10'100), 10'100U);
}

// Ten minutes of 100,000 calls a second, of which one stack makes `per_second`.
uint64_t sampled(unsigned per_second) {
  Sampler sampler;
  StormCounter flood;
  std::minstd_rand random(1);
  uint64_t total = 0;
  for (int64_t now = 0; now < 600 * second;) {
    if (random() % 100'000 < per_second) {
      total += flood.add({now, sampler.gap(), 0, sampler.period()}, 1000).calls;
    }
    now += sampler.next_gap(now, now + 2000) * int64_t{10'000};
  }
  return total;
}

TEST(StormCounter, SamplingInventsNoStormAndCountsARealOneWell) {
  EXPECT_EQ(sampled(600), 0U);
  EXPECT_NEAR(static_cast<double>(sampled(5000)), 3e6, 1e5);
}

TEST(Budget, IsReadAsUsersWriteIt) {
  const auto budget = [](const char* typed) { return read_settings({{"GUARD_BUDGET", typed}}); };
  EXPECT_EQ(budget(" Launches = 10, memory=1 GiB,syncs=0,").settings.budget,
            (BudgetLimits{10, {}, 0, {}, 1 << 30}));
  EXPECT_TRUE(budget("lanches=1").errors.at(0).ends_with("write launches"));
  for (const char* typed : {"launches", "syncs=-1", "syncs=1.5", "syncs=1,syncs=2", "memory=8",
                            "memory=50%", "launches=1,000", ","}) {
    EXPECT_EQ(budget(typed).errors.size(), 1U) << typed;
  }
}

}  // namespace
}  // namespace guard
