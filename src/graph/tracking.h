// Operators applied to small integer tensors whose elements are Sizes.
#pragma once

#include "graph/builder.h"

namespace twite {

struct Tracked {
  Dims shape;
  std::vector<Size> elements;
};

// The types that exporters compute shapes in.
inline bool is_trackable(DType dtype) {
  return dtype == DType::kI64 || dtype == DType::kI32 || dtype == DType::kBool;
}

// The elements of a well-typed node's result, or nothing if only a run can tell them. It may leave
// an assumption with the builder.
std::optional<std::vector<Size>> track(Builder& builder, const Op& op,
                                       std::span<const Tracked> operands, const Dims& shape,
                                       DType dtype);

}  // namespace twite
