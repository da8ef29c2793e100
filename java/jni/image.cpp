// ImageConverter and Pixels.
#include <algorithm>
#include <array>
#include <optional>

#include "bridge.h"

using namespace twite::jni;

namespace {

// Pixels.numbers.
struct PixelNumbers {
  enum Kind : jlong { kPacked = 1, kYuv, kStaged };
  struct Plane {
    jlong direct, offset, bytes, row_stride, pixel_stride;
  };

  static PixelNumbers read(JNIEnv* env, jlongArray array) {
    PixelNumbers numbers{};
    env->GetLongArrayRegion(array, 0, sizeof numbers / sizeof(jlong), &numbers.kind);
    check_java(env);
    return numbers;
  }

  jlong kind, code, width, height, degrees, mirrored, left, top, right, bottom;
  std::array<Plane, 3> planes;
};

// What is negative, or too large for 32 bits, must not wrap to a size that passes.
size_t saturated(jlong value) {
  return static_cast<size_t>(std::min<uint64_t>(static_cast<uint64_t>(value), SIZE_MAX));
}

struct JavaConverter {
  Owned<twite_image_converter> converter{nullptr, twite_image_converter_destroy};
  Owned<twite_pixels> pixels = own(twite_pixels_create, twite_pixels_destroy);
  std::vector<jint> staged;  // A Bitmap's pixels, which would crowd the Java heap.

  void set_view(const PixelNumbers& given, bool cropped) const {
    if (!cropped) {
      check(twite_pixels_set_crop(pixels.get(), given.left, given.top, given.right, given.bottom));
    }
    check(twite_pixels_set_orientation(pixels.get(), given.degrees, given.mirrored));
  }

  void set_picture(const PixelNumbers& given, const std::array<const void*, 3>& data) const {
    std::array<size_t, 3> bytes{};
    std::array<size_t, 3> row_strides{};
    std::array<size_t, 3> pixel_strides{};
    for (size_t i = 0; i < 3; ++i) {
      bytes[i] = saturated(given.planes[i].bytes);
      row_strides[i] = saturated(given.planes[i].row_stride);
      pixel_strides[i] = saturated(given.planes[i].pixel_stride);
    }
    if (given.kind == PixelNumbers::kYuv) {
      check(twite_pixels_set_yuv420(pixels.get(), given.code, given.width, given.height,
                                    data.data(), bytes.data(), row_strides.data(),
                                    pixel_strides.data()));
    } else if (given.kind == PixelNumbers::kPacked) {
      check(twite_pixels_set_packed(pixels.get(), given.code, given.width, given.height, data[0],
                                    bytes[0], row_strides[0]));
    } else {
      check(twite_pixels_set_packed(pixels.get(), given.code, given.right - given.left,
                                    given.bottom - given.top, staged.data(),
                                    staged.size() * sizeof(jint), 0));
    }
    set_view(given, given.kind == PixelNumbers::kStaged);
  }
};

std::vector<double> doubles_in(JNIEnv* env, jdoubleArray array) {
  std::vector<double> values(static_cast<size_t>(env->GetArrayLength(array)));
  if (!values.empty()) env->GetDoubleArrayRegion(array, 0, std::ssize(values), values.data());
  check_java(env);
  return values;
}

}  // namespace

TWITE_JNI(jlong, ImageConverter, create)
(JNIEnv* env, jclass, jint width, jint height, jint fit, jdouble crop_fraction, jint padding,
 jint channels, jint layout, jint dtype, jboolean ranged, jdouble black, jdouble white,
 jdoubleArray mean, jdoubleArray deviation, jboolean quantized, jfloat scale, jint zero_point) {
  return guard(env, [&] {
    auto made = std::make_unique<JavaConverter>();
    twite_image_converter* converter = nullptr;
    check(twite_image_converter_create(width, height, &converter));
    made->converter.reset(converter);
    check(twite_image_converter_set_fit(converter, fit));
    check(twite_image_converter_set_crop_fraction(converter, crop_fraction));
    check(twite_image_converter_set_padding(converter, static_cast<uint32_t>(padding)));
    check(twite_image_converter_set_channels(converter, channels));
    check(twite_image_converter_set_layout(converter, layout));
    check(twite_image_converter_set_dtype(converter, dtype));
    if (ranged != JNI_FALSE) check(twite_image_converter_set_range(converter, black, white));
    const std::vector<double> means = doubles_in(env, mean);
    const std::vector<double> deviations = doubles_in(env, deviation);
    check(twite_image_converter_set_normalization(converter, means.data(), deviations.data(),
                                                  std::min(means.size(), deviations.size())));
    if (quantized != JNI_FALSE) {
      check(twite_image_converter_set_quantization(converter, scale, zero_point));
    }
    size_t bytes = 0;
    check(twite_image_converter_get_bytes(converter, &bytes));
    return to_java(made.release());
  });
}

TWITE_JNI(void, ImageConverter, destroy)(JNIEnv*, jclass, jlong converter) {
  const JavaConverter* self = from(converter);
  delete self;
}

TWITE_JNI(void, ImageConverter, fill)
(JNIEnv* env, jclass, jlong converter, jlongArray numbers, jobjectArray planes, jobject tensor,
 jboolean direct, jlong offset, jlong bytes) {
  guard(env, [&] {
    JavaConverter* self = from(converter);
    const PixelNumbers given = PixelNumbers::read(env, numbers);
    std::array<jobject, 3> objects{};
    for (jsize i = 0; i < 3; ++i) {
      objects[i] = env->GetObjectArrayElement(planes, i);
      check_java(env);
    }

    // Buffers come first, since no JNI function may be called while an array is held.
    std::array<std::optional<Memory>, 3> sources;
    std::optional<Memory> target;
    std::array<const void*, 3> data{};
    for (const bool buffers : {true, false}) {
      if ((direct != JNI_FALSE) == buffers) target.emplace(env, tensor, buffers);
      for (size_t i = 0; i < 3; ++i) {
        const PixelNumbers::Plane& plane = given.planes[i];
        if (objects[i] == nullptr || (plane.direct != 0) != buffers) continue;
        // An empty buffer may have no address. Its size is then what the error is about.
        data[i] =
            plane.bytes == 0 ? "" : sources[i].emplace(env, objects[i], buffers).at(plane.offset);
      }
    }
    self->set_picture(given, data);
    check(twite_image_converter_convert(self->converter.get(), self->pixels.get(),
                                        target->at(offset), saturated(bytes)));

    // A frame's memory serves the next one, but a large photo's is given back.
    constexpr size_t kMostKeptPixels = size_t{4} << 20;
    if (self->staged.capacity() > kMostKeptPixels) self->staged = std::vector<jint>();
  });
}

TWITE_JNI(void, ImageConverter, map)
(JNIEnv* env, jclass, jlong converter, jlongArray numbers, jfloatArray points) {
  guard(env, [&] {
    const JavaConverter* self = from(converter);
    const PixelNumbers given = PixelNumbers::read(env, numbers);
    // Only the sizes count here, and every conversion sets its own picture.
    check(twite_pixels_set_packed(self->pixels.get(), TWITE_PIXEL_GRAY, given.width, given.height,
                                  "", SIZE_MAX, 0));
    self->set_view(given, false);
    if (points == nullptr) return;
    const auto count = static_cast<size_t>(env->GetArrayLength(points)) / 2;
    const Memory memory(env, points, false);
    check(twite_image_converter_map_points(self->converter.get(), self->pixels.get(),
                                           reinterpret_cast<float*>(memory.at(0)), count));
  });
}

TWITE_JNI(void, Pixels, stage)
(JNIEnv* env, jclass, jlong converter, jlong total, jlong at, jintArray argb, jint count) {
  guard(env, [&] {
    if (at < 0 || count < 0 || at + count > total) {
      fail(TWITE_ERROR_INTERNAL, "a strip of pixels is outside its picture");
    }
    JavaConverter* self = from(converter);
    self->staged.resize(saturated(total));
    env->GetIntArrayRegion(argb, 0, count, self->staged.data() + at);
  });
}
