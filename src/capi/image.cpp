#include <cmath>

#include "capi/settings.h"
#include "image/converter.h"
#include "runtime/signature.h"

struct twite_pixels {
  std::optional<twite::image::Picture> picture;
};

struct twite_image_converter {
  twite::image::Settings settings;
  twite::image::Converter converter;
  bool batched = true;
};

using namespace twite;
using namespace twite::capi;

namespace {

static_assert(static_cast<int>(image::Format::kGray) == TWITE_PIXEL_GRAY);
static_assert(static_cast<int>(image::Encoding::kBt709Limited) == TWITE_YUV_BT709_LIMITED);
static_assert(static_cast<int>(image::Fit::kLetterbox) == TWITE_IMAGE_LETTERBOX);
static_assert(static_cast<int>(image::Channels::kGray) == TWITE_IMAGE_GRAY);
static_assert(static_cast<int>(image::Layout::kNhwc) == TWITE_IMAGE_NHWC);

template <class Handle>
auto& picture_of(Handle* pixels) {
  if (!need(pixels, "pixels").picture) {
    fail(Code::kInvalidArgument, "no picture has been set in these pixels");
  }
  return *pixels->picture;
}

twite_status set_image_option(twite_image_converter* converter,
                              FunctionRef<void(image::Settings&)> set) {
  return guard([&] { set(need(converter, "converter").settings); });
}

DType picture_dtype(twite_dtype dtype) {
  const bool known = dtype > 0 && dtype < kDTypeCount;
  const auto type = known ? static_cast<DType>(dtype) : DType::kUnknown;
  if (!is_float(type) && !(is_integer(type) && (dtype_bits(type) == 8 || dtype_bits(type) == 16))) {
    fail(Code::kInvalidArgument, "a picture becomes floats or uint8, not ",
         twite_dtype_name(dtype));
  }
  return type;
}

const Spec& picture_input(const Description& model, std::string_view name) {
  const Spec* input = find_spec(model.inputs, name);
  if (name.empty() && std::ranges::count(model.inputs, false, &Spec::optional) == 1) {
    input = &*std::ranges::find(model.inputs, false, &Spec::optional);
  }
  if (input == nullptr) Signature(model.inputs).fail_with(str("unknown input ", quote(name)));
  return *input;
}

image::Settings picture_layout(const Spec& input) {
  const std::vector<Spec::Axis> axes = input.shape.value_or(std::vector<Spec::Axis>());
  const auto size = [&](size_t from_end) {
    const int64_t found =
        axes.size() == 3 || axes.size() == 4 ? axes[axes.size() - from_end].size : 0;
    return static_cast<int>(std::min<int64_t>(found, INT32_MAX));
  };
  const bool planar = size(3) == 3 || (size(3) == 1 && size(1) != 3);
  const int depth = size(planar ? 3 : 1);
  const bool clear = size(3) != size(1) || (size(3) == 1 && size(2) == 1);
  if (!clear || (depth != 1 && depth != 3) || std::min({size(1), size(2), size(3)}) <= 0) {
    fail(Code::kInvalidArgument, type_text(input), " does not show a picture of a fixed size with ",
         "1 or 3 channels; make the converter from a width and a height");
  }
  image::Settings settings;
  settings.size = {size(planar ? 1 : 2), size(planar ? 2 : 3)};
  image::check_size(settings.size[0], settings.size[1], "the tensor's picture");
  settings.channels = depth == 1 ? image::Channels::kGray : image::Channels::kRgb;
  settings.layout = planar ? image::Layout::kNchw : image::Layout::kNhwc;
  return settings;
}

image::Settings picture_settings(const Spec& input) {
  image::Settings settings = picture_layout(input);
  settings.dtype = picture_dtype(static_cast<twite_dtype>(input.dtype));
  if (const auto& how = input.quantization) {
    if (how->scales.size() != 1) fail(Code::kUnsupported, "it has several scales; pass it floats");
    settings.scale = how->scales[0];
    settings.zero_point = how->zero_points[0];
  }
  // Plain bytes cannot hold what is normalized, so such a model does that itself.
  if (const auto& how = input.normalization; how && (input.quantization || is_float(input.dtype))) {
    if (how->mean.size() != 1 && how->mean.size() != settings.channel_count()) {
      fail(Code::kInvalidModel, "its normalization is for ", how->mean.size(), " channels");
    }
    settings.range = {0, 255};
    for (size_t i = 0; i < settings.mean.size(); ++i) {
      settings.mean[i] = how->mean[i % how->mean.size()];
      settings.deviation[i] = how->std[i % how->std.size()];
    }
  }
  return settings;
}

}  // namespace

// ---- Pixels

twite_status twite_pixels_create(twite_pixels** pixels) { return create(pixels, "pixels"); }

void twite_pixels_destroy(twite_pixels* pixels) { delete pixels; }

twite_status twite_pixels_set_packed(twite_pixels* pixels, twite_pixel_format format, int32_t width,
                                     int32_t height, const void* data, size_t bytes,
                                     size_t row_stride) {
  return guard([&] {
    need(pixels, "pixels").picture = image::packed_picture(
        checked_enum<image::Format>(format, image::kFormatNames, "pixel format"), width, height,
        {static_cast<const uint8_t*>(data), bytes, row_stride});
  });
}

twite_status twite_pixels_set_yuv420(twite_pixels* pixels, twite_yuv_encoding encoding,
                                     int32_t width, int32_t height, const void* const* planes,
                                     const size_t* bytes, const size_t* row_strides,
                                     const size_t* pixel_strides) {
  return guard([&] {
    need(planes, "planes");
    need(bytes, "bytes");
    need(row_strides, "row_strides");
    need(pixel_strides, "pixel_strides");
    std::array<image::Plane, 3> given;
    for (size_t i = 0; i < given.size(); ++i) {
      given[i] = {static_cast<const uint8_t*>(planes[i]), bytes[i], row_strides[i],
                  pixel_strides[i]};
    }
    need(pixels, "pixels").picture = image::yuv_picture(
        checked_enum<image::Encoding>(encoding, image::kEncodingNames, "YUV encoding"), width,
        height, given);
  });
}

twite_status twite_pixels_set_crop(twite_pixels* pixels, int32_t left, int32_t top, int32_t right,
                                   int32_t bottom) {
  return guard([&] { image::crop(picture_of(pixels), left, top, right, bottom); });
}

twite_status twite_pixels_set_orientation(twite_pixels* pixels, int32_t degrees, int32_t mirrored) {
  return guard([&] { image::orient(picture_of(pixels), degrees, mirrored != 0); });
}

// ---- Converters

twite_status twite_image_converter_create(int32_t width, int32_t height,
                                          twite_image_converter** converter) {
  return guard([&] {
    result(converter, "converter");
    image::check_size(width, height, "the tensor's picture");
    *converter = std::make_unique<twite_image_converter>().release();
    (*converter)->settings.size = {width, height};
  });
}

twite_status twite_image_converter_create_for_input(const twite_model* model, const char* name,
                                                    twite_image_converter** converter) {
  return guard([&] {
    result(converter, "converter");
    const Spec& input =
        picture_input(need(model, "model").model.description(), need_text(name, "name"));
    auto made = std::make_unique<twite_image_converter>();
    made->settings = in_context([&] { return str("input ", quote(input.name)); },
                                [&] { return picture_settings(input); });
    made->batched = input.shape && input.shape->size() == 4;
    *converter = made.release();
  });
}

void twite_image_converter_destroy(twite_image_converter* converter) { delete converter; }

twite_status twite_image_converter_set_fit(twite_image_converter* converter, twite_image_fit fit) {
  return set_image_option(converter, [&](image::Settings& settings) {
    settings.fit = checked_enum<image::Fit>(fit, image::kFitNames, "fit");
  });
}

twite_status twite_image_converter_set_crop_fraction(twite_image_converter* converter,
                                                     double fraction) {
  return set_image_option(converter, [&](image::Settings& settings) {
    if (!(fraction > 0 && fraction <= 1)) {
      fail(Code::kInvalidArgument, "the crop fraction must be above 0 and at most 1, but got ",
           fraction);
    }
    settings.crop_fraction = fraction;
  });
}

twite_status twite_image_converter_set_padding(twite_image_converter* converter, uint32_t color) {
  return set_image_option(converter,
                          [&](image::Settings& settings) { settings.padding = color & 0xFFFFFF; });
}

twite_status twite_image_converter_set_channels(twite_image_converter* converter,
                                                twite_image_channels channels) {
  return set_image_option(converter, [&](image::Settings& settings) {
    settings.channels =
        checked_enum<image::Channels>(channels, image::kChannelsNames, "choice of channels");
  });
}

twite_status twite_image_converter_set_layout(twite_image_converter* converter,
                                              twite_image_layout layout) {
  return set_image_option(converter, [&](image::Settings& settings) {
    settings.layout = checked_enum<image::Layout>(layout, image::kLayoutNames, "layout");
  });
}

twite_status twite_image_converter_set_dtype(twite_image_converter* converter, twite_dtype dtype) {
  return set_image_option(
      converter, [&](image::Settings& settings) { settings.dtype = picture_dtype(dtype); });
}

twite_status twite_image_converter_set_range(twite_image_converter* converter, double black,
                                             double white) {
  return set_image_option(converter, [&](image::Settings& settings) {
    if (!std::isfinite(white - black)) {
      fail(Code::kInvalidArgument, "the range must be finite, but got ", black, " to ", white);
    }
    settings.range = {black, white};
  });
}

twite_status twite_image_converter_set_normalization(twite_image_converter* converter,
                                                     const double* mean, const double* deviation,
                                                     size_t count) {
  return set_image_option(converter, [&](image::Settings& settings) {
    if (count != 1 && count != 3) {
      fail(Code::kInvalidArgument, "there must be 1 or 3 means and deviations, but got ", count);
    }
    need(mean, "mean");
    need(deviation, "deviation");
    for (size_t i = 0; i < count; ++i) {
      if (std::isfinite(mean[i]) && std::isfinite(deviation[i]) && deviation[i] != 0) continue;
      fail(Code::kInvalidArgument, "a mean must be finite, and a deviation finite and not 0, ",
           "but got ", mean[i], " and ", deviation[i]);
    }
    for (size_t i = 0; i < settings.mean.size(); ++i) {
      settings.mean[i] = mean[i % count];
      settings.deviation[i] = deviation[i % count];
    }
  });
}

twite_status twite_image_converter_set_quantization(twite_image_converter* converter, float scale,
                                                    int32_t zero_point) {
  return set_image_option(converter, [&](image::Settings& settings) {
    if (!std::isfinite(scale) || scale <= 0) {
      fail(Code::kInvalidArgument, "a scale must be finite and above 0, but got ", double{scale});
    }
    settings.scale = scale;
    settings.zero_point = zero_point;
  });
}

twite_status twite_image_converter_get_shape(const twite_image_converter* converter,
                                             twite_dtype* dtype, int64_t* shape, size_t* rank) {
  return guard([&] {
    result(dtype, "dtype");
    result(shape, "shape");
    result(rank, "rank");
    const image::Settings& settings = need(converter, "converter").settings;
    const auto channels = static_cast<int64_t>(settings.channel_count());
    const auto [width, height] = settings.size;
    const Dims sizes = settings.layout == image::Layout::kNchw ? Dims{1, channels, height, width}
                                                               : Dims{1, height, width, channels};
    *dtype = static_cast<twite_dtype>(settings.dtype);
    *rank = converter->batched ? 4 : 3;
    std::copy(sizes.end() - *rank, sizes.end(), shape);
  });
}

twite_status twite_image_converter_get_bytes(const twite_image_converter* converter,
                                             size_t* bytes) {
  return guard([&] {
    result(bytes, "bytes");
    *bytes = image::tensor_bytes(need(converter, "converter").settings);
  });
}

twite_status twite_image_converter_convert(twite_image_converter* converter,
                                           const twite_pixels* pixels, void* data, size_t bytes) {
  return guard([&] {
    need(converter, "converter");
    need(static_cast<char*>(data), "data");
    converter->converter.convert(converter->settings, picture_of(pixels), data, bytes);
  });
}

twite_status twite_image_converter_map_points(const twite_image_converter* converter,
                                              const twite_pixels* pixels, float* points,
                                              size_t count) {
  return guard([&] {
    const image::View& view = picture_of(pixels).view;
    const image::Placement placement = image::place(need(converter, "converter").settings, view);
    if (count != 0) need(points, "points");
    for (size_t i = 0; i < count; ++i) {
      float* point = points + 2 * i;
      std::ranges::copy(image::map_point(placement, view, {point[0], point[1]}), point);
    }
  });
}
