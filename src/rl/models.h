// The models that agents make for themselves. Each takes "input", a batch of observations, and
// gives "output", the value of each action.
#pragma once

#include "rl/options.h"
#include "rl/steps.h"
#include "runtime/model.h"

namespace twite::rl {

ModelSource own_network(const Spaces& spaces, const Options& options);

// Gives the row of `values` whose row of `keys` equals the input, or zeros if none does.
ModelSource lookup_model(Tensor keys, Tensor values);

}  // namespace twite::rl
