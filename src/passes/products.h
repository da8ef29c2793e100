// A matmul or convolution that can take over the work of the one node that reads its result.
#pragma once

#include "passes/rewriter.h"

namespace twite {

struct OpenProduct {
  Op op;
  Value x;
  Value weights;
  Value bias;  // These two may be absent.
  Value residual;
  Unary activation;
  OriginPtr origin;
  Value result;  // As the product gave it.
  Shape seen;    // As its reader saw it, which may be through a reshape.

  // Whether `other`, which broadcasts against the result as it was seen, varies by channel at most.
  bool is_by_channel(Value other) const;

  // Adds the product as it now stands, and gives its result in the shape that was seen.
  Value add() const;
};

// The axis of a product's weights that runs along the result's channels.
std::optional<int> channel_axis(const Op& op, Value weights);

// The float32 product behind `value`, if it has one reader and no activation yet.
std::optional<OpenProduct> open_product(const Rewriter& rewriter, Value value);

}  // namespace twite
