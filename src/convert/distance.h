// How far apart two tensors are, as the real numbers that they stand for.
#pragma once

#include <optional>

#include "convert/watched.h"

namespace twite::conversion {

// twite_diff_tensor explains the fields.
struct Distance {
  bool transposed = false;
  double max_error = 0;
  double rms_error = 0;
  double magnitude = 0;
  double step = 0;
  double allowed_error = 0;
  int64_t count = 0;
  int64_t differing = 0;
  int64_t worst = 0;
  double first_value = 0;
  double second_value = 0;
};

// Nothing if their shapes do not go together. With `any_layout` the second may be turned even if it
// has the first's shape, as a cube may.
std::optional<Distance> distance_between(const Watched& first, const Watched& second,
                                         std::optional<double> tolerance, bool any_layout,
                                         const Cancellation& cancellation);

}  // namespace twite::conversion
