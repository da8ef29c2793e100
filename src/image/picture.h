// A picture in the caller's memory, checked once so that reading it needs no checks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace twite::image {

// The values are those of twite_pixel_format and twite_yuv_encoding.
enum class Format : uint8_t { kRgb, kBgr, kRgba, kBgra, kGray };
enum class Encoding : uint8_t { kBt601Full, kBt601Limited, kBt709Full, kBt709Limited };
inline constexpr std::array kFormatNames = {"rgb", "bgr", "rgba", "bgra", "gray"};
inline constexpr std::array kEncodingNames = {"bt601_full", "bt601_limited", "bt709_full",
                                              "bt709_limited"};

// Along x, then along y. Code that turns a picture chooses an axis by its index.
template <class T>
using Axes = std::array<T, 2>;

struct Plane {
  const uint8_t* data = nullptr;
  size_t bytes = 0;
  size_t row_stride = 0;
  size_t pixel_stride = 0;

  const uint8_t* at(int x, int y) const {
    return data + static_cast<size_t>(y) * row_stride + static_cast<size_t>(x) * pixel_stride;
  }
};

// The part of the stored pixels that is used, and how it is turned upright.
struct View {
  Axes<int> start{};
  Axes<int> size{};
  bool transposed = false;  // The upright x runs along the stored y.
  Axes<bool> reversed{};    // A stored axis runs against its upright one.

  // From a stored axis to its upright one, or back.
  size_t other(size_t axis) const { return transposed ? 1 - axis : axis; }
  bool operator==(const View&) const = default;
};

struct Picture {
  Axes<int> size{};
  Format format = Format::kRgb;
  std::optional<Encoding> yuv;  // With this there are three planes, and `format` does not count.
  std::array<Plane, 3> planes{};
  View view;
};

// All of these fail with kInvalidArgument, and then change nothing.
void check_size(int width, int height, const char* of_what);
Picture packed_picture(Format format, int width, int height, Plane plane);
Picture yuv_picture(Encoding encoding, int width, int height, const std::array<Plane, 3>& planes);
void crop(Picture& picture, int left, int top, int right, int bottom);
void orient(Picture& picture, int clockwise_degrees, bool mirrored);

}  // namespace twite::image
