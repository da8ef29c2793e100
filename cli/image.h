// 8-bit images: decoding, turning and resizing, each as Pillow does it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace twite::cli {

struct Size {
  int width = 0;
  int height = 0;
  bool operator==(const Size&) const = default;
};

// Rows from the top, with a pixel's channels together: red, green and blue, or grey alone.
struct Image {
  Image(Size extent, int channel_count)
      : size(extent), channels(channel_count), pixels(offset(0, extent.height)) {}

  size_t offset(int x, int y) const {
    return (static_cast<size_t>(y) * static_cast<size_t>(size.width) + static_cast<size_t>(x)) *
           static_cast<size_t>(channels);
  }

  Size size;
  int channels;
  std::vector<uint8_t> pixels;
};

// Part of an image. Its edges may pass through pixels.
struct Box {
  float left, top, right, bottom;
};

struct Photo {
  Image image;  // In colour, and upright.
  const char* format;
  int orientation;  // What EXIF said, from 1 to 8.
  bool had_alpha;
};

// Above the largest phone camera's 200 million, and small enough for 32-bit size arithmetic.
inline constexpr int64_t kMostImagePixels = int64_t{1} << 28;

// "JPEG", "PNG" or "BMP", by content, or null.
const char* photo_format(std::string_view bytes);
Photo decode_photo(std::string_view bytes);

// The orientation in a JPEG's or a PNG's EXIF block. 1, for upright, if it has none that is sound.
int exif_orientation(std::string_view bytes);

Image to_grey(const Image& colour);

// Pillow's `Image.resize(size, Image.BILINEAR, box)`, which averages when it shrinks, to the bit.
Image resize(const Image& image, Size size, const Box& box);

}  // namespace twite::cli
