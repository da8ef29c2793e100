// Coordinates are float32, in ONNX Runtime's order of operations. More precision would pick other
// pixels than it does wherever a coordinate falls on a boundary.
#include "graph/resample.h"

#include <algorithm>
#include <cmath>

#include "base/checked.h"
#include "base/error.h"
#include "base/memory_charge.h"

namespace twite {
namespace {

using Coordinates = op::Resize::Coordinates;
using Filter = op::Resize::Filter;
using Rounding = op::Resize::Rounding;

// A coordinate this close to the middle between two pixels is a tie, as in ONNX Runtime.
constexpr float kTieWidth = 1e-6F;

// The scale is not always outputs / inputs: a size that came from a scale was rounded down.
struct Mapping {
  float inputs;
  float outputs;
  float scale;
  float crop_begin;
  float crop_end;
};

float input_coordinate(Coordinates coordinates, const Mapping& mapping, float x) {
  const auto [inputs, outputs, scale, crop_begin, crop_end] = mapping;
  switch (coordinates) {
    case Coordinates::kHalfPixel:
      return (x + 0.5F) / scale - 0.5F;
    case Coordinates::kHalfPixelSymmetric: {
      const float offset = inputs / 2 * (1 - outputs / (scale * inputs));
      return static_cast<float>(offset + (x + 0.5) / scale - 0.5);
    }
    case Coordinates::kPytorchHalfPixel:
      return outputs > 1 ? (x + 0.5F) / scale - 0.5F : 0;
    case Coordinates::kAlignCorners:
      return outputs > 1 ? x * (inputs - 1) / (outputs - 1) : 0;
    case Coordinates::kAsymmetric:
      return x / scale;
    case Coordinates::kTfHalfPixelForNearest:
      return (x + 0.5F) / scale;
    case Coordinates::kCropAndResize:
      break;
  }
  if (outputs <= 1) return 0.5F * (crop_begin + crop_end) * (inputs - 1);
  return crop_begin * (inputs - 1) + x * (crop_end - crop_begin) * (inputs - 1) / (outputs - 1);
}

float nearest_pixel(Rounding rounding, float x) {
  const bool tie = std::abs(x - std::floor(x) - 0.5F) <= kTieWidth;
  if (rounding == Rounding::kFloor || (tie && rounding == Rounding::kHalfDown)) {
    return std::floor(x);
  }
  return rounding == Rounding::kCeil || tie ? std::ceil(x) : std::round(x);
}

// The tent, or Keys' cubic.
double filter_weight(const op::Resize& resize, double distance) {
  const double d = std::abs(distance);
  if (resize.filter == Filter::kLinear) return d < 1 ? 1 - d : 0;
  const double a = resize.cubic_a;
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

// A pixel beyond the edge repeats the edge. NaN gives 0.
int64_t clamped_index(double pixel, int64_t size) {
  if (pixel >= static_cast<double>(size)) return size - 1;
  return pixel > 0 ? static_cast<int64_t>(pixel) : 0;
}

// Adds the taps of the output at `x`. A `squeeze` below 1 widens the filter.
void add_filtered(Resampling& result, const op::Resize& resize, double x, double squeeze,
                  int64_t input_size) {
  const int64_t reach = result.taps / 2;
  const auto pixel = [&](int64_t tap) {
    return std::floor(x) + static_cast<double>(tap + 1 - reach);
  };
  const auto weight = [&](int64_t tap) {
    const bool inside = pixel(tap) >= 0 && pixel(tap) < static_cast<double>(input_size);
    return inside || !resize.exclude_outside ? filter_weight(resize, (pixel(tap) - x) * squeeze)
                                             : 0;
  };
  double total = 0;
  for (int64_t tap = 0; tap < result.taps; ++tap) total += weight(tap);
  for (int64_t tap = 0; tap < result.taps; ++tap) {
    result.index.push_back(clamped_index(pixel(tap), input_size));
    result.weight.push_back(static_cast<float>(total == 0 ? 0 : weight(tap) / total));
  }
}

int64_t tap_count(Filter filter, double squeeze, int64_t input_size) {
  if (filter == Filter::kNearest) return 1;
  // With a smaller scale there would be no output, and the filter's width would have no limit.
  if (!(squeeze * static_cast<double>(input_size) >= 0.25)) {
    fail(Code::kInvalidModel, "a scale of ", squeeze, " leaves nothing of an axis of size ",
         input_size);
  }
  const double radius = filter == Filter::kLinear ? 1 : 2;
  return 2 * static_cast<int64_t>(std::ceil(radius / squeeze));
}

}  // namespace

Resampling resampling(const op::Resize& resize, const op::Resize::Axis& axis, int64_t input_size,
                      int64_t output_size) {
  if (output_size == 0) return {.taps = 1};
  const auto inputs = static_cast<float>(input_size);
  const auto outputs = static_cast<float>(output_size);
  const Mapping mapping{inputs, outputs, axis.scale == 0 ? outputs / inputs : axis.scale,
                        axis.crop_begin, axis.crop_end};
  const bool crops = resize.coordinates == Coordinates::kCropAndResize;
  const bool unchanged = input_size == output_size && mapping.scale == 1 &&
                         (!crops || (axis.crop_begin == 0 && axis.crop_end == 1));
  const double squeeze = resize.antialias ? std::min(mapping.scale, 1.0F) : 1;

  Resampling result;
  result.taps = unchanged ? 1 : tap_count(resize.filter, squeeze, input_size);
  const int64_t count = checked_mul(output_size, result.taps);
  constexpr int64_t kTapBytes = sizeof(int64_t) + sizeof(float);
  require_within_memory_limit(static_cast<uint64_t>(checked_mul(count, kTapBytes)));
  const auto entries = checked_cast<size_t>(count);
  if (entries > result.index.max_size()) fail_overflow();
  result.index.reserve(entries);
  result.weight.reserve(entries);
  for (int64_t i = 0; i < output_size; ++i) {
    const float x = input_coordinate(resize.coordinates, mapping, static_cast<float>(i));
    result.outside.push_back(crops && !unchanged && !(x >= 0 && x <= inputs - 1));
    if (result.taps > 1) {
      add_filtered(result, resize, x, squeeze, input_size);
    } else {
      result.index.push_back(
          unchanged ? i : clamped_index(nearest_pixel(resize.rounding, x), input_size));
      result.weight.push_back(1);
    }
  }
  return result;
}

}  // namespace twite
