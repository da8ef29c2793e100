#include "image/settings.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace twite::image {
namespace {

bool is_normalized(const Settings& settings) {
  return settings.mean != Settings().mean || settings.deviation != Settings().deviation;
}

std::array<double, 2> range_of(const Settings& settings) {
  if (settings.range) return *settings.range;
  // Nobody subtracts 127.5 from values that end at 1.
  const bool in_levels = (dtype_bits(settings.dtype) == 8 && !is_normalized(settings)) ||
                         std::ranges::max(settings.mean) > 1 ||
                         std::ranges::max(settings.deviation) > 1;
  return {0, in_levels ? 255.0 : 1.0};
}

bool leaves_levels(const Settings& settings) {
  return range_of(settings) == std::array{0.0, 255.0} && !is_normalized(settings);
}

double normalized(const Settings& settings, size_t channel, int level) {
  const auto [black, white] = range_of(settings);
  const double value = black + (white - black) * level / 255;
  return (value - settings.mean[channel]) / settings.deviation[channel];
}

// Whether quantized bytes, whose least is `least`, get the levels as they are. A file's authors
// feed it that way where its normalization and its quantization all but undo each other.
bool takes_levels(const Settings& settings, size_t channel, double least) {
  const auto is_near = [&](int level) {
    const double integer = normalized(settings, channel, level) / settings.scale;
    return std::abs(integer + settings.zero_point - (least + level)) <= 1.001;
  };
  return leaves_levels(settings) || (is_near(0) && is_near(255));
}

// Python's round(), in which a tie goes to the even number.
int round_to_even(double value) { return static_cast<int>(value - std::remainder(value, 1.0)); }

}  // namespace

size_t tensor_bytes(const Settings& settings) {
  const auto differ = [](const auto& values) {
    return values[0] != values[1] || values[0] != values[2];
  };
  if (settings.gray() && (differ(settings.mean) || differ(settings.deviation))) {
    fail(Code::kInvalidArgument, "gray has one channel, and takes one mean and one deviation");
  }
  if (settings.scale != 0 && is_float(settings.dtype)) {
    fail(Code::kInvalidArgument, "a scale and a zero point are for integers, not ", settings.dtype);
  }
  if (settings.scale == 0 && !is_float(settings.dtype) && settings.dtype != DType::kU8) {
    fail(Code::kInvalidArgument, "a picture becomes floats or uint8, not ", settings.dtype,
         ", unless there is a scale and a zero point to quantize it with");
  }
  if (settings.scale == 0 && settings.dtype == DType::kU8 && !leaves_levels(settings)) {
    fail(Code::kInvalidArgument,
         "uint8 holds the levels as they are; use a float type, or no range and no normalization");
  }
  if (settings.crop_fraction != 1 && settings.fit != Fit::kCenterCrop) {
    fail(Code::kInvalidArgument, "a crop fraction is for a center crop; choose that as the fit");
  }
  if (settings.padding != 0 && settings.fit != Fit::kLetterbox) {
    fail(Code::kInvalidArgument, "a padding color is for a letterbox; choose that as the fit");
  }
  const auto channels = static_cast<int64_t>(settings.channel_count());
  return byte_size(settings.dtype, channels * settings.size[0] * settings.size[1]);
}

double element_for(const Settings& settings, size_t channel, int level) {
  const double real = normalized(settings, channel, level);
  if (settings.scale == 0) return real;
  const double span = std::ldexp(1, dtype_bits(settings.dtype));
  const double least = is_signed(settings.dtype) ? -span / 2 : 0;
  if (span == 256 && takes_levels(settings, channel, least)) return least + level;
  // In float32, so that it is what the model would make of the picture as floats.
  constexpr double kLargest = std::numeric_limits<float>::max();
  const float steps = static_cast<float>(std::clamp(real, -kLargest, kLargest)) /
                      static_cast<float>(settings.scale);
  return std::clamp(double{std::nearbyint(steps)} + settings.zero_point, least, least + span - 1);
}

// Each formula rounds as the one in Pillow's ImageOps does.
Placement place(const Settings& settings, const View& view) {
  const Axes<double> whole = {static_cast<double>(view.size[view.other(0)]),
                              static_cast<double>(view.size[view.other(1)])};
  const double ratio = static_cast<double>(settings.size[0]) / settings.size[1];
  const double own_ratio = whole[0] / whole[1];
  Axes<double> kept = whole;
  Placement placement{.size = settings.size};
  if (settings.fit == Fit::kCenterCrop) {
    if (own_ratio > ratio) kept[0] = ratio * whole[1];
    if (own_ratio < ratio) kept[1] = whole[0] / ratio;
    for (double& length : kept) length *= settings.crop_fraction;
  } else if (settings.fit == Fit::kLetterbox && own_ratio != ratio) {
    const size_t full = own_ratio > ratio ? 0 : 1;
    const size_t padded = 1 - full;
    const int size = round_to_even(whole[padded] / whole[full] * settings.size[full]);
    placement.size[padded] = std::clamp(size, 1, settings.size[padded]);
    placement.start[padded] = round_to_even((settings.size[padded] - placement.size[padded]) / 2.0);
  }
  for (size_t axis = 0; axis < 2; ++axis) {
    const double start = (whole[axis] - kept[axis]) / 2;
    placement.kept[axis] = {static_cast<float>(start), static_cast<float>(start + kept[axis])};
  }
  return placement;
}

Axes<float> map_point(const Placement& placement, const View& view, Axes<float> point) {
  Axes<float> stored;
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t upright = view.other(axis);
    const Interval kept = placement.kept[upright];
    const double part =
        (double{point[upright]} - placement.start[upright]) / placement.size[upright];
    const double along = kept.start + part * (kept.end - kept.start);
    stored[axis] = static_cast<float>(view.start[axis] +
                                      (view.reversed[axis] ? view.size[axis] - along : along));
  }
  return stored;
}

}  // namespace twite::image
