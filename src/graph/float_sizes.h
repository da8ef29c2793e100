// Sizes that an exporter computes in floats, as in floor(float(height) * 0.5). Such arithmetic is
// exact on whole numbers and their halves, quarters and so on, so it can be done on Sizes instead,
// and the model need not be imported again for each size of its input.
#pragma once

#include "graph/builder.h"

namespace twite {

// The float `x`, rounded towards zero, as a tracked int64 tensor. With `whole`, only if that rounds
// nothing. Absent if it does not follow from sizes and constants in that way.
Value sizes_from_floats(Value x, bool whole);

}  // namespace twite
