#include "policies/deferral.hpp"

#include <gtest/gtest.h>

#include <random>

namespace guard {
namespace {

TEST(Deferral, AnUnknownCallNeedsEverything) {
  EXPECT_TRUE(needs_driver("cuTeleport") && needs_current_context("cuTeleport"));
  EXPECT_TRUE(needs_driver("cuDeviceGetName"));
  EXPECT_FALSE(needs_driver("cuGetProcAddress_v2"));
  EXPECT_FALSE(needs_current_context("cuDeviceGetName"));
  EXPECT_FALSE(needs_current_context("nvmlDeviceGetMemoryInfo"));
}

TEST(Deferral, OnlyAFirstPlainRequestCanWait) {
  EXPECT_EQ(why_init_cannot_wait({}, false, 0), "");
  EXPECT_NE(why_init_cannot_wait({}, true, 0), "");
  EXPECT_NE(why_init_cannot_wait({}, false, 1), "");
  EXPECT_EQ(why_context_cannot_wait(0, false, false), "");
  EXPECT_NE(why_context_cannot_wait(0, false, true), "");
  EXPECT_NE(why_context_cannot_wait(max_devices, false, false), "");
}

TEST(PendingContexts, AgreesWithAWholeStack) {
  PendingContexts pending;
  std::vector<std::optional<int>> whole;  // a real context has no device here
  std::minstd_rand random(1);
  for (int turn = 0; turn < 20'000; ++turn) {
    if (const auto action = random() % 4; action == 0 && pending.has_room()) {
      pending.push(turn);
      whole.emplace_back(turn);
    } else if (action == 1) {
      pending.push_real();
      whole.emplace_back();
    } else if (!whole.empty()) {
      pending.pop();
      whole.pop_back();
    }
    ASSERT_EQ(pending.current(), whole.empty() ? std::nullopt : whole.back());
  }
}

}  // namespace
}  // namespace guard
