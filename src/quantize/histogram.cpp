#include "quantize/histogram.h"

#include <algorithm>
#include <cmath>

namespace twite::quantize {
namespace {

constexpr double kByteSteps = 255;
// A tensor that never leaves this is all zeros, for the purpose.
constexpr double kLeastExtent = 1e-12;

}  // namespace

std::optional<Extent> extent_of(std::span<const float> values, const Unary& clamp) {
  Extent extent;
  bool numbers = true;
  for (const float value : values) {
    extent.low = std::min(extent.low, value);
    extent.high = std::max(extent.high, value);
    numbers &= !std::isnan(value);
  }
  if (!clamp.is_identity()) {
    extent = {std::max(extent.low, clamp.alpha), std::min(extent.high, clamp.beta)};
  }
  if (!numbers || std::isinf(extent.low) || std::isinf(extent.high)) return std::nullopt;
  return extent;
}

void Histogram::add(std::span<const float> values, const Extent& extent) {
  extent_ = {std::min(extent_.low, extent.low), std::max(extent_.high, extent.high)};
  const double largest = std::max(-extent.low, extent.high);
  if (largest == 0) return;
  if (reach_ == 0) reach_ = std::ldexp(1.0, std::ilogb(largest) + 1);
  for (; reach_ <= largest; reach_ *= 2) {
    std::vector<uint64_t> merged(kBins);
    for (size_t bin = 0; bin < kBins; ++bin) merged[kBins / 4 + bin / 2] += counts_[bin];
    counts_ = std::move(merged);
  }
  const double bins_per_unit = kBins / (2 * reach_);
  for (const float each : values) {
    const float value = std::clamp(each, extent.low, extent.high);
    // Zeros are exact on any grid, so they have no say.
    counts_[static_cast<size_t>((value + reach_) * bins_per_unit)] += value != 0 ? 1 : 0;
  }
}

// Rounding costs a twelfth of a squared step, and clipping the squared distance.
double Histogram::error_within(const Extent& extent) const {
  const double step = (double{extent.high} - extent.low) / kByteSteps;
  double error = 0;
  for (size_t bin = 0; bin < kBins; ++bin) {
    if (counts_[bin] == 0) continue;
    const double middle = (static_cast<double>(bin) + 0.5) * (2 * reach_ / kBins) - reach_;
    const double clipped = std::max({extent.low - middle, middle - extent.high, 0.0});
    error += static_cast<double>(counts_[bin]) * (clipped * clipped + step * step / 12);
  }
  return error;
}

Grid Histogram::grid(RangeMethod method) const {
  constexpr int kCandidates = 64;
  Extent best = extent_;
  if (method == RangeMethod::kMse) {
    double least = error_within(best);
    for (float Extent::* const end : {&Extent::high, &Extent::low}) {
      for (int kept = kCandidates - 1; kept > 0 && extent_.*end != 0; --kept) {
        Extent trial = best;
        trial.*end = extent_.*end / kCandidates * static_cast<float>(kept);
        const double error = error_within(trial);
        if (error >= least) continue;
        least = error;
        best = trial;
      }
    }
  }
  if (double{best.high} - best.low < kLeastExtent) best = {0, 1};
  const double scale = (double{best.high} - best.low) / kByteSteps;
  return {DType::kU8, static_cast<float>(scale),
          static_cast<int32_t>(std::nearbyint(-best.low / scale))};
}

}  // namespace twite::quantize
