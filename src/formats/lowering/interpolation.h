// Reading images between their pixels, at places that the data gives. It is a weighted sum of
// gathers, each of which fetches whole pixels of a channels-last image.
#pragma once

#include "graph/builder.h"

namespace twite::lowering {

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

// x [batch, channels, spatial...] at the places of `grid` [batch, spatial..., axes], which run from
// -1 to 1 and list the last axis first. With `corners`, those ends are the centres of pixels.
Value sample_grid(Value x, Value grid, Filter filter, Outside outside, bool corners);

// The grid that `matrices` [batch, axes, axes + 1] make of an image of `shape`.
Value affine_places(Value matrices, const Shape& shape, bool corners);

// ---- Arithmetic on coordinates

Value iota_like(Value x, const Size& count);
Value component(Value x, int64_t which);     // Along the last axis, without that axis.
Value size_like(Value x, const Size& size);  // A scalar of x's type.
Value at_least(Value x, double least);
Value clamped(Value x, const Size& size);  // From 0 to size - 1.
Value zero_unless(Value condition, Value x);

}  // namespace twite::lowering
