// A walk over the rows of a result, and of the operands that broadcast to it.
#pragma once

#include <array>
#include <vector>

#include "backends/backend.h"
#include "backends/cpu/work.h"

namespace twite::cpu {

struct BroadcastAxis {
  int64_t size = 1;
  std::array<int64_t, op::Chain::kMaxOperands> strides{};  // 0 where an operand is broadcast.
};

// The result's axes, innermost first, merged where every operand treats them alike. There are at
// least two. Without `merge_last`, the innermost takes in no other.
std::vector<BroadcastAxis> broadcast_axes(const BindContext& context, bool merge_last);

// Which of the matrices of a MatMul's operand goes into this one of the result.
int64_t matrix_of(const Dims& operand, const Dims& result, int64_t matrix);

class BroadcastRows {
 public:
  static constexpr size_t kMostOperands = 3;
  using Offsets = std::array<int64_t, kMostOperands>;

  // With `merge`, a row takes in all the last axes that the operands treat alike.
  BroadcastRows(const BindContext& context, bool merge);

  int64_t columns() const { return axes_[0].size; }
  // Along a row: 1, or 0 where it is broadcast.
  Offsets steps() const { return {axes_[0].strides[0], axes_[0].strides[1], axes_[0].strides[2]}; }

  // Calls body(the operands' offsets, the result's offset) for each row.
  template <class Body>
  void run(Team& team, const Body& body) const {
    split_.run(team, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t row = begin; row < end; ++row) body(offsets_of(row), row * columns());
    });
  }

 private:
  Offsets offsets_of(int64_t row) const;

  std::vector<BroadcastAxis> axes_;
  Split split_;
};

}  // namespace twite::cpu
