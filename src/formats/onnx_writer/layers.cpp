// Softmax, the normalizations and dropout.
#include "formats/onnx_writer/step.h"

namespace twite::onnx_writer {
namespace {

bool is_binary(const std::optional<Step>& step, BinaryFn fn) {
  return step && step->node.as<op::Binary>()->fn == fn;
}

// The axis along which the second operand reduces the first, if it does so along one.
std::optional<int64_t> reduced_axis(const Step& step, Reduction reduction) {
  const auto reduce = step.made_by<op::Reduce>(1);
  if (!reduce || reduce->node.inputs[0] != step.node.inputs[0]) return std::nullopt;
  const auto& op = std::get<op::Reduce>(reduce->node.op);
  return op.reduction == reduction && op.axes.size() == 1 ? std::optional(op.axes[0])
                                                          : std::nullopt;
}

// LayerNormalization or InstanceNormalization, if the axes and the shape of the scale and the bias
// fit one. Those two may be null, and otherwise have x's rank.
Ref normalization_operator(const Step& step, Ref scale, Ref bias) {
  Emitter& out = step.out;
  const auto& op = std::get<op::Normalize>(step.node.op);
  const auto& [dtype, shape] = step.type(0);
  const int64_t first = std::ssize(shape) - op.axes.size();
  // ONNX takes the statistics in float32.
  if (!op.center || op.axes.empty() || op.axes[0] != first || dtype == DType::kF64) return nullptr;

  const auto fits = [&](int64_t begin, int64_t end) {
    Shape wanted(shape.size(), 1);
    std::copy(shape.begin() + begin, shape.begin() + end, wanted.begin() + begin);
    return (scale == nullptr || scale->shape == wanted) &&
           (bias == nullptr || bias->shape == wanted);
  };
  const auto parameter = [&](Ref given, double otherwise, const Shape& sizes) {
    return given != nullptr ? out.reshape(given, sizes) : filled(out, dtype, otherwise, sizes);
  };
  if (first == 2 && fits(1, 2) && (scale != nullptr || op.axes.size() > 1)) {
    return out.compute("InstanceNormalization", kFloats,
                       {step[0], parameter(scale, 1, {shape[1]}), parameter(bias, 0, {shape[1]})},
                       {{"epsilon", op.epsilon}});
  }
  if (!fits(first, std::ssize(shape))) return nullptr;
  const Shape row(shape.begin() + first, shape.end());
  const Refs inputs{step[0], parameter(scale, 1, row),
                    bias == nullptr ? nullptr : out.reshape(bias, row)};
  return out.compute("LayerNormalization", kFloats, inputs,
                     {{"axis", -op.axes.size()}, {"epsilon", op.epsilon}});
}

}  // namespace

Ref say(const op::Softmax& op, const Step& step) {
  return step.out.compute(op.log ? "LogSoftmax" : "Softmax", kFloats, {step[0]},
                          {{"axis", op.axis}});
}

// The decomposition of attention spells it out.
Ref as_softmax(const Step& step) {
  if (!is_binary(step, BinaryFn::kDiv)) return nullptr;
  const auto axis = reduced_axis(step, Reduction::kSum);
  const auto powers = step.made_by<op::Map>(0);
  if (!axis || !powers || powers->node.as<op::Map>()->unary.fn != UnaryFn::kExp) return nullptr;
  const auto shifted = powers->made_by<op::Binary>(0);
  if (!is_binary(shifted, BinaryFn::kSub) || reduced_axis(*shifted, Reduction::kMax) != axis) {
    return nullptr;
  }
  return step.out.compute("Softmax", kFloats, {(*shifted)[0]}, {{"axis", *axis}});
}

Ref say(const op::Normalize& /*op*/, const Step& step) {
  Ref y = normalization_operator(step, nullptr, nullptr);
  return y != nullptr ? y : step.decomposed();
}

Ref as_scaled_normalization(const Step& step) {
  const bool shifts = is_binary(step, BinaryFn::kAdd);
  const std::optional<Step> scaling = shifts ? step.made_only_by<op::Binary>(0) : step;
  if (!is_binary(scaling, BinaryFn::kMul)) return nullptr;
  const auto normalize = scaling->made_only_by<op::Normalize>(0);
  if (!normalize) return nullptr;
  return normalization_operator(*normalize, (*scaling)[1], shifts ? step[1] : nullptr);
}

Ref say(const op::BatchNorm& op, const Step& step) {
  Emitter& out = step.out;
  const Type& type = step.type(0);
  if (op.from_batch || type.rank() < 2) return step.decomposed();
  Dims order = Dims::range(type.rank());
  if (op.axis == 0) {
    std::swap(order[0], order[1]);
  } else {
    std::rotate(order.begin() + 1, order.begin() + op.axis, order.begin() + op.axis + 1);
  }
  Refs inputs = step.operands();
  inputs[0] = out.transpose(inputs[0], order);
  if (std::ranges::any_of(inputs, [&](Ref x) { return x->dtype != type.dtype; })) {
    for (Ref& x : inputs) x = out.cast(x, type.dtype == DType::kF64 ? type.dtype : DType::kF32);
  }
  Ref y = out.compute("BatchNormalization", kFloats, inputs,
                      {{"epsilon", op.epsilon}, {"momentum", 1 - op.momentum}});
  y = shaped(out.cast(y, type.dtype), permuted(type.shape, order));
  return step[0]->is_image && op.axis == type.rank() - 1
             ? as_image(out, y, type.shape)
             : out.transpose(y, inverse_permutation(order));
}

Ref say(const op::Dropout& op, const Step& step) {
  if (step.count() == 1 || op.share == 0) return step[0];
  if (!op.shared_axes.empty() || op.share == 1) return step.decomposed();
  Emitter& out = step.out;
  return out.compute("Dropout", kFloats,
                     {step[0], out.scalar(DType::kF32, op.share), out.scalar(DType::kBool, 1)}, {},
                     1);
}

}  // namespace twite::onnx_writer
