// The live tensors in one device's cache, added up by the line that made them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "policies/growth.hpp"

namespace guard {

// What one traced tensor adds to its line. A sampled tensor stands for the untraced ones before it.
struct Weight {
  uint64_t bytes = 0;
  bool is_sampled = false;
};

// Chooses the tensors whose line is looked up. Every one of 1 MiB or more is traced, and so is any
// that is more than 1/256 of the peak. The others are sampled in proportion to their sizes.
class TensorSampler {
 public:
  // The weight has no bytes if the tensor is not to be traced.
  Weight weigh(uint64_t bytes, uint64_t peak);

 private:
  uint64_t passed_ = 0;
  uint64_t due_ = 0;
  uint64_t samples_ = 0;
};

class TensorTally {
 public:
  struct Share {
    size_t line;
    uint64_t bytes;
    bool is_estimated;
  };

  // Returns whether the line has never had this many traced tensors alive.
  bool add(size_t line, Weight weight);
  void remove(size_t line, Weight weight);

  // `call` identifies the stack and the objects that made a record-setting tensor.
  void note_record(size_t line, uint64_t call, uint64_t now);

  // This takes constant time: a line copies its figure only when it next changes.
  void note_peak() { ++peaks_; }

  // The samples are scaled so that the shares add up to `used`.
  [[nodiscard]] std::vector<Share> shares(uint64_t used, bool at_peak) const;
  [[nodiscard]] std::vector<Share> growing(uint64_t now, bool is_ending = false) const;

 private:
  struct Bytes {
    uint64_t exact = 0;
    uint64_t sampled = 0;
  };
  struct Line {
    Bytes live;
    Bytes at_peak;  // This is valid only while `peak` equals `peaks_`. Otherwise `live` holds.
    uint64_t peak = 0;
    uint64_t tensors = 0;
    Growth growth;
  };

  Line& about_to_change(size_t line);

  std::vector<Line> lines_;
  std::unordered_map<uint64_t, uint64_t> records_by_call_;
  uint64_t peaks_ = 0;
};

}  // namespace guard
