#include "policies/savings.hpp"

#include <gtest/gtest.h>

namespace guard {
namespace {

constexpr int64_t ms = 1'000'000;
constexpr StreamSet first = 1;
constexpr StreamSet second = 2;

class Savings : public testing::Test {
 protected:
  void launch(StreamSet stream = first) { estimator.note_launch(stream, now); }
  void work(int64_t time) { now += time; }
  void wait(int64_t time, Saving& saving, StreamSet drained = first) {
    now += time;
    estimator.note_wait({now - time, time, now, drained, &saving});
  }

  SavingEstimator estimator;
  int64_t now = 0;
  Saving one{0};
  Saving other{0};
};

TEST_F(Savings, AStarvedGpuRanksAboveABusyOneThatIsWaitedForLonger) {
  launch();
  wait(1000 * ms, one);
  work(1 * ms);
  for (int step = 0; step < 100; ++step) {
    launch();
    wait(1 * ms, other);
    work(9 * ms);
  }
  launch();
  EXPECT_EQ(one, 1 * ms);
  EXPECT_EQ(other, 100 * ms);
}

TEST_F(Savings, OfWaitsInARowTheOneThatFindsTheWorkGetsIt) {
  launch();
  wait(5 * ms, one);
  work(1 * ms);
  wait(ms / 100, other);
  work(2 * ms);
  launch();
  work(9 * ms);
  launch(second);
  EXPECT_EQ(one, 3 * ms);
  EXPECT_EQ(other, 0);
}

TEST_F(Savings, WhatALaterWaitForAnotherStreamWouldLoseIsTakenBack) {
  for (const int64_t later : {3 * ms, ms / 2}) {
    launch(second);
    launch(first);
    wait(2 * ms, one);
    work(3 * ms);
    launch(first);
    wait(later, other, second);
  }
  EXPECT_EQ(one, 3 * ms / 2);
}

TEST_F(Savings, AnEventDrainsItsStreamOnlyIfNoLaunchFollowsIt) {
  const int event = 0;
  EXPECT_EQ(estimator.drained_by(&event), 0);
  estimator.note_record(&event, first);
  launch(second);
  EXPECT_EQ(estimator.drained_by(&event), first);
  launch(first);
  EXPECT_EQ(estimator.drained_by(&event), 0);
}

}  // namespace
}  // namespace guard
