// Reading images between their pixels, at places that the data gives. It is a weighted sum of
// gathers, each of which fetches whole pixels of a channels-last image.
#pragma once

#include "graph/builder.h"

namespace twite::onnx {

enum class Filter : uint8_t { kNearest, kLinear, kCubic };
enum class Outside : uint8_t { kZeros, kBorder, kReflectAtEdge, kReflectAtCentre };

// One of the pixels along an axis that add up to each point's value.
struct Tap {
  Value index;  // A whole number. It is a float, and may lie outside, until `confine`.
  Value weight;
};
using Taps = std::vector<Tap>;

// The taps of each coordinate. Pixel i has its centre at i.
Taps taps_at(Value coordinate, Filter filter);

// Moves the taps into an axis of `size`.
Taps confine(Taps taps, const Size& size, Outside outside);

// From `images` [count, spatial..., channels] to [points..., channels]. `image` and the confined
// taps of each spatial axis broadcast to the points' shape.
Value sample(Value images, Value image, const std::vector<Taps>& axes,
             BinaryFn combine = BinaryFn::kAdd);

// ---- Arithmetic on coordinates

Value size_like(Value x, const Size& size);  // A scalar of x's type.
Value at_least(Value x, double least);
Value clamped(Value x, const Size& size);  // From 0 to size - 1.
Value zero_unless(Value condition, Value x);

}  // namespace twite::onnx
