#include "image/rows.h"

#include <cmath>

#include "image/lanes.h"

namespace twite::image {
namespace {

struct YuvTables {
  std::array<Shares, 256> y, u, v;
};

// `red` and `blue` are their parts in the luma. The formulas are those of ITU-R BT.601 and BT.709.
YuvTables make_yuv_tables(double red, double blue, bool limited) {
  const auto share = [](double levels) {
    return static_cast<int16_t>(std::lround(levels * (1 << kShareBits)));
  };
  const double green = 1 - red - blue;
  YuvTables tables;
  for (size_t i = 0; i < 256; ++i) {
    const auto level = static_cast<double>(i);
    // The half makes the final shift round to the nearest.
    const int16_t light = share((limited ? (level - 16) * 255 / 219 : level) + 0.5);
    const double colour = (level - 128) * (limited ? 255.0 / 224 : 1);
    const double to_red = 2 * (1 - red) * colour;
    const double to_blue = 2 * (1 - blue) * colour;
    tables.y[i] = {light, light, light, 0};
    tables.u[i] = {0, share(-to_blue * blue / green), share(to_blue), 0};
    tables.v[i] = {share(to_red), share(-to_red * red / green), 0, 0};
  }
  return tables;
}

const YuvTables& yuv_tables(Encoding encoding) {
  static const std::array tables = {
      make_yuv_tables(0.299, 0.114, false), make_yuv_tables(0.299, 0.114, true),
      make_yuv_tables(0.2126, 0.0722, false), make_yuv_tables(0.2126, 0.0722, true)};
  return tables[static_cast<size_t>(encoding)];
}

void read_yuv(const Picture& picture, int x, int y, size_t count, uint8_t* out) {
  const YuvTables& tables = yuv_tables(*picture.yuv);
  const auto& [lights, blues, reds] = picture.planes;
  const uint8_t* const light = lights.at(x, y);
  const uint8_t* const blue = blues.at(x / 2, y / 2);
  const uint8_t* const red = reds.at(x / 2, y / 2);
  const size_t light_step = lights.pixel_stride;
  const size_t blue_step = blues.pixel_stride;
  const size_t red_step = reds.pixel_stride;
  const auto mix = [&](size_t first, size_t second, size_t colour, uint8_t* pixels) {
    mix_two(tables.y[light[first * light_step]], tables.y[light[second * light_step]],
            tables.u[blue[colour * blue_step]], tables.v[red[colour * red_step]], pixels);
  };
  const auto mix_one = [&](size_t index, size_t colour) {
    std::array<uint8_t, 8> twice;
    mix(index, index, colour, twice.data());
    std::memcpy(out + 4 * index, twice.data(), 4);
  };
  size_t i = static_cast<size_t>(x % 2);
  size_t colour = i;
  if (i == 1) mix_one(0, 0);
  for (; i + 2 <= count; i += 2) mix(i, i + 1, colour++, out + 4 * i);
  if (i < count) mix_one(i, colour);
}

// `out` may be `pixels`.
void to_gray(const uint8_t* pixels, size_t step, std::array<size_t, 3> places, size_t count,
             uint8_t* out) {
  for (size_t i = 0; i < count; ++i, pixels += step) {
    std::memset(out + 4 * i, luma(pixels[places[0]], pixels[places[1]], pixels[places[2]]), 4);
  }
}

}  // namespace

std::array<size_t, 3> channel_places(const Picture& picture, bool gray) {
  const bool blue_first = picture.format == Format::kBgr || picture.format == Format::kBgra;
  if (blue_first && !picture.yuv && !gray) return {2, 1, 0};
  return {0, 1, 2};
}

const uint8_t* read_row(const Picture& picture, bool gray, int x, int y, int count,
                        uint8_t* scratch) {
  const auto size = static_cast<size_t>(count);
  const uint8_t* pixels = picture.planes[0].at(x, y);
  size_t step = picture.planes[0].pixel_stride;
  if (picture.yuv) {
    read_yuv(picture, x, y, size, scratch);
    pixels = scratch;
    step = 4;
  }
  if (step == 1) {
    for (size_t i = 0; i < size; ++i) std::memset(scratch + 4 * i, pixels[i], 4);
  } else if (gray) {
    to_gray(pixels, step, channel_places(picture, false), size, scratch);
  } else if (step == 3) {
    // The fourth byte is never used, but the last pixel has none that may be read.
    for (size_t i = 0; i + 1 < size; ++i) std::memcpy(scratch + 4 * i, pixels + 3 * i, 4);
    std::memcpy(scratch + 4 * (size - 1), pixels + 3 * (size - 1), 3);
    scratch[4 * size - 1] = 0;
  } else {
    return pixels;
  }
  return scratch;
}

}  // namespace twite::image
