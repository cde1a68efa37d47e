#include "policies/storms.hpp"

#include <algorithm>
#include <utility>

namespace guard {
namespace {

constexpr int64_t second_ns = 1'000'000'000;

}  // namespace

Sample StormCounter::add(const Sample& sample, uint64_t threshold) {
  if (sample.time_ns - second_began_ns_ >= second_ns) {
    const bool goes_on = is_storm_ && !is_over(sample.time_ns);
    *this = {};
    second_began_ns_ = sample.time_ns;
    was_storm_ = goes_on;
  }
  calls_ += sample.calls;
  variance_ += sample.calls * (sample.period - 1);
  unreported_calls_ += sample.calls;
  unreported_bytes_ += sample.calls * sample.bytes;

  // An estimate must clear the threshold by three standard deviations.
  const auto excess = static_cast<double>(calls_) - static_cast<double>(threshold);
  is_storm_ |= excess >= 0 && excess * excess >= 9 * static_cast<double>(variance_);
  if (!is_storm_ && !was_storm_) return {};
  return {sample.time_ns, std::exchange(unreported_calls_, 0), std::exchange(unreported_bytes_, 0),
          variance_ > 0 ? std::max<uint64_t>(sample.period, 2) : 1};
}

bool StormCounter::is_over(int64_t now_ns) const {
  return now_ns - second_began_ns_ >= 2 * second_ns;
}

uint32_t Sampler::next_gap(int64_t began_ns, int64_t ended_ns) {
  constexpr uint32_t samples_per_round = 128;
  constexpr uint32_t longest_period = 1024;
  if (samples_++ == 0) round_began_ns_ = began_ns;
  // A thread that lost the processor says nothing about the cost.
  spent_ns_ += std::min<int64_t>(ended_ns - began_ns, 50'000);
  const int64_t elapsed_ns = ended_ns - round_began_ns_;
  if (samples_ == samples_per_round || elapsed_ns >= second_ns) {
    if (spent_ns_ * 350 > elapsed_ns) period_ = std::min(period_ * 2, longest_period);
    for (int64_t spent = spent_ns_; period_ > 1 && spent * 700 < elapsed_ns; spent *= 2) {
      period_ /= 2;
    }
    samples_ = 0;
    spent_ns_ = 0;
  }
  random_ = random_ * 1664525 + 1013904223;
  return gap_ = period_ - period_ / 2 + (random_ >> 16) % (period_ | 1);
}

}  // namespace guard
