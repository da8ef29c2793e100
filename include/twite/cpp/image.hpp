// Pictures and camera frames to tensors. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_IMAGE_HPP
#define TWITE_CPP_IMAGE_HPP

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "../c/image.h"
#include "model.hpp"
#include "tensors.hpp"

namespace twite {
inline namespace v1 {

// ---- Pixels ------------------------------------------------------------------------------------

enum class PixelFormat : twite_pixel_format {
  kRgb = TWITE_PIXEL_RGB,
  kBgr = TWITE_PIXEL_BGR,
  kRgba = TWITE_PIXEL_RGBA,
  kBgra = TWITE_PIXEL_BGRA,
  kGray = TWITE_PIXEL_GRAY,
};

enum class YuvEncoding : twite_yuv_encoding {
  kBt601Full = TWITE_YUV_BT601_FULL,
  kBt601Limited = TWITE_YUV_BT601_LIMITED,
  kBt709Full = TWITE_YUV_BT709_FULL,
  kBt709Limited = TWITE_YUV_BT709_LIMITED,
};

struct YuvPlane {
  const void* data;
  size_t bytes;
  size_t row_stride;
  size_t pixel_stride = 1;
};

// Where a picture is in the caller's memory, and which way is up. See twite_pixels.
class Pixels {
 public:
  Pixels& set_packed(PixelFormat format, int width, int height, const void* data, size_t bytes,
                     size_t row_stride = 0) {
    detail::check(twite_pixels_set_packed(handle(), static_cast<twite_pixel_format>(format), width,
                                          height, data, bytes, row_stride));
    return *this;
  }
  Pixels& set_yuv420(YuvEncoding encoding, int width, int height, const YuvPlane& y,
                     const YuvPlane& u, const YuvPlane& v) {
    const void* const planes[] = {y.data, u.data, v.data};
    const size_t bytes[] = {y.bytes, u.bytes, v.bytes};
    const size_t row_strides[] = {y.row_stride, u.row_stride, v.row_stride};
    const size_t pixel_strides[] = {y.pixel_stride, u.pixel_stride, v.pixel_stride};
    detail::check(twite_pixels_set_yuv420(handle(), static_cast<twite_yuv_encoding>(encoding),
                                          width, height, planes, bytes, row_strides,
                                          pixel_strides));
    return *this;
  }
  Pixels& set_crop(int left, int top, int right, int bottom) {
    detail::check(twite_pixels_set_crop(handle(), left, top, right, bottom));
    return *this;
  }
  Pixels& set_orientation(int clockwise_degrees, bool mirrored = false) {
    detail::check(twite_pixels_set_orientation(handle(), clockwise_degrees, mirrored ? 1 : 0));
    return *this;
  }

  twite_pixels* handle() const { return handle_.get(); }

 private:
  detail::Owned<twite_pixels> handle_ = detail::create(twite_pixels_create, twite_pixels_destroy);
};

// ---- Converters --------------------------------------------------------------------------------

enum class ImageFit : twite_image_fit {
  kStretch = TWITE_IMAGE_STRETCH,
  kCenterCrop = TWITE_IMAGE_CENTER_CROP,
  kLetterbox = TWITE_IMAGE_LETTERBOX,
};

enum class ImageChannels : twite_image_channels {
  kRgb = TWITE_IMAGE_RGB,
  kBgr = TWITE_IMAGE_BGR,
  kGray = TWITE_IMAGE_GRAY,
};

enum class ImageLayout : twite_image_layout { kNchw = TWITE_IMAGE_NCHW, kNhwc = TWITE_IMAGE_NHWC };

struct ImageOptions {
  ImageFit fit = ImageFit::kStretch;
  double crop_fraction = 1;
  uint32_t padding = 0;  // A letterbox's bars, as 0xRRGGBB.
  ImageChannels channels = ImageChannels::kRgb;
  ImageLayout layout = ImageLayout::kNchw;
  DType dtype = DType::kFloat32;
  std::optional<std::array<double, 2>> range;  // What black and white become.
  std::vector<double> mean, deviation;         // Each has no value, one, or one for each channel.
  std::optional<Quantization> quantization;    // With one scale.
};

// For one thread at a time. See twite_image_converter.
class ImageConverter {
 public:
  ImageConverter(int width, int height, const ImageOptions& options = {})
      : handle_(create(width, height), twite_image_converter_destroy) {
    using detail::check;
    check(twite_image_converter_set_fit(handle(), static_cast<twite_image_fit>(options.fit)));
    check(twite_image_converter_set_crop_fraction(handle(), options.crop_fraction));
    check(twite_image_converter_set_padding(handle(), options.padding));
    check(twite_image_converter_set_channels(handle(), static_cast<int32_t>(options.channels)));
    check(twite_image_converter_set_layout(handle(), static_cast<int32_t>(options.layout)));
    check(twite_image_converter_set_dtype(handle(), static_cast<twite_dtype>(options.dtype)));
    if (const auto& range = options.range) {
      check(twite_image_converter_set_range(handle(), (*range)[0], (*range)[1]));
    }
    normalize(options.mean, options.deviation);
    if (const auto& how = options.quantization) {
      if (how->scales.size() != 1 || how->zero_points.size() != 1) {
        throw Error(Status::kInvalidArgument,
                    "a picture is quantized with one scale and zero point");
      }
      check(twite_image_converter_set_quantization(handle(), how->scales[0], how->zero_points[0]));
    }
    measure();
  }

  // For a model's input, or its only one. See twite_image_converter_create_for_input.
  explicit ImageConverter(const Model& model, const std::string& input = "",
                          ImageFit fit = ImageFit::kStretch)
      : handle_(create(model, input), twite_image_converter_destroy) {
    detail::check(twite_image_converter_set_fit(handle(), static_cast<twite_image_fit>(fit)));
    measure();
  }

  // Those of one picture, as a batch of 1 unless the input has no batch.
  DType dtype() const { return static_cast<DType>(dtype_); }
  const std::vector<int64_t>& shape() const { return shape_; }
  size_t bytes() const { return bytes_; }

  // `values` is any contiguous container of that size.
  template <typename Container>
  void convert(const Pixels& pixels, Container& values) {
    convert(pixels, values.data(), values.size() * sizeof(*values.data()));
  }
  void convert(const Pixels& pixels, void* data, size_t size) {
    detail::check(twite_image_converter_convert(handle(), pixels.handle(), data, size));
  }

  // Sets it in a list of inputs. Unlike the two above, this allocates.
  Tensors& convert(const Pixels& pixels, Tensors& inputs, const std::string& name) {
    std::vector<unsigned char> elements(bytes_);
    convert(pixels, elements);
    return inputs.set(name, dtype(), shape_, elements.data(), bytes_);
  }

  // Where a point of the tensor is in the picture's memory.
  std::array<float, 2> map_point(const Pixels& pixels, float x, float y) const {
    std::array<float, 2> point = {x, y};
    detail::check(twite_image_converter_map_points(handle(), pixels.handle(), point.data(), 1));
    return point;
  }

  twite_image_converter* handle() const { return handle_.get(); }

 private:
  static twite_image_converter* create(int width, int height) {
    twite_image_converter* converter = nullptr;
    detail::check(twite_image_converter_create(width, height, &converter));
    return converter;
  }

  static twite_image_converter* create(const Model& model, const std::string& input) {
    twite_image_converter* converter = nullptr;
    detail::check(twite_image_converter_create_for_input(model.handle(), detail::c_string(input),
                                                         &converter));
    return converter;
  }

  void measure() {
    size_t rank = 4;
    shape_.resize(rank);
    detail::check(twite_image_converter_get_bytes(handle(), &bytes_));
    detail::check(twite_image_converter_get_shape(handle(), &dtype_, shape_.data(), &rank));
    shape_.resize(rank);
  }

  void normalize(std::vector<double> mean, std::vector<double> deviation) {
    const size_t count = std::max({mean.size(), deviation.size(), size_t{1}});
    if (mean.size() < 2) mean.resize(count, mean.empty() ? 0 : double{mean[0]});
    if (deviation.size() < 2) deviation.resize(count, deviation.empty() ? 1 : double{deviation[0]});
    if (mean.size() != deviation.size()) {
      throw Error(Status::kInvalidArgument, "there must be as many means as deviations");
    }
    detail::check(
        twite_image_converter_set_normalization(handle(), mean.data(), deviation.data(), count));
  }

  detail::Owned<twite_image_converter> handle_;
  twite_dtype dtype_ = TWITE_DTYPE_UNKNOWN;
  std::vector<int64_t> shape_;
  size_t bytes_ = 0;
};

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_IMAGE_HPP
