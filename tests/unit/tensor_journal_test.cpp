#include "shim/memory/tensor_journal.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <thread>

namespace guard {
namespace {

constexpr uint64_t tensor_bytes = 1 << 20;
constexpr HolderId line = 7;

uint64_t exact_bytes(const TensorJournal::Totals& totals) {
  const auto shares = totals.tally.shares(0, false);
  return shares.empty() ? 0 : shares[0].bytes;
}

void write(TensorJournal& journal, uint64_t address, uint64_t used, bool is_free) {
  TensorJournal::Entry& entry = journal.begin_entry(address, used, is_free);
  entry.holder = line;
  entry.weight.bytes = tensor_bytes;
  journal.end_entry();
}

// Each round keeps one more tensor, and makes and frees another.
void write_rounds(TensorJournal& journal, uint64_t rounds) {
  for (uint64_t used = tensor_bytes; used <= rounds * tensor_bytes; used += tensor_bytes) {
    write(journal, used, used, false);
    write(journal, 512, used + tensor_bytes, false);
    write(journal, 512, used, true);
  }
}

TEST(TensorJournal, CountsEveryEntryWhetherOrNotItHasFilled) {
  for (const uint64_t rounds : {1, 85, 86, 170, 171, 256, 5000}) {
    const auto journal = std::make_unique<TensorJournal>();
    write_rounds(*journal, rounds);
    journal->with_totals([&](const TensorJournal::Totals& totals) {
      EXPECT_EQ(exact_bytes(totals), rounds * tensor_bytes);
      EXPECT_EQ(totals.tensors_made, 2 * rounds);
    });
  }
}

TEST(TensorJournal, AReaderAlwaysSeesLinesThatAddUpToTheUse) {
  constexpr uint64_t rounds = 50000;
  const auto journal = std::make_unique<TensorJournal>();
  const std::jthread writer([&] { write_rounds(*journal, rounds); });
  for (uint64_t made = 0; made < 2 * rounds; std::this_thread::yield()) {
    journal->with_totals([&](const TensorJournal::Totals& totals) {
      EXPECT_EQ(exact_bytes(totals), totals.used);
      made = totals.tensors_made;
    });
  }
}

}  // namespace
}  // namespace guard
