// Reads any picture as rows of four bytes to a pixel, which is all that resizing knows.
#pragma once

#include "image/picture.h"

namespace twite::image {

// Which of the four bytes hold red, green and blue. With `gray`, each of these holds the luma.
std::array<size_t, 3> channel_places(const Picture& picture, bool gray);

// `count` stored pixels from (x, y) to the right. The result is in the picture itself, or else in
// `scratch`, which has room for them.
const uint8_t* read_row(const Picture& picture, bool gray, int x, int y, int count,
                        uint8_t* scratch);

// ITU-R 601 luma, in Pillow's 16-bit fixed point.
constexpr uint8_t luma(uint32_t red, uint32_t green, uint32_t blue) {
  return static_cast<uint8_t>((red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16);
}

}  // namespace twite::image
