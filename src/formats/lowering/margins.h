// Moving the ends of axes.
#pragma once

#include "graph/builder.h"

namespace twite::lowering {

// The slice that takes all of x, to be narrowed.
op::Slice whole(Value x);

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
