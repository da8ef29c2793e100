// Matrix products.
#include "formats/lowering/shapes.h"
#include "formats/tflite/weights.h"

namespace twite::tflite {
namespace {

// Weights [outputs, inputs]. Any shape of x serves, as rows of that many inputs.
Results fully_connected(const Call& call) {
  if (call.choice(1) != 0) fail(Code::kUnsupported, "shuffled weights_format is not supported");
  Builder& builder = call.builder();
  const Shape shape = call.raw(0).shape();
  const Size inputs = call.raw(1, 2, 2).size(1);
  Value x = make::reshape(call.floats(0), resolved_shape(builder, shape, {-1, inputs}, false));
  const bool dynamic = is_dynamic_range(call, 0, 1);
  const Value weights = real_weights(call, 1, dynamic);
  // An integer product has one scale for each channel, so blocks meet x as it is.
  const std::optional<Coding>& coding = call.input_info(1).coding;
  if (dynamic && coding && coding->block == 1) x = dynamically_quantized(x, 1, !call.flag(3));

  std::vector<Value> operands{x, make::cast(weights, x.dtype())};
  const Value bias = real_bias(call, 2, 0, 1);
  if (bias) operands.push_back(make::cast(bias, x.dtype()));
  const op::MatMul product{.transpose_b = true, .epilogue = {.bias = static_cast<bool>(bias)}};
  const Value y =
      to_stored(call.output_info(), activated(builder.add(product, operands), call.choice(0)));
  if (!call.flag(2)) return {y};

  expect(!shape.empty(), "keep_num_dims is set, and the input is a scalar");
  builder.require_equal(shape.back(), inputs, "the input's last axis does not fit the weights");
  Shape kept = shape;
  kept.back() = y.size(1);
  return {make::reshape(y, kept)};
}

Results batch_matmul(const Call& call) {
  const int rank = std::max(call.raw(0, 2).rank(), call.raw(1, 2).rank());
  // Without scales, int8 times int8 gives int32.
  const bool is_plain = call.output_info().dtype == DType::kI32;
  const bool dynamic = is_dynamic_range(call, 0, 1);
  Value a = is_plain ? make::cast(call.raw(0), DType::kI32) : call.input(0);
  a = make::with_rank(call.flag(0) ? make::move_axis(a, -1, -2) : a, rank);
  if (dynamic) a = dynamically_quantized(a, rank - 1, !call.flag(2));
  Value b = is_plain ? make::cast(call.raw(1), DType::kI32) : call.input(1);
  // The kernels for constant weights take a plain matrix.
  const bool is_matrix = product(sizes_between(b, 0, b.rank() - 2)) == 1;
  b = is_matrix ? make::reshape(b, {b.size(-2), b.size(-1)}) : make::with_rank(b, rank);
  return {call.builder().add(op::MatMul{.transpose_b = call.flag(1)}, {a, b})};
}

constexpr Operator kProductOperators[] = {
    {"BATCH_MATMUL", batch_matmul, 2, 101, 3},
    {"FULLY_CONNECTED", fully_connected, 3, 8, 5},
};

}  // namespace

std::span<const Operator> product_operators() { return kProductOperators; }

}  // namespace twite::tflite
