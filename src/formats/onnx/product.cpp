// Convolutions and matrix products.
#include <cmath>

#include "formats/lowering/einsum.h"
#include "formats/lowering/formulas.h"
#include "formats/onnx/call.h"
#include "formats/onnx/sliding.h"

namespace twite::onnx {
namespace {

template <class Convolution, Window (*Place)(const Call&, Value, const Dims&)>
Results convolution(const Call& call) {
  const Value x = call.input(0, 3);
  const Value weights = call.input(1, 3);
  const Value bias = call.optional_input(2);
  std::vector<Value> operands{make::channels_last(x), weights};
  if (bias) operands.push_back(bias);
  Convolution op{Place(call, x, kernel_of(call, weights)),
                 call.integer("group", 1),
                 {.bias = static_cast<bool>(bias)}};
  return {make::channels_first(call.builder().add(std::move(op), operands))};
}

Results matmul(const Call& call) { return {make::matmul(call.input(0), call.input(1))}; }

// Since opset 29, A need not be a matrix.
Value general_product(const Call& call) {
  const Value a = call.input(0, 1);
  const op::MatMul matmul{call.flag("transA") && a.rank() > 1, call.flag("transB")};
  const Value matrices = make::with_rank(a, std::max(a.rank(), 2));
  const Value product = call.builder().add(matmul, {matrices, call.input(1, 2, 2)});
  return a.rank() == 1 ? make::squeeze(product, {0}) : product;
}

Results gemm(const Call& call) {
  const DType dtype = call.input(0).dtype();
  const float alpha = call.real("alpha", 1);
  const float beta = call.real("beta", 1);
  const bool fractions =
      !is_float(dtype) && (alpha != std::floor(alpha) || beta != std::floor(beta));
  const auto times = [&](Value x, float factor) {
    if (fractions) x = widened(x);
    return factor == 1 ? x : x * factor;
  };
  const Value product = general_product(call);
  Value result = times(product, alpha);
  if (call.optional_input(2) && beta != 0) {
    const Value addend = make::with_rank(call.input(2), product.rank());
    for (int axis = 0; axis < product.rank(); ++axis) {
      call.builder().require({Check::Kind::kEqualOrOne, addend.size(axis), product.size(axis),
                              "its input C does not fit the product"});
    }
    result = result + times(addend, beta);
  }
  return {make::cast(result, dtype)};
}

Results einsum(const Call& call) { return {einstein_sum(call.text("equation"), call.inputs())}; }

constexpr Operator kProductOperators[] = {
    {"Conv", convolution<op::Conv, window_of>, 3,
     "auto_pad dilations group kernel_shape pads strides"},
    {"ConvTranspose", convolution<op::ConvTranspose, transposed_window_of>, 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
    {"Einsum", einsum, kAnyNumber, "equation"},
    {"Gemm", gemm, 3, "alpha beta transA transB"},
    {"MatMul", matmul, 2},
};

}  // namespace

std::span<const Operator> product_operators() { return kProductOperators; }

}  // namespace twite::onnx
