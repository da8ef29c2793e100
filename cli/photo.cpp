#include "photo.h"

#include <algorithm>
#include <cmath>

#include "failure.h"
#include "png.h"
#include "text.h"

namespace twite::cli {
namespace {

// How an input holds a picture. A size of -1 is free.
struct Layout {
  bool batched = true;
  bool channels_first = true;
  int64_t channels = -1;
  int64_t height = -1;
  int64_t width = -1;
};

[[noreturn]] void refuse(const Spec& input, const std::string& reason) {
  throw Failure("input " + quote(input.name) + " takes " + describe(input) + ", " + reason);
}

bool find_channels_first(const Spec& input, int64_t first, int64_t last) {
  const auto is_channels = [](int64_t size) { return size == 1 || size == 3; };
  if (is_channels(first) != is_channels(last)) return is_channels(first);
  if (is_channels(first) && first != last) return first == 3;
  if (!is_channels(first) && first >= 0 && last >= 0) return true;  // Neither way will do.
  refuse(input, "which does not show where the channels are: pass --layout nchw or --layout nhwc");
}

Layout find_layout(const Spec& input, const PhotoOptions& options) {
  std::vector<int64_t> shape = input.has_shape ? input.shape : std::vector<int64_t>(4, -1);
  if (shape.size() != 3 && shape.size() != 4) {
    refuse(input, "and a photo has 3 or 4 axes: pass a .npy file");
  }
  Layout layout;
  layout.batched = shape.size() == 4;
  if (layout.batched) {
    if (shape[0] >= 0 && shape[0] != 1) refuse(input, "which is several photos: pass a .npy file");
    shape.erase(shape.begin());
  } else if (shape[0] < 0 && shape[2] > 4) {
    shape[0] = 1;  // [batch, height, width] is one grey plane.
  }
  layout.channels_first = options.channels_first ? *options.channels_first
                                                 : find_channels_first(input, shape[0], shape[2]);
  if (!layout.channels_first) std::rotate(shape.begin(), shape.begin() + 2, shape.end());
  layout.channels = shape[0] < 0 ? 3 : shape[0];
  layout.height = shape[1];
  layout.width = shape[2];
  if (layout.channels != 1 && layout.channels != 3) {
    refuse(input, "and a photo has 1 or 3 channels: pass a .npy file");
  }
  return layout;
}

// A free size is the one that was asked for, or else keeps the photo's proportions.
Size find_size(const Spec& input, const Layout& layout, Size photo, std::optional<Size> asked) {
  auto width = static_cast<double>(layout.width);
  auto height = static_cast<double>(layout.height);
  if (asked) {
    if ((width >= 0 && width != asked->width) || (height >= 0 && height != asked->height)) {
      refuse(input,
             format("so --size cannot make it %d wide and %d high", asked->width, asked->height));
    }
    return *asked;
  }
  if (width < 0 && height < 0) return photo;
  if (width < 0) width = std::max(std::round(height * photo.width / photo.height), 1.0);
  if (height < 0) height = std::max(std::round(width * photo.height / photo.width), 1.0);
  if (width * height < 1 || width * height > kMostImagePixels) {
    refuse(input, "and a photo cannot be given that size: pass a .npy file");
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

ImageConverter make_converter(Size size, const Layout& layout, DType dtype,
                              const Normalization& how,
                              const std::optional<Quantization>& quantization,
                              const PhotoOptions& options) {
  ImageOptions chosen{.channels = options.bgr ? ImageChannels::kBgr : ImageChannels::kRgb,
                      .layout = layout.channels_first ? ImageLayout::kNchw : ImageLayout::kNhwc,
                      .dtype = dtype,
                      .range = std::array{how.range[0], how.range[1]},
                      .mean = how.mean,
                      .deviation = how.deviation,
                      .quantization = quantization};
  if (layout.channels == 1) chosen.channels = ImageChannels::kGray;
  if (options.crop.value_or(false)) {
    chosen.fit = ImageFit::kCenterCrop;
    chosen.crop_fraction = options.crop_fraction.value_or(1);
  }
  return {size.width, size.height, chosen};
}

std::string describe_crop(const Photo& photo, const ImageConverter& converter, Size size) {
  const Pixels pixels = photo.upright();
  const auto from = converter.map_point(pixels, 0, 0);
  const auto to =
      converter.map_point(pixels, static_cast<float>(size.width), static_cast<float>(size.height));
  const size_t across = photo.sideways() ? 1 : 0;
  return format("cropped to %.0fx%.0f", std::abs(to[across] - from[across]),
                std::abs(to[1 - across] - from[1 - across]));
}

std::string list_steps(const Photo& photo, const ImageConverter& converter, Size size, bool grey,
                       const Normalization& how, const PhotoOptions& options) {
  const Size from = photo.size();
  std::vector<std::string> steps = {format("%dx%d %s", from.width, from.height, photo.format)};
  if (photo.orientation != 1) steps[0] += format(" after EXIF orientation %d", photo.orientation);
  if (options.signed_levels) steps.emplace_back("its bytes read as signed");
  if (photo.had_alpha) steps.emplace_back("alpha dropped");
  const bool crop = options.crop.value_or(false);
  if (crop) steps.push_back(describe_crop(photo, converter, size));
  if (crop || size != from) {
    steps.push_back(format("%s to %dx%d", crop ? "resized" : "stretched", size.width, size.height));
  }
  steps.emplace_back(grey ? "grey" : options.bgr ? "BGR" : "RGB");
  steps.push_back(how.steps());
  return join(steps, ", ");
}

PreparedPhoto prepare(const Photo& photo, const Spec& input, const PhotoOptions& options,
                      bool normalize) {
  const Layout layout = find_layout(input, options);
  const Normalization how = find_normalization(input, layout.channels, options);
  const Size size = find_size(input, layout, photo.size(), options.size);
  // With a scale for each channel, the run quantizes.
  const bool by_channel = input.quantization && input.quantization->scales.size() > 1;
  const auto quantization = normalize && !by_channel ? input.quantization : std::nullopt;
  const DType dtype = !normalize ? DType::kUint8 : by_channel ? DType::kFloat32 : input.dtype;
  ImageConverter converter = make_converter(
      size, layout, dtype, normalize ? how : Normalization{{0, 255}}, quantization, options);
  Array array{dtype, converter.shape(), {}};
  if (!layout.batched) array.shape.erase(array.shape.begin());
  array.bytes.resize(converter.bytes());
  converter.convert(photo.upright(), array.bytes);
  std::string steps = list_steps(photo, converter, size, layout.channels == 1, how, options);
  if (input.quantization) steps += ", quantized (" + describe(*input.quantization) + ")";
  return {std::move(array), std::move(steps), layout.channels_first,
          how.origin == Normalization::Origin::kAssumed};
}

// As three channels of bytes, with an opaque fourth put in afterwards.
PreparedPhoto prepare_bgra(const Photo& photo, Spec input, PhotoOptions options) {
  input.shape[3] = 3;
  options.bgr = true;
  PreparedPhoto prepared = prepare(photo, input, options, true);
  std::string bgra;
  for (size_t i = 0; i < prepared.array.bytes.size(); i += 3) {
    bgra.append(prepared.array.bytes, i, 3) += '\xFF';
  }
  prepared.array.bytes = std::move(bgra);
  prepared.array.shape[3] = 4;
  return prepared;
}

// What the least and the greatest byte stand for, if the input is bytes with one scale.
std::optional<std::vector<double>> quantized_range(const Spec& input) {
  const std::optional<Quantization>& how = input.quantization;
  if (!how || how->scales.size() != 1 || bits_of(input.dtype) != 8) return std::nullopt;
  const double least = (input.dtype == DType::kInt8 ? -128.0 : 0.0) - how->zero_points[0];
  return std::vector{least * how->scales[0], (least + 255) * how->scales[0]};
}

Normalization stated_normalization(const Spec& input, const PhotoOptions& options) {
  if (!options.range.empty() || !options.mean.empty() || !options.deviation.empty()) {
    return {options.range, options.mean, options.deviation};
  }
  // Plain bytes cannot hold what is normalized, so such a model does that itself.
  const auto& own = input.normalization;
  if (!own || !(is_float(input.dtype) || input.quantization)) {
    return {.origin = Normalization::Origin::kAssumed};
  }
  return {{0, 255},
          {own->mean.begin(), own->mean.end()},
          {own->deviation.begin(), own->deviation.end()},
          Normalization::Origin::kFile};
}

}  // namespace

void apply_preset(const std::string& name, PhotoOptions& options) {
  if (name == "imagenet") {
    options.range = {0, 1};
    options.mean = {0.485, 0.456, 0.406};
    options.deviation = {0.229, 0.224, 0.225};
  } else if (name == "caffe") {
    options.range = {0, 255};
    options.mean = {103.939, 116.779, 123.68};
    options.bgr = true;
  } else {
    throw UsageError("expected imagenet or caffe; --range, --mean and --std give any other");
  }
}

size_t Normalization::channels() const {
  return std::max({mean.size(), deviation.size(), size_t{1}});
}

double Normalization::apply(double level, size_t channel) const {
  const auto pick = [&](const std::vector<double>& values, double otherwise) {
    return values.empty() ? otherwise : values[channel % values.size()];
  };
  const double value = range[0] + (range[1] - range[0]) * level / 255;
  return (value - pick(mean, 0)) / pick(deviation, 1);
}

std::string Normalization::levels(DType dtype, size_t channel) const {
  std::string elements;
  for (int level = 0; level < 256; ++level)
    elements += encode_element(dtype, apply(level, channel));
  return elements;
}

std::string Normalization::steps() const {
  return format("range %g to %g", range[0], range[1]) +
         (mean.empty() ? "" : ", mean " + list_numbers(mean)) +
         (deviation.empty() ? "" : ", std " + list_numbers(deviation)) +
         (origin == Origin::kFile ? " as the model's file says" : "");
}

Normalization find_normalization(const Spec& input, int64_t channels, const PhotoOptions& options) {
  Normalization found = stated_normalization(input, options);
  if (channels == 1 && (found.mean.size() > 1 || found.deviation.size() > 1 || options.bgr)) {
    refuse(input, "which is grey: pass one --mean and one --std, and no --bgr or --normalize");
  }
  const std::vector<double> bytes = {0, 255};
  if (input.quantization) {
    // As in the library's converter, bytes get the levels if nothing is to be done to those.
    const auto all_are = [](const std::vector<double>& values, double value) {
      return std::ranges::count(values, value) == std::ssize(values);
    };
    const auto range = quantized_range(input);
    if (range && (found.range.empty() || found.range == bytes) && all_are(found.mean, 0) &&
        all_are(found.deviation, 1)) {
      return {*range, {}, {}, found.origin};
    }
  } else if (input.dtype == DType::kUint8) {
    if ((!found.range.empty() && found.range != bytes) || !found.mean.empty() ||
        !found.deviation.empty()) {
      refuse(input, "the pixels as they are: leave out --normalize, --range, --mean and --std");
    }
    found.range = bytes;
  } else if (!is_float(input.dtype)) {
    refuse(input, "and a photo becomes floats or uint8: pass a .npy file");
  }
  if (found.range.empty()) {
    // Nobody subtracts 127.5 from values that end at 1.
    const auto above_one = [](double value) { return value > 1; };
    const bool in_bytes = std::ranges::any_of(found.mean, above_one) ||
                          std::ranges::any_of(found.deviation, above_one);
    found.range = in_bytes ? bytes : std::vector<double>{0, 1};
  }
  return found;
}

PreparedPhoto prepare_photo(const Photo& photo, const Spec& input, const PhotoOptions& options) {
  return is_bgra(input) ? prepare_bgra(photo, input, options)
                        : prepare(photo, input, options, true);
}

PreparedPhoto prepare_pixels(const Photo& photo, Spec input, const PhotoOptions& options) {
  if (input.shape.size() == 4 && input.shape[0] > 1) input.shape[0] = 1;
  PreparedPhoto pixels = prepare(photo, input, options, false);
  if (pixels.array.shape.size() == 3) pixels.array.shape.insert(pixels.array.shape.begin(), 1);
  return pixels;
}

}  // namespace twite::cli
