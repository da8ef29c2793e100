// Working out new shapes, and the operators that are little more than that.
#pragma once

#include "graph/builder.h"

namespace twite::lowering {

Shape sizes_between(Value x, int first, int last);  // Up to but not including `last`.

// A new shape for the elements of `old`, with a size for its -1. With `zero_copies`, 0 stands for
// the old size of that axis.
Shape resolved_shape(Builder& builder, const Shape& old, Shape shape, bool zero_copies);
// The same for an int64 shape that only the run will tell, and so in nodes.
Shape measured_shape(Builder& builder, Shape old, Value shape, bool zero_copies);

// A rank follows from these, so a size that may be 1 has to be known.
Dims axes_of_size_one(Value x);

Value tiled(Value x, const Shape& repeats);

// Consecutive slices, which must add up to the axis.
std::vector<Value> split_along(Value x, int64_t axis, const Shape& lengths);

// Tuples of int64 indices as single ones, into x with the axes that they address merged.
struct Merged {
  Value x;
  Value indices;
};
Merged merge_indexed_axes(Value x, Value tuples, int batch_axes);

// ceil((limit - start) / step), or 0, for scalars. It is built of nodes, which fold on sizes.
Value range_count(Value start, Value limit, Value step);

}  // namespace twite::lowering
