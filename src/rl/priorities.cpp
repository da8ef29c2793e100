#include "rl/priorities.h"

namespace twite::rl {

void Priorities::reserve(int64_t count) {
  if (count <= leaves_) return;
  Priorities larger;
  larger.leaves_ = next_room(count);
  larger.sums_.reserve(2 * larger.leaves_, 0);
  double* sums = &larger.sums_.at(0);
  for (int64_t i = 0; i < larger.leaves_; ++i) sums[larger.leaves_ + i] = i < leaves_ ? at(i) : 0;
  for (int64_t node = larger.leaves_ - 1; node > 0; --node) {
    sums[node] = sums[2 * node] + sums[2 * node + 1];
  }
  *this = std::move(larger);
}

void Priorities::set(int64_t index, double priority) {
  sums_.at(leaves_ + index) = priority;
  for (int64_t node = (leaves_ + index) / 2; node > 0; node /= 2) {
    sums_.at(node) = sums_.at(2 * node) + sums_.at(2 * node + 1);
  }
}

int64_t Priorities::find(double unit) const {
  double rest = unit * sums_.at(1);
  int64_t node = 1;
  while (node < leaves_) {
    node *= 2;
    // Rounding can leave more than the left side holds even when the right side is empty.
    if (rest >= sums_.at(node) && sums_.at(node + 1) > 0) rest -= sums_.at(node++);
  }
  return node - leaves_;
}

}  // namespace twite::rl
