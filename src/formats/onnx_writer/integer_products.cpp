// MatMulInteger and ConvInteger, which an import writes as float64 products of whole numbers.
#include "formats/onnx_writer/step.h"

namespace twite::onnx_writer {
namespace {

// Whether a Dequantize only subtracts a zero point from bytes.
bool gives_whole_steps(const std::optional<Step>& step) {
  return step && step->result().dtype == DType::kF64 && dtype_bits(step->type(0).dtype) == 8 &&
         step->uniform_value(1) == 1.0;
}

// `axis` is the one along which the operator takes a list.
Ref zero_points_of(const Step& step, int axis) {
  const Shape& shape = step.type(2).shape;
  if (product(shape) == 1) return step.out.reshape(step[2], {});
  const bool is_list = axis >= 0 && product(shape) == shape[axis];
  return is_list ? step.out.reshape(step[2], {shape[axis]}) : nullptr;
}

Ref integer_operator(const char* type, const std::optional<Step>& x,
                     const std::optional<Step>& weights, int axis, Attributes attributes) {
  if (!x || !weights || !gives_whole_steps(x) || !gives_whole_steps(weights)) return nullptr;
  Ref x_zero = zero_points_of(*x, -1);
  Ref weights_zero = zero_points_of(*weights, axis);
  if (x_zero == nullptr || weights_zero == nullptr) return nullptr;
  return x->out.add(type, DType::kI32, {(*x)[0], (*weights)[0], x_zero, weights_zero},
                    std::move(attributes));
}

bool is_plain(const Step& product) {
  return product.count() == 2 && epilogue_of(product.node.op)->activation.is_identity();
}

}  // namespace

Ref as_integer_product(const Step& step) {
  if (step.result().dtype != DType::kI32) return nullptr;
  if (const auto matmul = step.made_by<op::MatMul>(0)) {
    const auto& op = std::get<op::MatMul>(matmul->node.op);
    if (!is_plain(*matmul) || op.transpose_a || op.transpose_b) return nullptr;
    return integer_operator("MatMulInteger", matmul->made_by<op::Dequantize>(0),
                            matmul->made_by<op::Dequantize>(1),
                            matmul->type(1).rank() == 2 ? 1 : -1, {});
  }
  const auto after = step.made_by<op::Transpose>(0);
  const auto conv = after ? after->made_by<op::Conv>(0) : std::nullopt;
  const auto before = conv ? conv->made_by<op::Transpose>(0) : std::nullopt;
  if (!after || !conv || !before || !is_plain(*conv)) return nullptr;
  const auto& op = std::get<op::Conv>(conv->node.op);
  const Dims order = channels_first_order(step.result().rank());
  const std::optional<Ints> pads = constant_pads(op.window);
  if (!pads || std::get<op::Transpose>(after->node.op).order != order ||
      std::get<op::Transpose>(before->node.op).order != inverse_permutation(order)) {
    return nullptr;
  }
  Attributes attributes = window_attributes(op.window, *pads);
  attributes.push_back({"group", op.groups});
  return integer_operator("ConvInteger", before->made_by<op::Dequantize>(0),
                          conv->made_by<op::Dequantize>(1), 0, std::move(attributes));
}

}  // namespace twite::onnx_writer
