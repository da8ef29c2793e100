// Tabular Q-learning: a row of values for each observation that has been seen.
#pragma once

#include <memory>

#include "rl/estimator.h"

namespace twite::rl {

std::unique_ptr<Estimator> make_table(const Spaces& spaces, const Options& options);
std::unique_ptr<Estimator> saved_table(const safetensors::File& file, const Spaces& spaces,
                                       const Options& options);

}  // namespace twite::rl
