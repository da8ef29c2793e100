// The best few float32 of each row, as a recommender's or a sampler's last step.
#pragma once

#include "backends/cpu/operators.h"

namespace twite::cpu {

KernelPtr compile(const op::TopK& op, const Request& request);

}  // namespace twite::cpu
