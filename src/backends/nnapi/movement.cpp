// Operators that move or sample elements.
#include <algorithm>
#include <cmath>

#include "backends/nnapi/lowering.h"
#include "graph/resample.h"

namespace twite::nnapi {
namespace {

enum class Sampling : uint8_t { kFromCorner, kAlignCorners, kHalfPixel };

// Whether NNAPI reads where the operator does. Files have more ways to say so than NNAPI has, and
// many of those agree for some sizes only, so the places themselves are compared.
bool samples_alike(const op::Resize& op, const op::Resize::Axis& axis, int64_t from, int64_t to,
                   Sampling sampling) {
  const Resampling taps = resampling(op, axis, from, to);
  const bool nearest = op.filter == op::Resize::Filter::kNearest;
  const bool aligned = sampling == Sampling::kAlignCorners;
  const int ends = aligned && to > 1 ? 1 : 0;
  const float step = static_cast<float>(from - ends) / static_cast<float>(to - ends);
  const float half = sampling == Sampling::kHalfPixel ? 0.5F : 0;
  for (int64_t i = 0; i < to; ++i) {
    float place = (static_cast<float>(i) + half) * step;
    place = !nearest ? place - half : aligned ? std::round(place) : std::floor(place);
    place = std::clamp(place, 0.0F, static_cast<float>(from - 1));
    double off = 0;
    for (int64_t tap = i * taps.taps; tap < (i + 1) * taps.taps; ++tap) {
      off += taps.weight[tap] * (static_cast<double>(taps.index[tap]) - place);
    }
    if (std::abs(off) > 1e-6 * (place + 1)) return false;  // More than a float's rounding.
  }
  return true;
}

}  // namespace

Id Lowering::slice(const op::Slice& op) {
  const Dims begin = known_sizes(op.start);
  demand(!begin.empty(), "slice of a scalar");
  const Id y = sketch.emit(OpCode::kSlice, {operand(0)}, result_shape_, result_);
  Dims end;
  int64_t to_the_first = 0;  // An end of -1 would count from the back.
  for (int i = 0; i < begin.size(); ++i) {
    end.push_back(begin[i] + (result_shape_[i] - 1) * op.step[i] + (op.step[i] > 0 ? 1 : -1));
    if (end.back() < 0) to_the_first |= int64_t{1} << i;
  }
  sketch.put_list(begin);
  sketch.put_list(end);
  sketch.put_list(op.step);
  sketch.put_ints({0, to_the_first, 0});
  return y;
}

// `widths` has a pair for each axis, and `value` is as the device stores it.
Id Lowering::pad(Id x, const Dims& widths, double value) {
  Dims sizes = shape(x);
  for (int i = 0; i < widths.size(); ++i) sizes[i / 2] += widths[i];
  const bool zeros = value == coding(x).zero_point;
  const Id y = sketch.emit(zeros ? OpCode::kPad : OpCode::kPadWith, {x}, sizes, coding(x));
  sketch.put_list(widths, true);
  if (zeros) return y;
  if (coding(x).is_bytes()) {
    sketch.put_ints({static_cast<int64_t>(value)});
  } else {
    sketch.put_float(static_cast<float>(value));
  }
  return y;
}

Id Lowering::pad(const op::Pad& op) {
  demand(op.mode == op::Pad::Mode::kConstant && graph_[operands_[1].value].constant,
         "padding but with a constant");
  const Id x = operand(0);
  const Dims begin = known_sizes(op.begin);
  const Dims end = known_sizes(op.end);
  Dims widths;
  for (int i = 0; i < begin.size(); ++i) {
    widths.push_back(begin[i]);
    widths.push_back(end[i]);
  }
  const Tensor filler = graph_[operands_[1].value].constant->load();
  return pad(x, widths, load_float(filler.dtype(), filler.data(), 0) + shift_of(filler.dtype()));
}

Id Lowering::concat(const op::Concat& op) {
  // None of these adds an operation, since a Concat is never quantized.
  const Id y = sketch.emit(OpCode::kConcat, {operand(0)}, result_shape_, result_);
  for (size_t i = 1; i < operands_.size(); ++i) sketch.put(operand(i));
  sketch.put_ints({op.axis});
  return y;
}

// A pass writes a depthwise convolution's multiplier in this way, and every level can concatenate.
Id Lowering::broadcast() {
  constexpr int64_t kMostCopies = 8;
  const int64_t before = std::ssize(sketch.operations);
  Id x = operand(0);
  for (int axis = 0; axis < result_shape_.size(); ++axis) {
    Dims sizes = shape(x);
    if (std::exchange(sizes[axis], result_shape_[axis]) == result_shape_[axis]) continue;
    demand(sizes[axis] <= kMostCopies, "wide broadcast");
    const Id y = sketch.emit(OpCode::kConcat, {x}, sizes, result_);
    for (int64_t copy = 1; copy < sizes[axis]; ++copy) sketch.put(x);
    sketch.put_ints({axis});
    x = y;
  }
  demand(std::ssize(sketch.operations) > before, "broadcast that does nothing");
  return x;
}

Id Lowering::resize(const op::Resize& op) {
  const bool nearest = op.filter == op::Resize::Filter::kNearest;
  demand(nearest || (op.filter == op::Resize::Filter::kLinear && !op.antialias),
         "cubic or antialiased resize");
  demand(op.coordinates != op::Resize::Coordinates::kCropAndResize, "resize that crops");
  demand(!op.axes.empty() && op.axes.back().axis - op.axes[0].axis < 2,
         "resize but along one axis or two neighbouring ones");
  Id x = operand(0);
  const Dims from = shape(x);
  const int first = op.axes[0].axis;
  const int last = op.axes.back().axis;
  const auto as_images = [&](const Dims& sizes) {
    return Dims{element_count(sizes, 0, first), sizes[first], first == last ? 1 : sizes[last],
                element_count(sizes, last + 1, sizes.size())};
  };
  const Dims to = as_images(result_shape_);
  x = sketch.view(x, as_images(from));
  const Id y = sketch.emit(nearest ? OpCode::kNearest : OpCode::kBilinear, {x}, to, result_);
  sketch.put_ints({to[2], to[1]});
  using enum Sampling;
  for (const Sampling sampling : {kFromCorner, kAlignCorners, kHalfPixel}) {
    bool alike = true;
    for (const op::Resize::Axis& axis : op.axes) {
      alike = alike && samples_alike(op, axis, from[axis.axis], result_shape_[axis.axis], sampling);
    }
    if (!alike) continue;
    if (nearest || sampling != kFromCorner) sketch.put_flag(false);  // Channels are last.
    if (sampling == kFromCorner) return y;
    sketch.need_level(4, "a resize with aligned corners or half pixels");
    sketch.put_flag(sampling == kAlignCorners);
    sketch.put_flag(sampling == kHalfPixel);
    return y;
  }
  throw Refusal{"nnapi has no resize that samples at these places"};
}

}  // namespace twite::nnapi
