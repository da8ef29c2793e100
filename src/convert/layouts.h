// The ways in which two formats may hold one tensor.
#pragma once

#include <array>

#include "base/dims.h"

namespace twite::conversion {

// One tensor is [any, rows, columns], and the other [any, columns, rows].
struct Turn {
  int64_t rows = 1;
  int64_t columns = 1;

  // Where an element of the first is in the second.
  int64_t place_of(int64_t index) const {
    const int64_t inside = index % (rows * columns);
    return index - inside + (inside % columns * rows) + (inside / columns);
  }
};

// An image's shape with its channels moved to the other end, and the way there.
struct Turned {
  Dims shape;
  Turn turn;
};

// To channels-last, and to channels-first. For a rank below 3, or an empty tensor, both are as it
// is.
std::array<Turned, 2> other_layouts(const Dims& shape);

// Whether they differ at most by axes of size 1.
bool is_same_layout(const Dims& first, const Dims& second);

}  // namespace twite::conversion
