#include "image/picture.h"

#include "base/error.h"

namespace twite::image {
namespace {

// A float still tells each pixel of the longest side from the next, and four bytes for each pixel
// fit a 32-bit size.
constexpr int kLongestSide = 1 << 24;
constexpr int64_t kMostPixels = int64_t{1} << 28;

constexpr std::array<size_t, kFormatNames.size()> kPixelBytes = {3, 3, 4, 4, 1};

// `sample` is how many bytes are read at each place. Leaves `bytes` at the end of the last one.
Plane checked_plane(Plane plane, const char* name, Axes<int> size, size_t sample) {
  if (plane.data == nullptr) fail(Code::kInvalidArgument, name, " is NULL");
  if (plane.pixel_stride == 0) fail(Code::kInvalidArgument, name, " has a pixel stride of 0");
  // With strides as large as these, the sums below could overflow.
  constexpr uint64_t kLongestStride = uint64_t{1} << 31;
  if (plane.pixel_stride >= kLongestStride || plane.row_stride >= kLongestStride) {
    fail(Code::kInvalidArgument, name, " has a stride that is negative, or 2^31 or more");
  }
  const uint64_t row = static_cast<uint64_t>(size[0] - 1) * plane.pixel_stride + sample;
  if (plane.row_stride < row) {
    fail(Code::kInvalidArgument, name, " has a row stride of ", plane.row_stride,
         " bytes, but a row of ", size[0], " takes ", row);
  }
  const uint64_t needed = static_cast<uint64_t>(size[1] - 1) * plane.row_stride + row;
  if (plane.bytes < needed) {
    fail(Code::kInvalidArgument, name, " has ", plane.bytes, " bytes, but ", size[0], 'x', size[1],
         " with a row stride of ", plane.row_stride, " and a pixel stride of ", plane.pixel_stride,
         " takes ", needed);
  }
  plane.bytes = static_cast<size_t>(needed);
  return plane;
}

}  // namespace

void check_size(int width, int height, const char* of_what) {
  if (width < 1 || height < 1) {
    fail(Code::kInvalidArgument, of_what, " must be at least 1x1, but is ", width, 'x', height);
  }
  if (width > kLongestSide || height > kLongestSide || int64_t{width} * height > kMostPixels) {
    fail(Code::kInvalidArgument, of_what, " is too large at ", width, 'x', height,
         "; the most is 2^28 pixels, and 2^24 along a side");
  }
}

Picture packed_picture(Format format, int width, int height, Plane plane) {
  check_size(width, height, "the picture");
  Picture picture{.size = {width, height}, .format = format, .view = {.size = {width, height}}};
  plane.pixel_stride = kPixelBytes[static_cast<size_t>(format)];
  if (plane.row_stride == 0) plane.row_stride = plane.pixel_stride * static_cast<size_t>(width);
  picture.planes[0] = checked_plane(plane, "the picture", picture.size, plane.pixel_stride);
  return picture;
}

Picture yuv_picture(Encoding encoding, int width, int height, const std::array<Plane, 3>& planes) {
  check_size(width, height, "the picture");
  const Axes<int> half = {(width + 1) / 2, (height + 1) / 2};
  Picture picture{.size = {width, height}, .yuv = encoding, .view = {.size = {width, height}}};
  picture.planes[0] = checked_plane(planes[0], "the Y plane", picture.size, 1);
  picture.planes[1] = checked_plane(planes[1], "the U plane", half, 1);
  picture.planes[2] = checked_plane(planes[2], "the V plane", half, 1);
  return picture;
}

void crop(Picture& picture, int left, int top, int right, int bottom) {
  const bool empty = left >= right || top >= bottom;
  if (empty || left < 0 || top < 0 || right > picture.size[0] || bottom > picture.size[1]) {
    fail(Code::kInvalidArgument, "the crop from (", left, ", ", top, ") to (", right, ", ", bottom,
         ") ", empty ? "is empty" : "leaves the picture", "; the picture is ", picture.size[0], 'x',
         picture.size[1], " before any rotation");
  }
  picture.view.start = {left, top};
  picture.view.size = {right - left, bottom - top};
}

void orient(Picture& picture, int clockwise_degrees, bool mirrored) {
  if (clockwise_degrees % 90 != 0) {
    fail(Code::kInvalidArgument, "the rotation must be a multiple of 90 degrees, but got ",
         clockwise_degrees);
  }
  const int quarters = (clockwise_degrees / 90 % 4 + 4) % 4;
  View& view = picture.view;
  view.transposed = quarters % 2 == 1;
  view.reversed = {quarters >= 2, quarters == 1 || quarters == 2};
  if (mirrored) view.reversed[view.other(0)] = !view.reversed[view.other(0)];
}

}  // namespace twite::image
