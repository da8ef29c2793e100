// Choosing some of the elements. How many may depend on the data.
#pragma once

#include "graph/builder.h"

namespace twite::lowering {

// Adds an operator that gives rows and their count, and drops the rows that are only filling.
Value counted_rows(Builder& builder, Op op, std::span<const Value> operands);

// The row-major positions of the nonzero elements.
Value nonzero_positions(Value x);

// Row-major positions in `shape`, which has an axis, as an index for each axis.
std::vector<Value> coordinates_of(Value places, const Shape& shape);

// The indices, from 0 to size - 1. One outside the axis fails the call; see op::Gather.
Value checked_indices(Value indices, const Size& size, bool from_end = true);

// The groups of equal slices along an axis, in order of value or of first occurrence, or only the
// runs of equal neighbours.
enum class GroupOrder : uint8_t { kSorted, kAsMet, kNeighbours };
struct Groups {
  Value first;    // For each group, where it first occurs.
  Value inverse;  // For each slice, its group.
  Value counts;
};
Groups groups_along(Value x, int axis, GroupOrder how);

}  // namespace twite::lowering
