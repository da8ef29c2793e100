// The arithmetic of views, which the operators that write to a part of a tensor share.
#pragma once

#include "formats/aten/call.h"

namespace twite::aten {

struct Stretch {
  int axis = 0;
  Size start;
  Size count;
  int64_t step = 1;
};

// What x[start:end:step] takes, from a call's `dim`, `start`, `end` and `step`.
Stretch sliced_stretch(const Call& call, Value x);
// What x[index] takes, from a call's `dim` and `index`.
Stretch selected_stretch(const Call& call, Value x);

// From a call's `offset`, `dim1` and `dim2`.
Value diagonal_of(const Call& call, Value x);

// The elements of `memory`, in row-major order, that a tensor of these sizes and strides covers.
Value strided(Value memory, const Shape& sizes, const Shape& strides, const Size& offset);

// Of x's shape: each element's place in row-major order.
Value places_in(Value x);

// x, with `part` in place of a stretch of it, or of the elements at `places`.
Value with_stretch(Value x, const Stretch& stretch, Value part);
Value with_places(Value x, Value places, Value part);

}  // namespace twite::aten
