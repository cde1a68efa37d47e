#include "policies/tensors.hpp"

#include <algorithm>
#include <utility>

#include "policies/sizes.hpp"

namespace guard {

[[gnu::hot]] Weight TensorSampler::weigh(uint64_t bytes, uint64_t peak) {
  const uint64_t interval = std::clamp<uint64_t>(peak / 256, 1, 1 << 20);
  if (bytes >= interval) return {bytes, false};
  passed_ += bytes;
  if (passed_ < due_) return {};
  // Equal gaps could fall in step with a loop. These are the same in every run.
  const uint64_t gap = interval + mix(1, ++samples_) % interval;
  passed_ -= due_;
  return {std::max(std::exchange(due_, gap), bytes), true};
}

TensorTally::Line& TensorTally::about_to_change(size_t number) {
  if (number >= lines_.size()) lines_.resize(number + 1);
  Line& line = lines_[number];
  if (std::exchange(line.peak, peaks_) != peaks_) line.at_peak = line.live;
  return line;
}

bool TensorTally::add(size_t number, Weight weight) {
  Line& line = about_to_change(number);
  (weight.is_sampled ? line.live.sampled : line.live.exact) += weight.bytes;
  return line.growth.sets_record(++line.tensors);
}

void TensorTally::remove(size_t number, Weight weight) {
  Line& line = about_to_change(number);
  (weight.is_sampled ? line.live.sampled : line.live.exact) -= weight.bytes;
  --line.tensors;
}

void TensorTally::note_record(size_t number, uint64_t call, uint64_t now) {
  constexpr size_t most_calls = 16384;
  if (records_by_call_.size() >= most_calls) records_by_call_.clear();
  Line& line = lines_[number];
  line.growth.note_record(++records_by_call_[mix(call, line.growth.fresh_starts())],
                          line.live.exact + line.live.sampled, now);
}

std::vector<TensorTally::Share> TensorTally::shares(uint64_t used, bool at_peak) const {
  const auto bytes_of = [&](const Line& line) {
    return at_peak && line.peak == peaks_ ? line.at_peak : line.live;
  };
  Bytes all;
  for (const Line& line : lines_) {
    all.exact += bytes_of(line).exact;
    all.sampled += bytes_of(line).sampled;
  }
  const double scale = static_cast<double>(saturating_sub(used, all.exact)) /
                       static_cast<double>(std::max<uint64_t>(all.sampled, 1));
  std::vector<Share> shares;
  for (size_t number = 0; number < lines_.size(); ++number) {
    const auto [exact, sampled] = bytes_of(lines_[number]);
    const auto small = static_cast<uint64_t>(scale * static_cast<double>(sampled));
    if (exact + small > 0) shares.push_back({number, exact + small, small > exact / 10});
  }
  return shares;
}

std::vector<TensorTally::Share> TensorTally::growing(uint64_t now, bool is_ending) const {
  std::vector<Share> shares;
  for (size_t number = 0; number < lines_.size(); ++number) {
    const Line& line = lines_[number];
    const uint64_t bytes = line.growth.leaked_bytes(line.tensors, now, is_ending);
    if (bytes > 0) shares.push_back({number, bytes, false});
  }
  return shares;
}

}  // namespace guard
