// Most vision models were trained on photos that Pillow resized, and plain bilinear sampling gives
// them other pixels. So this matches Pillow: a triangle filter that widens with the reduction, with
// 22-bit weights, along one axis and then the other, and rounding to 8 bits in between.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "image.h"

namespace twite::cli {
namespace {

constexpr int kWeightBits = 22;

// The run of source pixels that makes one new pixel.
struct Taps {
  int first = 0;
  std::vector<int32_t> weights;
};

std::vector<Taps> plan_axis(int old_size, float start, float end, int new_size) {
  const double step = static_cast<double>(end - start) / new_size;
  const double radius = std::max(step, 1.0);
  const double slope = 1 / radius;
  std::vector<Taps> plan;
  for (int i = 0; i < new_size; ++i) {
    const double centre = start + (i + 0.5) * step;
    Taps& taps = plan.emplace_back();
    taps.first = std::max(static_cast<int>(std::lround(centre - radius)), 0);
    const int stop = std::min(static_cast<int>(std::lround(centre + radius)), old_size);
    std::vector<double> heights;
    for (int source = taps.first; source < stop; ++source) {
      heights.push_back(std::max(1 - std::abs((source - centre + 0.5) * slope), 0.0));
    }
    const double total = std::accumulate(heights.begin(), heights.end(), 0.0);
    for (const double height : heights) {
      taps.weights.push_back(
          static_cast<int32_t>(std::lround(height / total * (1 << kWeightBits))));
    }
  }
  return plan;
}

uint8_t blend(const uint8_t* source, size_t stride, const Taps& taps) {
  int32_t sum = 1 << (kWeightBits - 1);
  for (size_t i = 0; i < taps.weights.size(); ++i) sum += source[i * stride] * taps.weights[i];
  return static_cast<uint8_t>(std::min(sum >> kWeightBits, 255));
}

Image resize_axis(const Image& image, const std::vector<Taps>& plan, bool across) {
  const int count = static_cast<int>(plan.size());
  Image resized(across ? Size{count, image.size.height} : Size{image.size.width, count},
                image.channels);
  const size_t stride = across ? image.offset(1, 0) : image.offset(0, 1);
  uint8_t* next = resized.pixels.data();
  for (int y = 0; y < resized.size.height; ++y) {
    for (int x = 0; x < resized.size.width; ++x) {
      const Taps& taps = plan[static_cast<size_t>(across ? x : y)];
      const uint8_t* source = image.pixels.data() +
                              (across ? image.offset(taps.first, y) : image.offset(x, taps.first));
      for (int c = 0; c < image.channels; ++c) *next++ = blend(source + c, stride, taps);
    }
  }
  return resized;
}

}  // namespace

Image resize(const Image& image, Size size, const Box& box) {
  const auto columns = plan_axis(image.size.width, box.left, box.right, size.width);
  const auto rows = plan_axis(image.size.height, box.top, box.bottom, size.height);
  // The order is Pillow 13's. It shows in the rounding, and keeps the image in between small.
  const int rows_lost = image.size.height - size.height;
  if (rows_lost > std::max(2 * (image.size.width - size.width), 0)) {
    return resize_axis(resize_axis(image, rows, false), columns, true);
  }
  return resize_axis(resize_axis(image, columns, true), rows, false);
}

}  // namespace twite::cli
