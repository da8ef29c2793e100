#include "image/filter.h"

#include <cmath>

#include "image/lanes.h"

namespace twite::image {

void Filter::plan(int old_size, Interval kept, int new_size, bool reversed) {
  const double step = static_cast<double>(kept.end - kept.start) / new_size;
  const double radius = std::max(step, 1.0);
  const double slope = 1 / radius;
  const auto nearest = [](double value) { return static_cast<int>(std::floor(value + 0.5)); };
  runs_.clear();
  weights_.clear();
  longest_run_ = 0;
  for (int i = 0; i < new_size; ++i) {
    // Volatile, so that Arm's compilers do not fuse it with the sum and round differently.
    const volatile double distance = ((reversed ? new_size - 1 - i : i) + 0.5) * step;
    const double centre = kept.start + distance;
    const int first = std::clamp(nearest(centre - radius), 0, old_size - 1);
    const int stop = std::clamp(nearest(centre + radius), first + 1, old_size);
    const auto height = [&](int old) {
      return std::max(1 - std::abs((old - centre + 0.5) * slope), 0.0);
    };
    double total = 0;
    for (int old = first; old < stop; ++old) total += height(old);

    const int count = stop - first;
    runs_.push_back({reversed ? old_size - stop : first, count, weights_.size()});
    longest_run_ = std::max(longest_run_, count);
    for (int k = 0; k < count; ++k) {
      const double share = total > 0 ? height(reversed ? stop - 1 - k : first + k) / total : 1;
      weights_.push_back(
          prepare_weight(static_cast<uint32_t>(nearest(share * (1 << kWeightBits)))));
    }
  }
}

void Filter::across(const uint8_t* row, uint8_t* out) const {
  const int origin = first();
  const uint32_t* weights = weights_.data();
  for (const Run& run : runs_) {
    const uint8_t* pixels = row + 4 * static_cast<size_t>(run.first - origin);
    const auto count = static_cast<size_t>(run.count);
    Sum sum;
#pragma GCC unroll 4
    for (size_t k = 0; k < count; ++k) sum.add(pixels + 4 * k, weights[k]);
    sum.store(out);
    weights += count;
    out += 4;
  }
}

void Filter::down(const Run& run, const uint8_t* const* rows, int width, uint8_t* out) const {
  const uint32_t* weights = weights_.data() + run.weights;
  const auto count = static_cast<size_t>(run.count);
  const size_t bytes = 4 * static_cast<size_t>(width);
  size_t at = 0;
  for (; at + 16 <= bytes; at += 16) {
    std::array<Sum, 4> sums;
    for (size_t k = 0; k < count; ++k) add_four(sums, rows[k] + at, weights[k]);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) sums[i].store(out + at + 4 * i);
  }
  for (; at < bytes; at += 4) {
    Sum sum;
    for (size_t k = 0; k < count; ++k) sum.add(rows[k] + at, weights[k]);
    sum.store(out + at);
  }
}

}  // namespace twite::image
