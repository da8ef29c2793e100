// MatMulInteger and ConvInteger, which an import writes as float64 products of whole numbers.
#include "formats/onnx_writer/step.h"

namespace twite::onnx_writer {
namespace {

// Whether a Dequantize only subtracts a zero point from bytes.
bool gives_whole_steps(const Step& step) {
  return step.result().dtype == DType::kF64 && dtype_bits(step.type(0).dtype) == 8 &&
         step.uniform_value(1) == 1.0;
}

// `axis` is the one along which the operator takes a list.
Ref zero_points_of(const Step& step, int axis) {
  const Shape& shape = step.type(2).shape;
  if (product(shape) == 1) return step.out.reshape(step[2], {});
  const bool is_list = axis >= 0 && product(shape) == shape[axis];
  return is_list ? step.out.reshape(step[2], {shape[axis]}) : nullptr;
}

// The four inputs of either operator, or none. `axis` is that of the weights' outputs.
Refs integer_operands(const std::optional<Step>& x, const std::optional<Step>& weights, int axis) {
  if (!x || !weights || !gives_whole_steps(*x) || !gives_whole_steps(*weights)) return {};
  Ref x_zero = zero_points_of(*x, -1);
  Ref weights_zero = zero_points_of(*weights, axis);
  if (x_zero == nullptr || weights_zero == nullptr) return {};
  return {(*x)[0], (*weights)[0], x_zero, weights_zero};
}

// ONNX Runtime takes one zero point for all filters. Others come off as multiples of the windows'
// sums.
Ref convolve_integers(const Step& conv, const Refs& in, const Attributes& attributes) {
  Emitter& out = conv.out;
  const Shape entries = conv.made_by<op::Dequantize>(1).value().type(2).shape;
  if (product(entries) == 1) return out.add("ConvInteger", DType::kI32, in, attributes);
  const auto sums = [&](Ref weights) {
    return out.add("ConvInteger", DType::kI32, {in[0], weights, in[2]}, attributes);
  };
  Ref windows = sums(filled(out, in[1]->dtype, 1, conv.type(1).shape));
  Ref zeros = out.cast(out.reshape(in[3], {entries.begin(), entries.end() - 1}), DType::kI32);
  Ref offsets = out.add("Mul", DType::kI32, {windows, zeros});
  return out.add("Sub", DType::kI32, {sums(in[1]), offsets});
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
    const Refs in =
        integer_operands(matmul->made_by<op::Dequantize>(0), matmul->made_by<op::Dequantize>(1),
                         matmul->type(1).rank() == 2 ? 1 : -1);
    return in.empty() ? nullptr : step.out.add("MatMulInteger", DType::kI32, in);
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
  const Refs in =
      integer_operands(before->made_by<op::Dequantize>(0), conv->made_by<op::Dequantize>(1), 0);
  return in.empty() ? nullptr : convolve_integers(*conv, in, attributes);
}

}  // namespace twite::onnx_writer
