// A walk over the rows of a result, and of the operands that broadcast to it.
#pragma once

#include "backends/backend.h"
#include "backends/cpu/work.h"

namespace twite::cpu {

class BroadcastRows {
 public:
  static constexpr size_t kMostOperands = 3;
  using Offsets = std::array<int64_t, kMostOperands>;

  // With `merge`, a row takes in all the last axes that the operands treat alike.
  BroadcastRows(const BindContext& context, bool merge);

  int64_t columns() const { return columns_; }
  const Offsets& steps() const { return steps_; }  // Along a row: 1, or 0 where it is broadcast.

  // Calls body(the operands' offsets, the result's offset) for each row.
  template <class Body>
  void run(Team& team, const Body& body) const {
    split_.run(team, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t row = begin; row < end; ++row) body(offsets_of(row), row * columns_);
    });
  }

 private:
  struct Outer {
    int64_t size = 1;
    Offsets strides{};
  };

  Offsets offsets_of(int64_t row) const;

  int64_t columns_ = 1;
  Offsets steps_{};
  std::array<Outer, kMaxRank> outer_;  // Innermost first.
  int outer_rank_ = 0;
  Split split_;
};

}  // namespace twite::cpu
