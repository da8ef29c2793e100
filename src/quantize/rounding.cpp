#include "quantize/rounding.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/checked.h"
#include "base/error.h"

namespace twite::quantize {
namespace {

// Products of two scales must still be normal numbers.
constexpr float kLeastWeightScale = 1e-18F;

struct Steps {
  float scale = 1;
  int zero_point = 0;
  int low = 0;  // The integers that may be used.
  int high = 0;

  // Halves go up. The offset keeps the number positive, where a cast rounds down without a call.
  int integer_of(float value, float inverse_scale) const {
    constexpr int kOffset = 512;
    const int steps = static_cast<int>(value * inverse_scale + (kOffset + 0.5F)) - kOffset;
    return std::clamp(steps + zero_point, low, high);
  }
};

// With 16 levels it pays to give up the extremes for finer steps. For each of a few ranges, this
// rounds the block, and fits the scale to those integers by least squares.
Steps fit_nibbles(std::span<const float> block, float least, float most) {
  constexpr int kLargest = 15;
  const float whole = std::max(most / kLargest - least / kLargest, kLeastWeightScale);
  Steps best{whole, 0, 0, kLargest};
  float best_gain = 0;
  for (const float share : {1.0F, 0.94F, 0.88F}) {
    Steps steps{whole * share, 0, 0, kLargest};
    const float inverse = 1 / steps.scale;
    const float zero = kLargest / 2.0F - (least / 2 + most / 2) * inverse;
    steps.zero_point = steps.integer_of(zero, 1);
    float products = 0;  // In units of `whole`, so that nothing overflows.
    int squares = 0;
    for (const float value : block) {
      const int integer = steps.integer_of(value, inverse) - steps.zero_point;
      products += value * inverse * share * static_cast<float>(integer);
      squares += integer * integer;
    }
    if (squares == 0) continue;
    // The squared error is the block's sum of squares, less this.
    const float gain = products * products / static_cast<float>(squares);
    if (gain <= best_gain) continue;
    best_gain = gain;
    best = steps;
    best.scale = whole * (products / static_cast<float>(squares));
  }
  return best;
}

Steps fit_block(std::span<const float> block, const Rounding& rounding, double least_scale) {
  float least = 0;
  float most = 0;
  bool finite = true;
  for (const float value : block) {
    least = std::min(least, value);
    most = std::max(most, value);
    finite &= std::isfinite(value);
  }
  if (!finite) {
    fail(Code::kNotFinite, "one of its weights is infinite or NaN, so it cannot be quantized; ",
         "mend the model, or exclude the node");
  }
  if (rounding.dtype == DType::kU4) return fit_nibbles(block, least, most);
  const int zero = rounding.dtype == DType::kU8 ? 128 : 0;
  const float scale = std::max({std::max(most, -least) / static_cast<float>(rounding.limit),
                                static_cast<float>(least_scale), kLeastWeightScale});
  return {scale, zero, zero - rounding.limit, zero + rounding.limit};
}

}  // namespace

RoundedRows round_rows(const Tensor& weights, int64_t rows, const Rounding& rounding,
                       const Cancellation& cancellation) {
  const int64_t depth = weights.count() / rows;
  const int64_t block = rounding.block == 0 ? depth : rounding.block;
  const Dims entries{rows, ceil_div(depth, block)};
  const DType bytes = rounding.dtype == DType::kI8 ? DType::kI8 : DType::kU8;
  RoundedRows rounded{{bytes, {rows, depth}}, {DType::kF32, entries}, {bytes, entries}};
  auto* integer = rounded.integers.as<uint8_t>();
  auto* scale = rounded.scales.as<float>();
  auto* zero_point = rounded.zero_points.as<uint8_t>();
  for (int64_t row = 0; row < rows; ++row) {
    cancellation.poll();
    const double least_scale =
        rounding.least_scales.empty() ? 0 : rounding.least_scales[static_cast<size_t>(row)];
    for (int64_t first = 0; first < depth; first += block) {
      const std::span<const float> values(weights.as<float>() + row * depth + first,
                                          static_cast<size_t>(std::min(block, depth - first)));
      const Steps steps = fit_block(values, rounding, least_scale);
      const float inverse = 1 / steps.scale;
      for (const float value : values) {
        *integer++ = static_cast<uint8_t>(steps.integer_of(value, inverse));
      }
      *scale++ = steps.scale;
      *zero_point++ = static_cast<uint8_t>(steps.zero_point);
    }
  }
  return rounded;
}

std::optional<Columns> standardize_columns(const Tensor& weights, int64_t rows) {
  // Below this share of the usual deviation, a column is within a fraction of a 4-bit step.
  constexpr double kFaint = 1.0 / 8;
  constexpr double kLeastShare = 1.0 / 256;
  const auto depth = static_cast<size_t>(weights.count() / rows);
  std::vector<double> means(depth);
  std::vector<double> deviations(depth);
  const float* weight = weights.as<float>();
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t k = 0; k < depth; ++k, ++weight) {
      means[k] += *weight;
      deviations[k] += double{*weight} * *weight;
    }
  }
  double usual = 0;
  for (size_t k = 0; k < depth; ++k) {
    means[k] /= static_cast<double>(rows);
    const double variance = deviations[k] / static_cast<double>(rows) - means[k] * means[k];
    deviations[k] = std::sqrt(std::max(variance, 0.0));
    usual += deviations[k] / static_cast<double>(depth);
  }
  if (!std::isfinite(usual) || std::ranges::min(deviations) >= kFaint * usual) return std::nullopt;

  for (double& deviation : deviations) deviation = std::max(deviation / usual, kLeastShare);
  Columns columns{{DType::kF32, weights.shape()},
                  Tensor::from_floats(DType::kF32, {std::ssize(means)}, means),
                  Tensor::from_floats(DType::kF32, {std::ssize(means)}, deviations)};
  const float* mean = columns.means.as<float>();
  const float* deviation = columns.deviations.as<float>();
  auto* standard = columns.standard.as<float>();
  weight = weights.as<float>();
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t k = 0; k < depth; ++k) *standard++ = (*weight++ - mean[k]) / deviation[k];
  }
  return columns;
}

Tensor swap_axes(const Tensor& tensor, int64_t first, int64_t second) {
  if (first == 1 || second == 1) return tensor;
  constexpr int64_t kTile = 32;  // So that both sides use whole cache lines.
  const int64_t rest = tensor.count() / (first * second);
  Tensor swapped(tensor.dtype(), {second, first, rest});
  const auto run = static_cast<int64_t>(byte_size(tensor.dtype(), rest));
  const std::byte* from = tensor.data();
  std::byte* to = swapped.data();
  for (int64_t top = 0; top < first; top += kTile) {
    for (int64_t j = 0; j < second; ++j) {
      for (int64_t i = top; i < std::min(top + kTile, first); ++i) {
        std::memcpy(to + (j * first + i) * run, from + (i * second + j) * run,
                    static_cast<size_t>(run));
      }
    }
  }
  return swapped;
}

Tensor pack_nibbles(const Tensor& bytes) {
  Tensor packed(DType::kU4, bytes.shape());
  const std::byte* from = bytes.data();
  std::byte* to = packed.data();
  for (int64_t i = 0, count = bytes.count(); i < count; i += 2) {
    to[i / 2] = from[i] | (i + 1 < count ? from[i + 1] << 4 : std::byte{0});
  }
  return packed;
}

Tensor pack_halves(const Tensor& bytes) {
  const int64_t half = bytes.shape()[1] / 2;
  Tensor packed(DType::kU8, {bytes.shape()[0], half});
  const std::byte* from = bytes.data();
  std::byte* to = packed.data();
  for (int64_t row = 0; row < bytes.shape()[0]; ++row, from += half) {
    for (int64_t i = 0; i < half; ++i, ++from) *to++ = from[0] | from[half] << 4;
  }
  return packed;
}

}  // namespace twite::quantize
