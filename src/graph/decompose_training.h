// The decompositions of the operators that exist for training. Their floats have one type.
#pragma once

#include "graph/builder.h"

namespace twite {

Value layer_in_primitives(const op::Detach& op, std::span<const Value> operands);
Value layer_in_primitives(const op::Dropout& op, std::span<const Value> operands);
Value layer_in_primitives(const op::BatchNorm& op, std::span<const Value> operands);
Value layer_in_primitives(const op::Moments& op, std::span<const Value> operands);
Value layer_in_primitives(const op::Standardize& op, std::span<const Value> operands);
Value layer_in_primitives(const op::StandardizeSums& op, std::span<const Value> operands);
Value layer_in_primitives(const op::StandardizeGradient& op, std::span<const Value> operands);

}  // namespace twite
