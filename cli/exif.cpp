// Finds the orientation tag. Damaged metadata is no reason to refuse a photo, so every read past
// the end gives zeros, and the search then finds nothing.

#include "image.h"

namespace twite::cli {
namespace {

using namespace std::string_view_literals;

std::string_view slice(std::string_view bytes, uint64_t start, uint64_t size) {
  if (start > bytes.size() || size > bytes.size() - start) return {};
  return bytes.substr(static_cast<size_t>(start), static_cast<size_t>(size));
}

uint32_t number(std::string_view bytes, uint64_t start, size_t size, bool big_endian = true) {
  const std::string_view digits = slice(bytes, start, size);
  uint32_t value = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    value = value << 8 | static_cast<uint8_t>(digits[big_endian ? i : size - 1 - i]);
  }
  return value;
}

// A segment is 0xFF, a marker, and a length that counts itself. More 0xFF may pad before it.
std::string_view exif_of_jpeg(std::string_view bytes) {
  constexpr uint32_t kApp1 = 0xE1;
  constexpr uint32_t kStartOfScan = 0xDA;
  constexpr std::string_view kSignature = "Exif\0\0"sv;
  for (uint64_t at = 2; number(bytes, at, 1) == 0xFF;) {
    const uint32_t marker = number(bytes, at + 1, 1);
    if (marker == kStartOfScan) break;
    const uint32_t length = number(bytes, at + 2, 2);
    const std::string_view body = slice(bytes, at + 4, length - 2);
    if (marker == kApp1 && body.starts_with(kSignature)) return body.substr(kSignature.size());
    at += marker == 0xFF ? 1 : 2 + length;
  }
  return {};
}

// A chunk is a length, a name, a body and a checksum.
std::string_view exif_of_png(std::string_view bytes) {
  for (uint64_t at = 8; at < bytes.size(); at += uint64_t{12} + number(bytes, at, 4)) {
    if (slice(bytes, at + 4, 4) == "eXIf") return slice(bytes, at + 8, number(bytes, at, 4));
  }
  return {};
}

}  // namespace

// EXIF is a TIFF header and a directory of 12-byte entries: a tag, a type, a count and a value.
int exif_orientation(std::string_view bytes) {
  constexpr uint32_t kOrientationTag = 0x0112;
  constexpr uint32_t kLongType = 4;
  const char* kind = photo_format(bytes);
  if (!kind || kind == "BMP"sv) return 1;
  const std::string_view tiff = kind == "JPEG"sv ? exif_of_jpeg(bytes) : exif_of_png(bytes);
  const bool big_endian = tiff.starts_with("MM");
  const uint64_t directory = number(tiff, 4, 4, big_endian);
  for (uint64_t i = 0, count = number(tiff, directory, 2, big_endian); i < count; ++i) {
    const uint64_t entry = directory + 2 + 12 * i;
    if (number(tiff, entry, 2, big_endian) != kOrientationTag) continue;
    const size_t size = number(tiff, entry + 2, 2, big_endian) == kLongType ? 4 : 2;
    const uint32_t value = number(tiff, entry + 8, size, big_endian);
    if (value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

}  // namespace twite::cli
