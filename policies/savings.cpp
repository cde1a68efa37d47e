#include "policies/savings.hpp"

#include <algorithm>

namespace guard {
namespace {

constexpr size_t most_remembered = 32;

// A wait that finds nothing to wait for is shorter than this.
constexpr int64_t shortest_real_wait_ns = 100'000;

}  // namespace

void SavingEstimator::note_launch(StreamSet stream, int64_t now_ns) {
  credit_idle_time(now_ns);
  uncredited_ns_ = 0;
  busy_ |= stream;
  std::erase_if(last_records_, [&](const Record& record) { return record.stream == stream; });
}

void SavingEstimator::note_record(const void* event, StreamSet stream) {
  std::erase_if(last_records_, [&](const Record& record) { return record.event == event; });
  if (last_records_.size() == most_remembered) last_records_.erase(last_records_.begin());
  last_records_.push_back({event, stream});
}

StreamSet SavingEstimator::drained_by(const void* event) const {
  const auto found = std::ranges::find(last_records_, event, &Record::event);
  return found != last_records_.end() ? found->stream : 0;
}

void SavingEstimator::note_wait(const Wait& wait) {
  credit_idle_time(wait.began_ns);
  const bool found_work = (wait.drained & busy_) != 0 && wait.length_ns >= shortest_real_wait_ns;
  if ((wait.drained & doubted_) != 0) take_back(wait.length_ns);
  busy_ &= ~wait.drained;
  idle_since_ns_ = wait.resumed_ns;
  if (wait.drained == 0 || (!found_work && wait.length_ns <= uncredited_ns_)) return;
  creditor_ = wait.saving;
  uncredited_ns_ = wait.length_ns;
}

void SavingEstimator::credit_idle_time(int64_t now_ns) {
  const int64_t credit = std::clamp<int64_t>(now_ns - idle_since_ns_, 0, uncredited_ns_);
  uncredited_ns_ -= credit;
  if (creditor_ == nullptr || credit == 0) return;
  *creditor_ += credit;
  if (busy_ == 0) return;
  doubted_ |= busy_;
  const auto earlier = std::ranges::find(provisional_, creditor_, &Credit::saving);
  if (earlier != provisional_.end()) {
    earlier->nanoseconds += credit;
  } else if (provisional_.size() < most_remembered) {
    provisional_.push_back({creditor_, credit});
  }
}

void SavingEstimator::take_back(int64_t nanoseconds) {
  for (const Credit& credit : provisional_) {
    const int64_t taken = std::min(credit.nanoseconds, nanoseconds);
    *credit.saving -= taken;
    nanoseconds -= taken;
  }
  provisional_.clear();
  doubted_ = 0;
}

}  // namespace guard
