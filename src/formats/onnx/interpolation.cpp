#include "formats/onnx/interpolation.h"

#include "graph/make.h"

namespace twite::onnx {
namespace {

// Keys' kernel with a = -0.75, for distances up to 1 and from 1 to 2.
Value cubic_near(Value d) { return (d * 1.25 - 2.25) * d * d + 1; }
Value cubic_far(Value d) { return ((d * -0.75 + 3.75) * d - 6) * d + 3; }

}  // namespace

Value size_like(Value x, const Size& size) {
  return make::cast(make::size(x.builder(), size), x.dtype());
}

Value at_least(Value x, double least) {
  return make::binary(BinaryFn::kMax, x, make::scalar_like(x, least));
}

Value clamped(Value x, const Size& size) {
  return make::binary(BinaryFn::kMin, at_least(x, 0), size_like(x, size - 1));
}

Value zero_unless(Value condition, Value x) {
  return make::select(condition, x, make::scalar_like(x, 0));
}

Taps taps_at(Value coordinate, Filter filter) {
  constexpr float kOutside =
      1 << 23;  // Beyond any image, yet finite, and its neighbours are exact.
  coordinate = make::map(coordinate, UnaryFn::kClamp, -kOutside, kOutside);
  const Value one = make::scalar_like(coordinate, 1);
  if (filter == Filter::kNearest) return {{make::map(coordinate, UnaryFn::kRound), one}};
  const Value low = make::map(coordinate, UnaryFn::kFloor);
  const Value past = coordinate - low;
  const Value rest = one - past;
  if (filter == Filter::kLinear) return {{low, rest}, {low + 1, past}};
  return {{low - 1, cubic_far(past + 1)},
          {low, cubic_near(past)},
          {low + 1, cubic_near(rest)},
          {low + 2, cubic_far(rest + 1)}};
}

Taps confine(Taps taps, const Size& size, Outside outside) {
  for (Tap& tap : taps) {
    Value index = tap.index;
    if (outside == Outside::kZeros || outside == Outside::kBorder) {
      index = clamped(index, size);
    } else {
      const bool repeats_edge = outside == Outside::kReflectAtEdge;
      const Size period = max(repeats_edge ? size * 2 : size * 2 - 2, 1);
      index = make::binary(BinaryFn::kMod, index, size_like(index, period));
      index = make::binary(BinaryFn::kMin, index,
                           size_like(index, period - (repeats_edge ? 1 : 0)) - index);
    }
    if (outside == Outside::kZeros) {
      tap.weight = zero_unless(make::binary(BinaryFn::kEqual, index, tap.index), tap.weight);
    }
    tap.index = make::cast(index, DType::kI64);
  }
  return taps;
}

Value sample(Value images, Value image, const std::vector<Taps>& axes, BinaryFn combine) {
  Builder& builder = axes[0][0].index.builder();
  Taps corners{{image, {}}};
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    Taps finer;
    for (const Tap& corner : corners) {
      const Value start =
          corner.index * make::size(builder, images.size(static_cast<int64_t>(axis) + 1));
      for (const Tap& tap : axes[axis]) {
        finer.push_back(
            {start + tap.index, corner.weight ? corner.weight * tap.weight : tap.weight});
      }
    }
    corners = std::move(finer);
  }
  const Shape shape = images.shape();
  const Value pixels = make::reshape(
      builder.capture(images), {product(std::span(shape).first(shape.size() - 1)), shape.back()});
  Value total;
  for (const Tap& corner : corners) {
    const Value weight = make::unsqueeze(make::cast(corner.weight, pixels.dtype()), {-1});
    const Value term = make::gather(pixels, corner.index, 0) * weight;
    total = total ? make::binary(combine, total, term) : term;
  }
  return total;
}

}  // namespace twite::onnx
