// Decoding photos. The library turns and resizes them.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <twite/cpp/image.hpp>

namespace twite::cli {

struct Size {
  int width = 0;
  int height = 0;
  bool operator==(const Size&) const = default;
};

// As the file stores it, which may not be upright.
struct Photo {
  Size stored;
  std::unique_ptr<uint8_t, void (*)(void*)> rgb;
  const char* format;
  int orientation;  // What EXIF said, from 1 to 8.
  bool had_alpha;

  bool sideways() const { return orientation >= 5; }
  Size size() const { return sideways() ? Size{stored.height, stored.width} : stored; }
  Pixels upright() const;
};

// Above the largest phone camera's 200 million, and small enough for 32-bit size arithmetic.
inline constexpr int64_t kMostImagePixels = int64_t{1} << 28;

// "JPEG", "PNG" or "BMP", by content, or null.
const char* photo_format(std::string_view bytes);
// With `signed_levels`, black is stored as -128 and white as 127.
Photo decode_photo(std::string_view bytes, bool signed_levels);

// The orientation in a JPEG's or a PNG's EXIF block. 1, for upright, if it has none that is sound.
int exif_orientation(std::string_view bytes);

}  // namespace twite::cli
