// What makes a storm, and how often to look for one.
#pragma once

#include <cstdint>

namespace guard {

// Work this small takes about as long as the call that submits it.
inline constexpr uint64_t max_tiny_blocks = 16;
inline constexpr uint64_t max_tiny_bytes = 64 << 10;

// One sampled call, which stands for `calls` calls.
struct Sample {
  int64_t time_ns;
  uint64_t calls;
  uint64_t bytes;
  uint64_t period;  // what `calls` is on average
};

// The tiny calls of one stack and kernel.
class StormCounter {
 public:
  // What is new to report: nothing until a second holds a storm, then all of that second.
  Sample add(const Sample& sample, uint64_t threshold);

  [[nodiscard]] bool is_over(int64_t now_ns) const;

 private:
  int64_t second_began_ns_ = INT64_MIN / 2;
  uint64_t calls_ = 0;
  uint64_t variance_ = 0;
  uint64_t unreported_calls_ = 0;
  uint64_t unreported_bytes_ = 0;
  bool is_storm_ = false;
  bool was_storm_ = false;  // in the second before
};

// Chooses a thread's gaps between samples so that sampling takes about 1/500 of its time. They are
// random, or they could fall in step with a loop.
class Sampler {
 public:
  // After a sample that took from `began_ns` to `ended_ns`, how many calls until the next.
  uint32_t next_gap(int64_t began_ns, int64_t ended_ns);

  [[nodiscard]] uint32_t gap() const { return gap_; }
  [[nodiscard]] uint32_t period() const { return period_; }

 private:
  int64_t round_began_ns_ = 0;
  int64_t spent_ns_ = 0;
  uint32_t samples_ = 0;
  uint32_t period_ = 1;
  uint32_t gap_ = 1;
  uint32_t random_ = 1;
};

}  // namespace guard
