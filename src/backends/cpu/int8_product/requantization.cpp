#include "backends/cpu/int8_product/requantization.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/work.h"

namespace twite::cpu::int8_product {
namespace {

constexpr double kSumLimit = 2147483000;  // Below 2^31, also after rounding to a float.
constexpr double kLargestProduct = 255 * 255;
// A bias joins the integer sum if that moves the result by less than this share of a step.
constexpr double kBiasError = 1.0 / 512;
// No zero point brings more steps than this back into a byte's range.
constexpr float kMostSteps = 1024;

// One value for each output, from a constant that has one, or those of a group, or all.
std::vector<float> by_output(const ConstantPtr& constant, int64_t outputs) {
  std::vector<float> values(checked_cast<size_t>(constant->count()));
  if (values.empty()) return values;
  cast_constant(constant, DType::kF32)->read(0, constant->count(), values.data());
  const size_t period = values.size();
  values.resize(checked_cast<size_t>(outputs));
  for (size_t i = period; i < values.size(); ++i) values[i] = values[i - period];
  return values;
}

Narrowing narrowing_for(const Grid& grid, const Unary& activation) {
  const int32_t shift = grid.dtype == DType::kI8 ? 128 : 0;
  const IntegerRange range = range_of(grid, activation);
  const auto bytes = [](int32_t value) { return static_cast<uint32_t>(value) * 0x01010101U; };
  return {static_cast<uint32_t>(grid.zero_point + shift) * 0x00010001U, bytes(range.low + shift),
          bytes(range.high + shift), bytes(shift)};
}

}  // namespace

Ending ending_for(const std::optional<Grid>& result, const Unary& activation) {
  if (result && result->dtype == DType::kI32) return {Ending::Kind::kSums};
  if (result) {
    return {Ending::Kind::kBytes, -kMostSteps, kMostSteps, narrowing_for(*result, activation)};
  }
  if (activation.fn == UnaryFn::kClamp) {
    return {Ending::Kind::kFloats, activation.alpha, activation.beta};
  }
  constexpr float kNoLimit = std::numeric_limits<float>::infinity();
  return {Ending::Kind::kFloats, -kNoLimit, kNoLimit};
}

float finite_float(double x) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return static_cast<float>(std::clamp(x, -kLargest, kLargest));
}

Scaling::Scaling(const Graph& graph, const QuantizedNode& node, int64_t outputs)
    : x_dtype(graph.type(node.operands[0].value).dtype),
      x(node.operands[0].grid),
      result(node.result.grid),
      activation(node.activation) {
  const Coded& weights = node.operands[1];
  weight_scales = by_output(graph[weights.scale].constant, outputs);
  const int32_t shift = graph.type(weights.value).dtype == DType::kU8 ? 128 : 0;
  for (const float zero : by_output(graph[weights.zero_point].constant, outputs)) {
    weight_zeros.push_back(static_cast<int32_t>(zero) - shift);
  }
  bias = epilogue_of(node.inner)->bias ? by_output(real_values(graph, node.operands[2]), outputs)
                                       : std::vector<float>(to_size(outputs));
}

Requantization::Requantization(const Table& table, const Panels& panels, const Scaling& scaling)
    : is_unsigned(table.is_unsigned),
      flip(flip_for(table, scaling.x_dtype)),
      ending(ending_for(scaling.result, scaling.activation)) {
  const PanelLayout& layout = panels.layout();
  const size_t columns = to_size(layout.columns());
  const bool to_bytes = ending.is_bytes();
  if (scaling.x) padding = static_cast<uint8_t>(scaling.x->zero_point);

  const std::vector<int32_t>& zeros = scaling.weight_zeros;
  if (!table.widens && !zeros.empty()) {
    const bool uniform = std::ranges::count(zeros, zeros[0]) == std::ssize(zeros);
    term_factor = uniform ? static_cast<uint32_t>(-zeros[0]) : 1;
    if (!uniform) weight_zeros.resize(columns);
  }

  // Which way a column goes must not depend on the tier, so this counts no padding.
  const double largest_sum =
      kLargestProduct * static_cast<double>(layout.runs * layout.run_taps * layout.inputs);
  const double x_scale = scaling.x ? scaling.x->scale : 1;
  const double result_scale = to_bytes ? scaling.result->scale : 1;
  in_registers = to_bytes && weight_zeros.empty();
  starts.resize(columns);
  multipliers.resize(columns);
  offsets.resize(columns);
  for (int64_t i = 0; i < std::ssize(zeros); ++i) {
    const size_t output = to_size(i);
    const size_t c = to_size(i / layout.outputs * layout.padded_outputs + i % layout.outputs);
    const double multiplier = x_scale * scaling.weight_scales[output] / result_scale;
    const double offset = scaling.bias[output] / result_scale;
    const double whole = std::nearbyint(offset / multiplier);
    const double reach = (largest_sum + std::abs(whole)) * std::max(std::abs(multiplier), 1.0);
    const bool joins = to_bytes && scaling.x && reach < kSumLimit &&
                       std::abs(whole * multiplier - offset) < kBiasError;
    multipliers[c] = finite_float(multiplier);
    if (joins) {
      starts[c] = static_cast<uint32_t>(static_cast<int32_t>(whole));
    } else {
      offsets[c] = to_bytes ? finite_float(offset) : scaling.bias[output];
      const double steps = largest_sum * std::abs(multiplier) + std::abs(offset);
      in_registers = in_registers && scaling.x && steps < kSumLimit / 2;
      has_offsets = true;
    }
    if (scaling.x) starts[c] -= element(padding) * panels.sums()[c];
    if (!weight_zeros.empty()) weight_zeros[c] = static_cast<uint32_t>(zeros[output]);
  }
  if (table.widen == nullptr) return;
  paired_starts = starts;
  for (size_t c = 0; c < columns; ++c) paired_starts[c] -= panels.pair_sums()[c];
}

}  // namespace twite::cpu::int8_product
