// Orders of axes, as op::Transpose takes them. An axis of size 1 can go anywhere at no cost.
#pragma once

#include "graph/size.h"

namespace twite {

// Whether transposing a tensor of `shape` leaves its elements where they are.
inline bool moves_nothing(const Shape& shape, const Dims& order) {
  int64_t last = -1;
  for (int64_t axis : order) {
    if (shape[axis] == 1) continue;
    if (axis < last) return false;
    last = axis;
  }
  return true;
}

}  // namespace twite
