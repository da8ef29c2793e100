// Draws an index with a chance that is in proportion to its priority, by a tree of sums.
#pragma once

#include "rl/rows.h"

namespace twite::rl {

// Each sum is made afresh from its two parts, so it depends on the priorities alone: not on their
// history, nor on how much room there is.
class Priorities {
 public:
  // New indices have a priority of 0. A failure changes nothing.
  void reserve(int64_t count);

  double at(int64_t index) const { return sums_.at(leaves_ + index); }
  void set(int64_t index, double priority);

  // `unit` is in [0, 1), and some priority is above 0. It never gives an index whose priority is 0.
  int64_t find(double unit) const;

 private:
  Rows<double, DType::kF64> sums_;  // Node i is the sum of 2i and 2i + 1. The root is 1.
  int64_t leaves_ = 0;
};

}  // namespace twite::rl
