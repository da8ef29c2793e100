// From a product's sums to its results: all that is known of it before the run.
//
// The tiles multiply elements x and weights w as they are, and the zero points come in afterwards:
//   sum (x - zx) (w - zw) = sum x w - zw * sum x - zx * sum (w - zw)
// The last term belongs to the column, and is where the sums start. The middle one belongs to the
// pixel; a tier that widens the weights has subtracted zw already, and symmetric weights have none.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/int8_product/panels.h"
#include "graph/quantized.h"

namespace twite::cpu::int8_product {

// `result` is absent for floats.
Ending ending_for(const std::optional<Grid>& result, const Unary& activation);

// What a byte of the input is xor with, to become one of the tier's elements.
inline uint8_t flip_for(const Table& table, DType input) {
  return (input == DType::kU8) == table.is_unsigned ? 0 : 0x80;
}

float finite_float(double x);

// A node's scales, zero points and bias.
struct Scaling {
  Scaling(const Graph& graph, const QuantizedNode& node, int64_t outputs);

  DType x_dtype;
  std::optional<Grid> x;  // Absent if it is known only in the run.
  // These three are by output. Zero points are as Panels takes them.
  std::vector<float> weight_scales;
  std::vector<int32_t> weight_zeros;
  std::vector<float> bias;
  std::optional<Grid> result;  // Absent for floats.
  Unary activation;
};

struct Requantization {
  Requantization(const Table& table, const Panels& panels, const Scaling& scaling);

  // The element that a byte of the input becomes.
  uint32_t element(uint8_t byte) const {
    const auto flipped = static_cast<uint8_t>(byte ^ flip);
    return is_unsigned ? flipped : static_cast<uint32_t>(static_cast<int8_t>(flipped));
  }

  bool is_unsigned;
  uint8_t flip;
  uint8_t padding = 0;  // The input's zero point, if it is constant.
  Ending ending;
  // Whether the tiles store the results. Otherwise Table::finish does. Both ways give the same.
  bool in_registers = false;
  bool has_offsets = false;  // Whether some bias has not joined its sum.
  // What the sum of a window is multiplied by, or 0 if it is not needed. With `weight_zeros` it
  // is 1.
  uint32_t term_factor = 0;

  // By column.
  std::vector<uint32_t> starts;
  std::vector<uint32_t> paired_starts;
  // Only where they differ, and the tiles do not subtract them.
  std::vector<uint32_t> weight_zeros;
  std::vector<float> multipliers;
  std::vector<float> offsets;
};

}  // namespace twite::cpu::int8_product
