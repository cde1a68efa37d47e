#include "policies/pool.hpp"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "policies/sizes.hpp"

namespace guard {
namespace {

constexpr uint64_t mib = 1 << 20;
constexpr uint64_t limit = 1024 * mib;

// One request with no other in progress, after which the driver has reserved `reserved`.
PoolBalance::Adjustment request(PoolBalance& pool, uint64_t bytes, uint64_t used, uint64_t reserved,
                                uint64_t graph = 0) {
  pool.begin_request(bytes, pool.growth_needed(bytes, used, pool.ended(), limit), graph);
  pool.end_request(bytes, true);
  return pool.reconcile(reserved, true);
}

TEST(PoolBalance, GrowsInStepsAndReusesIdleMemory) {
  PoolBalance pool(false);
  EXPECT_EQ(pool.growth_needed(1, 0, 0, limit), 32 * mib);
  request(pool, 40 * mib, 0, 64 * mib);
  EXPECT_EQ(pool.charged(), 64 * mib);
  EXPECT_EQ(pool.growth_needed(24 * mib, 40 * mib, pool.ended(), limit), 0U);
  EXPECT_EQ(pool.growth_needed(24 * mib + 1, 40 * mib, pool.ended(), limit), 32 * mib);
}

TEST(PoolBalance, LearnsASmallerStepAndChargesUnpredictedGrowth) {
  PoolBalance pool(false);
  EXPECT_EQ(request(pool, mib, 0, 2 * mib).refund, 30 * mib);
  EXPECT_EQ(pool.growth_needed(2 * mib, mib, pool.ended(), limit), 2 * mib);
  EXPECT_EQ(request(pool, 2 * mib, mib, 10 * mib).charge, 6 * mib);
}

TEST(PoolBalance, ALimitBelowTheStepIsTriedWhole) {
  EXPECT_EQ(PoolBalance(false).growth_needed(1, 0, 0, 8 * mib), 8 * mib);
  EXPECT_EQ(PoolBalance(false).growth_needed(9 * mib, 0, 0, 8 * mib), 9 * mib);
}

TEST(PoolBalance, HugeRequestsSaturate) {
  PoolBalance pool(false);
  for (int thread = 0; thread < 3; ++thread) pool.begin_request(UINT64_MAX, 0, 0);
  EXPECT_EQ(pool.growth_needed(UINT64_MAX, 0, 0, limit), UINT64_MAX);
}

TEST(PoolBalance, ARequestInProgressKeepsTheIdleMemoryThatItCountsOn) {
  PoolBalance pool(false);
  request(pool, 96 * mib, 0, 96 * mib);
  pool.remove_live(96 * mib);
  pool.begin_request(60 * mib, 0, 0);
  EXPECT_EQ(pool.reconcile(0, false).refund, 32 * mib);  // another thread has trimmed it
  pool.end_request(60 * mib, false);
  EXPECT_EQ(pool.reconcile(0, false).refund, 64 * mib);
}

TEST(PoolBalance, ARequestThatTheDriverAlreadyCountsIsNotCountedTwice) {
  PoolBalance pool(false);
  pool.begin_request(100 * mib, 128 * mib, 0);
  EXPECT_EQ(pool.growth_needed(mib, 100 * mib, pool.ended(), limit), 0U);
}

TEST(PoolBalance, AGraphHoldsItsMemoryUntilATrimOrAnotherGraph) {
  PoolBalance pool(true);
  request(pool, 64 * mib, 0, 64 * mib, 1);
  EXPECT_TRUE(pool.holds_memory_of(1));
  request(pool, 64 * mib, 0, 64 * mib, 2);
  EXPECT_FALSE(pool.holds_memory_of(1));
  pool.reconcile(0, false);
  EXPECT_FALSE(pool.holds_memory_of(2));
}

TEST(PoolBalance, RequestsInProgressShareAStepUnlessTheyAreGraphs) {
  for (const bool is_for_graphs : {false, true}) {
    PoolBalance pool(is_for_graphs);
    pool.begin_request(8 * mib, 32 * mib, is_for_graphs ? 1 : 0);
    EXPECT_EQ(pool.growth_needed(6 * mib, 0, pool.ended(), limit), is_for_graphs ? 32 * mib : 0);
  }
}

TEST(PoolBalance, AnAuditSeesWhatATrimWouldLeave) {
  PoolBalance pool(false);
  request(pool, 96 * mib, 0, 96 * mib);
  EXPECT_EQ(pool.idle(mib), 64 * mib);
  EXPECT_EQ(pool.growth_once_trimmed(mib, mib, 31 * mib), 0U);
  EXPECT_EQ(pool.growth_once_trimmed(mib, mib, 32 * mib), 32 * mib);
}

// Requests overlap, fail and are freed at random, over a pool that grows in NVIDIA's steps.
TEST(PoolBalance, KeepsItsInvariants) {
  std::minstd_rand random(1);
  PoolBalance pool(false);
  std::vector<uint64_t> in_progress;
  std::vector<uint64_t> live;
  uint64_t used = 0;
  uint64_t reserved = 0;
  uint64_t on_the_limit = 0;
  const auto take = [&](std::vector<uint64_t>& sizes) {
    std::swap(sizes[random() % sizes.size()], sizes.back());
    const uint64_t bytes = sizes.back();
    sizes.pop_back();
    return bytes;
  };
  for (int turn = 0; turn < 50'000; ++turn) {
    const unsigned version = pool.version();
    bool granted = false;
    if (const auto action = random() % 4; action == 0 && in_progress.size() < 3) {
      const uint64_t bytes = in_progress.emplace_back(1 + random() % (100 * mib));
      const uint64_t growth = pool.growth_needed(bytes, used, pool.ended(), limit);
      pool.begin_request(bytes, growth, 0);
      on_the_limit += growth;
    } else if (action == 1 && !in_progress.empty()) {
      const uint64_t bytes = take(in_progress);
      granted = random() % 8 != 0;
      if (granted) used += live.emplace_back(bytes);
      reserved = std::max(reserved, round_up(used, 32 * mib));
      ASSERT_LE(reserved, pool.charged());  // the growth was charged before it happened
      pool.end_request(bytes, granted);
      ASSERT_NE(pool.version(), version);
    } else if (action == 2 && !live.empty()) {
      const uint64_t bytes = take(live);
      used -= bytes;
      pool.remove_live(bytes);
    } else if (action == 3) {
      reserved = round_up(used, 32 * mib);
    }
    const auto [refund, charge] = pool.reconcile(reserved, granted);
    on_the_limit += charge - refund;
    ASSERT_EQ(pool.charged(), on_the_limit);
    ASSERT_TRUE(!in_progress.empty() || pool.charged() == reserved);
  }
  pool.add_live(1);
  EXPECT_EQ(pool.close(), std::nullopt);
  pool.remove_live(used + 1);
  EXPECT_EQ(pool.close(), on_the_limit);
}

TEST(StepsInUse, CountsEachStepThatAnAllocationTouchesOnce) {
  StepsInUse steps;
  steps.add(31 * mib, 2 * mib);
  steps.add(33 * mib, 31 * mib);
  EXPECT_EQ(steps.bytes(), 64 * mib);
  steps.remove(31 * mib, 2 * mib);
  EXPECT_EQ(steps.bytes(), 32 * mib);
}

TEST(GraphLeftovers, RoundsEachGraphApartAndCountsARelaunchOnce) {
  GraphLeftovers left;
  left.add(0x1000, mib, 1);
  left.add(0x2000, mib, 1);
  left.add(0x3000, mib, 2);
  left.add(0x3000, mib, 2);
  EXPECT_EQ(left.bytes(), 64 * mib);
  EXPECT_TRUE(left.remove(0x3000));
  EXPECT_FALSE(left.remove(0x3000));
  EXPECT_EQ(left.bytes(), left.bytes_of(1));
}

}  // namespace
}  // namespace guard
