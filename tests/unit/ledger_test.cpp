#include "shim/memory/ledger.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "policies/sizes.hpp"
#include "shim/process/accounts.hpp"

namespace guard {
namespace {

TEST(Ledger, AgreesWithAMap) {
  Ledger ledger;
  std::map<uint64_t, Charge> model;
  std::minstd_rand random(1);
  for (int turn = 1; turn < 100'000; ++turn) {
    const Charge charge{(1 + random() % 5000) * 512, random(), static_cast<uint32_t>(random() % 4)};
    if (const auto known = model.extract(charge.address)) {
      ASSERT_EQ(ledger.take(charge.address).value_or(Charge{}).bytes, known.mapped().bytes);
    } else {
      ASSERT_FALSE(ledger.take(charge.address));
      ASSERT_FALSE(ledger.add(model[charge.address] = charge));
    }
    if (turn % 9973 != 0) continue;
    ASSERT_EQ(ledger.take_all_of(charge.owner).size(), std::erase_if(model, [&](auto& entry) {
                return entry.second.owner == charge.owner;
              }));
  }
}

TEST(Ledger, GivesBackWhatAnUnseenFreeLeftBehind) {
  Ledger ledger;
  uint64_t returned = 0;
  for (int round = 0; round < 3; ++round) {
    for (uint64_t address = 1; address <= 1000; ++address) {
      returned += ledger.add({address * 512, 1}).value_or(Charge{}).bytes;
    }
  }
  EXPECT_GT(returned, 1900U);
  EXPECT_EQ(returned + ledger.take_all_of(0).size(), 3000U);
}

TEST(Account, NeverPassesTheLimitOrWraps) {
  Account account;
  EXPECT_TRUE(account.try_charge(60, 100));
  EXPECT_FALSE(account.try_charge(41, 100));
  EXPECT_FALSE(account.try_charge(UINT64_MAX - 10, unlimited));
  EXPECT_TRUE(account.try_charge(40, 100));
  EXPECT_EQ(account.held(), 100U);
}

TEST(Sizes, SaturateInsteadOfWrapping) {
  EXPECT_EQ(saturating_multiply(uint64_t{1} << 32, uint64_t{1} << 16, uint64_t{1} << 16),
            UINT64_MAX);
  EXPECT_EQ(saturating_multiply(UINT64_MAX, 0), 0U);
  EXPECT_EQ(round_up(UINT64_MAX - 1, 512), UINT64_MAX);
  EXPECT_EQ(round_up(513, 512), 1024U);
}

}  // namespace
}  // namespace guard
