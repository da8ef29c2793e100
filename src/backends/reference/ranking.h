// A partial sort that goes only as far as it is asked to: linear to start, then logarithmic for
// each element that is taken.
#pragma once

#include <algorithm>
#include <cstdint>

namespace twite::reference {

struct Ranked {
  uint64_t merit;
  int64_t index;

  // Of two with equal merit, the later one is worse.
  bool operator<(const Ranked& other) const {
    return merit != other.merit ? merit < other.merit : index > other.index;
  }
};
inline constexpr int64_t kNumbersInRanked = sizeof(Ranked) / sizeof(int64_t);

class Ranking {
 public:
  // Reorders the entries in place.
  Ranking(Ranked* entries, int64_t count) : begin_(entries), end_(entries + count) {
    std::make_heap(begin_, end_);
  }

  bool empty() const { return begin_ == end_; }

  // Removes the best entry, and gives its index.
  int64_t take_best() {
    std::pop_heap(begin_, end_);
    return (--end_)->index;
  }

 private:
  Ranked* begin_;
  Ranked* end_;
};

}  // namespace twite::reference
