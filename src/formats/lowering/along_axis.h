// Operators that work along one axis, and that several formats have.
#pragma once

#include "graph/builder.h"

namespace twite::lowering {

// Reverses the first lengths[i] items along `time`, for each index i along `batch`.
Value reversed_prefixes(Value x, Value lengths, int batch, int time);

// x / (bias + share * sum)^power, where the sum is of the squares of `count` neighbours along
// `axis`, x itself in their middle.
Value local_response(Value x, int axis, int64_t count, double share, double bias, double power);

}  // namespace twite::lowering
