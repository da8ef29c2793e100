#include "backends/cpu/bands.h"

#include "backends/cpu/work.h"

namespace twite::cpu {
namespace {

// Fewer pixels make tiles with too few sums to keep the core busy.
constexpr int64_t kShortestBand = 8;

}  // namespace

Bands::Bands(const Geometry& geometry, int64_t taps, int64_t first, int64_t count, int64_t tile)
    : pixels_(count) {
  const auto& [depth, height, width] = geometry.axes;
  const int64_t shortest = std::max(tile, kShortestBand);
  if (height.kernel <= 1 || depth.kernel != 1 || width.output < shortest) return;

  const int64_t row_taps = taps / height.kernel;
  int64_t x = first % width.output;
  int64_t y = first / width.output % height.output;
  for (int64_t done = 0; done < count; x = 0, y = y + 1 == height.output ? 0 : y + 1) {
    int64_t begin = 0;
    int64_t end = height.kernel;
    while (begin < end && !height.inside(height.source(y, begin))) ++begin;
    while (begin < end && !height.inside(height.source(y, end - 1))) --end;
    const int64_t pixels = std::min(count - done, width.output - x);
    append({to_size(done), to_size(pixels), to_size(begin * row_taps), to_size(end * row_taps)},
           to_size(shortest));
    done += pixels;
  }
  if (count_ == 1 && bands_[0].end_tap - bands_[0].first_tap == to_size(taps)) count_ = 0;
}

void Bands::append(const Band& row, size_t shortest) {
  Band* last = count_ == 0 ? nullptr : &bands_[count_ - 1];
  const bool joins =
      last != nullptr && ((last->first_tap == row.first_tap && last->end_tap == row.end_tap) ||
                          std::min(last->pixels, row.pixels) < shortest || count_ == bands_.size());
  if (joins) {
    last->pixels += row.pixels;
    last->first_tap = std::min(last->first_tap, row.first_tap);
    last->end_tap = std::max(last->end_tap, row.end_tap);
  } else {
    bands_[count_++] = row;
  }
  if (bands_[count_ - 1].pixels > longest().pixels) longest_ = count_ - 1;
}

}  // namespace twite::cpu
