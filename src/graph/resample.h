// A Resize along one axis, as a sparse matrix: each output is a weighted sum of a few inputs.
#pragma once

#include <vector>

#include "base/budget_vector.h"
#include "graph/ops.h"

namespace twite {

struct Resampling {
  int64_t taps = 0;             // Inputs for each output.
  BudgetVector<int64_t> index;  // [outputs, taps], each inside the input.
  BudgetVector<float> weight;   // [outputs, taps]
  std::vector<bool> outside;    // [outputs]: where the result is the Resize's outside_value.
};

// For `input_size` > 0. kNearest gives one tap, of weight 1.
Resampling resampling(const op::Resize& resize, const op::Resize::Axis& axis, int64_t input_size,
                      int64_t output_size);

}  // namespace twite
