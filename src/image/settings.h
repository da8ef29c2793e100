// What a picture is to become, and what follows from that alone.
#pragma once

#include "base/dtype.h"
#include "image/filter.h"
#include "image/picture.h"

namespace twite::image {

// The values are those of twite_image_fit, twite_image_channels and twite_image_layout.
enum class Fit : uint8_t { kStretch, kCenterCrop, kLetterbox };
enum class Channels : uint8_t { kRgb, kBgr, kGray };
enum class Layout : uint8_t { kNchw, kNhwc };
inline constexpr std::array kFitNames = {"stretch", "center_crop", "letterbox"};
inline constexpr std::array kChannelsNames = {"rgb", "bgr", "gray"};
inline constexpr std::array kLayoutNames = {"nchw", "nhwc"};

// twite.h explains the fields.
struct Settings {
  Axes<int> size{};
  Fit fit = Fit::kStretch;
  double crop_fraction = 1;
  uint32_t padding = 0;
  Channels channels = Channels::kRgb;
  Layout layout = Layout::kNchw;
  DType dtype = DType::kF32;
  std::optional<std::array<double, 2>> range;
  std::array<double, 3> mean = {0, 0, 0};
  std::array<double, 3> deviation = {1, 1, 1};
  double scale = 0;  // 0 unless the tensor is quantized.
  int32_t zero_point = 0;

  bool gray() const { return channels == Channels::kGray; }
  size_t channel_count() const { return gray() ? 1 : 3; }
  bool operator==(const Settings&) const = default;
};

// Fails with kInvalidArgument where the settings contradict each other.
size_t tensor_bytes(const Settings& settings);

// The element that a level from 0 to 255 becomes in one of the tensor's channels.
double element_for(const Settings& settings, size_t channel, int level);

// Along each upright axis, which part of the view goes to which part of the tensor.
struct Placement {
  Axes<Interval> kept;
  Axes<int> start{};
  Axes<int> size{};
};
Placement place(const Settings& settings, const View& view);

// From the tensor to the stored pixels.
Axes<float> map_point(const Placement& placement, const View& view, Axes<float> point);

}  // namespace twite::image
