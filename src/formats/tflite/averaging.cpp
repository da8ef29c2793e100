#include "formats/tflite/averaging.h"

#include "graph/quantized.h"

namespace twite::tflite {
namespace {

std::optional<Grid> byte_grid(const TensorInfo& tensor) {
  const std::optional<Coding>& coding = tensor.coding;
  if (dtype_bits(tensor.dtype) != 8 || !coding || coding->scales.size() != 1) return std::nullopt;
  return Grid{tensor.dtype, coding->scales[0], static_cast<int32_t>(coding->zero_points[0])};
}

}  // namespace

Value averaged(const Call& call, const Op& average, int64_t activation) {
  Builder& builder = call.builder();
  const std::optional<Grid> grid = byte_grid(call.input_info(0));
  const Unary clamp = activation_of(activation);
  if (!grid || grid != byte_grid(call.output_info()) || clamp.fn == UnaryFn::kTanh) {
    return activated(builder.add(average, {call.floats(0)}), activation);
  }
  // The integers count as a little larger than they are: enough to break a tie in float32, and too
  // little to move any other average. A byte times 1 + 2^-16 is exact, and serves 128 elements.
  const auto* pool = std::get_if<op::Pool>(&average);
  const bool is_wide = pool != nullptr && element_count(pool->window.kernel) > 128;
  const double larger = 1 + 1.0 / (1 << (is_wide ? 20 : 16));
  const auto number = [&](DType dtype, double value) {
    return make::with_rank(make::scalar(builder, dtype, value), call.raw(0).rank());
  };
  const Value zero = number(grid->dtype, 0);
  Value y = builder.add(op::Dequantize{}, {call.raw(0), number(DType::kF32, larger), zero});
  y = builder.add(average, {y});
  if (!clamp.is_identity()) {
    const auto [low, high] = range_of(*grid, clamp);
    y = make::map(y, UnaryFn::kClamp, static_cast<float>(low), static_cast<float>(high));
  }
  return builder.add(op::Quantize{}, {y, number(DType::kF32, 1), zero});
}

}  // namespace twite::tflite
