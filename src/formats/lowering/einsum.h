// Einstein's summation, as numpy.einsum defines it, in transposes, sums and matrix products.
#pragma once

#include <string_view>
#include <vector>

#include "graph/builder.h"

namespace twite::lowering {

// Operands are multiplied from left to right.
Value einstein_sum(std::string_view equation, const std::vector<Value>& operands);

}  // namespace twite::lowering
