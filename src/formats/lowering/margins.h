// Moving the ends of axes.
#pragma once

#include "graph/builder.h"

namespace twite::lowering {

// The slice that takes all of x, to be narrowed.
op::Slice whole(Value x);

// Narrows one of its axes to start:end:step. Negative ends count from the back, and both are
// clamped.
void narrow(Builder& builder, op::Slice& slice, int64_t axis, const Size& start, const Size& end,
            int64_t step);

// How far each axis grows at its two ends. A negative margin cuts.
struct Margins {
  explicit Margins(int rank) : begin(static_cast<size_t>(rank)), end(begin) {}
  Shape begin;
  Shape end;
};

Value cut(Value x, const Margins& margins);  // By the negative ones.
Value grow(Value x, const Margins& margins, op::Pad::Mode mode, Value filler);  // By the positive.

// By both. Only kConstant has a filler.
Value padded(Value x, const Margins& margins, op::Pad::Mode mode, Value filler);

}  // namespace twite::lowering
