// The typing rules: what each operator demands of its operands, and what it gives.
#pragma once

#include "graph/builder.h"

namespace twite {

// For all but Measure, If and Loop. What cannot be proved is left with the builder as a Check.
std::vector<Type> infer(Builder& builder, const Op& op, std::span<const Type> operands);

// Whether the node would give its first operand back unchanged.
bool does_nothing(const Op& op, std::span<const Type> operands, const Type& result);

// For two shapes of one rank.
Shape broadcast_together(Builder& builder, const Shape& a, const Shape& b);

}  // namespace twite
