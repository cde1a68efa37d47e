#include "shim/memory/tensor_journal.hpp"

namespace guard {

void TensorJournal::make_room() {
  with_totals([](const Totals& /*totals*/) {});
}

void TensorJournal::add_up(size_t end) {
  for (size_t i = added_; i < end; ++i) traced_.prefetch(entries_[i % entries_.size()].address);
  while (added_ < end) {
    const Entry& entry = entries_[added_++ % entries_.size()];
    totals_.used = entry.used;
    if (!entry.is_free) {
      add_allocation(entry);
    } else if (const auto charge = traced_.remove(entry.address)) {
      totals_.tally.remove(charge->holder, {charge->bytes, charge->owner != 0});
    }
  }
}

void TensorJournal::add_allocation(const Entry& entry) {
  const uint64_t now = ++totals_.tensors_made;
  const auto [bytes, is_sampled] = entry.weight;
  if (bytes == 0) return;
  traced_.insert({entry.address, bytes, is_sampled ? 1U : 0U, 0, entry.holder});
  if (!entry.is_setting_up) last_work_ = now;
  if (!totals_.tally.add(entry.holder, entry.weight)) return;
  // One stack makes all the gradients of a backward pass, or all the weights of a model. Such a run
  // of tensors counts as one call.
  const int pass = entry.backward_pass;
  const uint64_t turn = pass >= 0 ? ~static_cast<uint64_t>(pass) : last_work_;
  if (std::exchange(turn_of_last_record_[entry.holder], turn) != turn) {
    totals_.tally.note_record(entry.holder, entry.call, now);
  }
}

}  // namespace guard
