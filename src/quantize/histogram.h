// What calibration has seen of a tensor, and the grid that suits it.
#pragma once

#include <span>
#include <vector>

#include "graph/quantized.h"
#include "quantize/options.h"

namespace twite::quantize {

// It always holds 0, which padding needs to be exact.
struct Extent {
  float low = 0;
  float high = 0;
};

// Of the values after `clamp`, which holds 0. Absent if one of them is then infinite or NaN.
std::optional<Extent> extent_of(std::span<const float> values, const Unary& clamp);

// Its bins cover a power of two on either side of 0, and merge in pairs when that must grow. So it
// takes one look at the data, in any order.
class Histogram {
 public:
  // `extent` is that of these values, which are brought inside it.
  void add(std::span<const float> values, const Extent& extent);

  Grid grid(RangeMethod method) const;  // For uint8.

 private:
  static constexpr int kBins = 4096;

  double error_within(const Extent& extent) const;

  Extent extent_;
  double reach_ = 0;
  std::vector<uint64_t> counts_ = std::vector<uint64_t>(kBins);
};

}  // namespace twite::quantize
