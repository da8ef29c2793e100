#include "formats/lowering/interpolation.h"

#include "formats/lowering/expect.h"
#include "formats/lowering/formulas.h"

namespace twite::lowering {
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

Value iota_like(Value x, const Size& count) {
  return make::cast(make::iota(x.builder(), count), x.dtype());
}

Value component(Value x, int64_t which) {
  return make::squeeze(make::slice(x, -1, which, 1), {-1});
}

Value sample_grid(Value x, Value grid, Filter filter, Outside outside, bool corners) {
  const int spatial = x.rank() - 2;
  grid = widened(grid);
  x.builder().require_equal(grid.size(0), x.size(0), "the grid's batch is not the input's");
  x.builder().require_equal(grid.size(-1), spatial, "the grid needs a coordinate for each axis");

  std::vector<Taps> axes;
  for (int axis = 0; axis < spatial; ++axis) {
    const Size size = x.size(2 + axis);
    const Value shifted = component(grid, spatial - 1 - axis) + 1;
    const Value coordinate = corners ? shifted * 0.5 * size_like(grid, size - 1)
                                     : (shifted * size_like(grid, size) - 1) * 0.5;
    axes.push_back(confine(taps_at(coordinate, filter), size, outside));
  }
  const Value image = make::along_axis(make::iota(x.builder(), x.size(0)), 0, spatial + 1);
  const Value images = make::channels_last(filter == Filter::kNearest ? x : widened(x));
  return make::cast(make::channels_first(sample(images, image, axes)), x.dtype());
}

Value affine_places(Value matrices, const Shape& shape, bool corners) {
  const Value theta = widened(matrices);
  expect(shape.size() == 4 || shape.size() == 5, "the size must have 4 or 5 numbers, not ",
         shape.size());
  const auto spatial = static_cast<int>(shape.size()) - 2;
  theta.builder().require_equal(theta.size(1), spatial, "theta does not fit the size");
  theta.builder().require_equal(theta.size(2), spatial + 1, "theta does not fit the size");

  Shape column_shape(shape.size(), 1);
  column_shape.front() = shape[0];
  column_shape.back() = spatial;
  const auto column = [&](int which) {
    return make::reshape(component(theta, which), column_shape);
  };
  Value grid = column(spatial);
  for (int axis = 0; axis < spatial; ++axis) {
    const Size& size = shape[2 + axis];
    const Value twice = iota_like(theta, size) * 2;
    const Value base = corners ? twice / size_like(theta, max(size - 1, 1)) - 1
                               : (twice + 1) / size_like(theta, size) - 1;
    grid = grid + make::along_axis(base, 1 + axis, spatial + 2) * column(spatial - 1 - axis);
  }
  return make::cast(grid, matrices.dtype());
}

}  // namespace twite::lowering
