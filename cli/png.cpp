#include "png.h"

#include <zlib.h>

#include "failure.h"
#include "files.h"
#include "image.h"
#include "text.h"

namespace twite::cli {
namespace {

std::string big_endian(uint64_t number) {
  std::string bytes;
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift & 0xFF);
  return bytes;
}

Bytef* zlib_bytes(std::string& text) {
  return static_cast<Bytef*>(static_cast<void*>(text.data()));
}

std::string png_chunk(const char* kind, const std::string& data) {
  std::string body = kind + data;
  const uLong sum = crc32(0, zlib_bytes(body), static_cast<uInt>(body.size()));
  return big_endian(data.size()) + body + big_endian(sum);
}

}  // namespace

void write_png(const std::string& path, const TensorView& bgra) {
  const int64_t width = bgra.shape()[2];
  const int64_t height = bgra.shape()[0] * bgra.shape()[1];
  if (width * height < 1 || width * height > kMostImagePixels) {
    throw Failure("cannot write " + quote(path) + ": no picture has that size");
  }
  std::string rows;
  const auto* pixel = static_cast<const char*>(bgra.data());
  for (int64_t y = 0; y < height; ++y) {
    rows += '\0';  // No filter.
    for (int64_t x = 0; x < width; ++x, pixel += 4) rows += {pixel[2], pixel[1], pixel[0]};
  }
  const auto raw_bytes = static_cast<uLong>(rows.size());
  uLongf packed_bytes = compressBound(raw_bytes);
  std::string packed(packed_bytes, '\0');
  if (compress(zlib_bytes(packed), &packed_bytes, zlib_bytes(rows), raw_bytes) != Z_OK) {
    throw Failure("cannot write " + quote(path) + ": there is no memory to compress it");
  }
  packed.resize(packed_bytes);
  const std::string format = {8, 2, 0, 0, 0};  // RGB of 8 bits, not interlaced.
  const std::string header =
      big_endian(static_cast<uint64_t>(width)) + big_endian(static_cast<uint64_t>(height)) + format;
  write_file(path, {"\x89PNG\r\n\x1A\n", png_chunk("IHDR", header), png_chunk("IDAT", packed),
                    png_chunk("IEND", "")});
}

}  // namespace twite::cli
