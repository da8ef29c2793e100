#include "formats/tflite/weights.h"

#include <algorithm>

namespace twite::tflite {

bool is_dynamic_range(const Call& call, size_t input, size_t weights) {
  return is_float(call.input_info(input).dtype) && call.input_info(weights).coding;
}

Value real_weights(const Call& call, size_t index, bool for_floats) {
  const TensorInfo& tensor = call.input_info(index);
  if (!for_floats || tensor.dtype != DType::kU8 || !tensor.coding ||
      tensor.coding->zero_points != Ints{0}) {
    return call.floats(index);
  }
  TensorInfo meant = tensor;
  meant.coding->zero_point = cast_constant(tensor.coding->zero_point, DType::kI8);
  return to_real(meant, make::cast(call.raw(index), DType::kI8));
}

Value real_bias(const Call& call, size_t index, size_t input, size_t weights) {
  if (!call.has_input(index)) return {};
  const Value stored = call.raw(index);
  const Shape flat{product(stored.shape())};
  const std::optional<Coding>& x = call.input_info(input).coding;
  const std::optional<Coding>& w = call.input_info(weights).coding;
  if (is_float(stored.dtype()) || !x || !w || x->scales.size() != 1 || w->scales.empty()) {
    return make::reshape(call.floats(index), flat);
  }
  const Dims shape{std::ssize(w->scales)};
  Tensor scales(DType::kF32, shape);
  std::ranges::transform(w->scales, scales.as<float>(),
                         [&](float scale) { return scale * x->scales[0]; });
  const Tensor zeros = Tensor::from_ints(stored.dtype(), shape, Ints(w->scales.size()));
  const TensorInfo meant{.name = call.input_info(index).name,
                         .coding = Coding{constant_from(std::move(scales)), constant_from(zeros)}};
  return to_real(meant, make::reshape(stored, flat));
}

}  // namespace twite::tflite
