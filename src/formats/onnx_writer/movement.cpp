// The operators that make or move elements, and compute nothing.
#include "base/budget_vector.h"
#include "formats/onnx_writer/step.h"

namespace twite::onnx_writer {
namespace {

// `order` with the `count` axes from `first` on moved to the front.
Dims with_axes_in_front(int rank, int first, int count) {
  Dims order = Dims::range(rank);
  std::rotate(order.begin(), order.begin() + first, order.begin() + first + count);
  return order;
}

}  // namespace

Ref uniform_constant(Emitter& out, DType dtype, double value, const Dims& shape) {
  const BudgetVector<double> values(byte_size(DType::kF64, element_count(shape)) / 8, value);
  return out.document().constant(constant_from(Tensor::from_floats(dtype, shape, values)));
}

Ref filled(Emitter& out, DType dtype, double value, const Shape& shape) {
  if (const auto dims = constant_dims(shape); dims && dims->size() == 1) {
    return uniform_constant(out, dtype, value, *dims);
  }
  return shaped(out.add("Expand", dtype, {out.scalar(dtype, value), out.sizes(shape)}), shape);
}

Ref padded(Emitter& out, Ref x, const Shape& begin, const Shape& end, Ref value,
           std::string_view mode) {
  Shape pads = begin;
  pads.insert(pads.end(), end.begin(), end.end());
  if (pads == Shape(pads.size(), 0)) return x;
  Ref wide = out.widen(x, kCommonNumbers);
  if (value != nullptr) value = out.cast(value, wide->dtype);
  return out.cast(out.add("Pad", wide->dtype, {wide, out.sizes(pads), value}, {{"mode", mode}}),
                  x->dtype);
}

Ref say(const op::Sizes& op, const Step& step) {
  return step.out.cast(step.out.reshape(step.out.sizes(op.elements), to_shape(op.shape)), op.dtype);
}

Ref say(const op::Iota& op, const Step& step) {
  Emitter& out = step.out;
  constexpr DType kIndex = DType::kI64;
  return out.add(
      "Range", kIndex,
      {out.scalar(kIndex, 0), out.reshape(out.size(op.count), {}), out.scalar(kIndex, 1)});
}

// The key is dropped: the draws are those of the runtime that runs the file.
Ref say(const op::Random& op, const Step& step) {
  Emitter& out = step.out;
  return out.add("RandomUniformLike", DType::kF32,
                 {out.add("ConstantOfShape", DType::kF32, {out.sizes(op.shape)})});
}

Ref say(const op::Reshape& op, const Step& step) { return step.out.reshape(step[0], op.shape); }

Ref say(const op::Transpose& op, const Step& step) { return step.out.transpose(step[0], op.order); }

Ref say(const op::Broadcast& op, const Step& step) {
  Shape shape = op.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == step.type(0).shape[axis] && !shape[axis].is_constant()) shape[axis] = 1;
  }
  return step.out.compute("Expand", kMovable & ~types_of(DType::kBF16),
                          {unpadded(step.out, step[0]), step.out.sizes(shape)}, {}, 1);
}

Ref say(const op::Slice& op, const Step& step) {
  Emitter& out = step.out;
  const Layout layout(step);
  Shape starts;
  Shape ends;
  Ints axes;
  Ints strides;
  for (int axis = 0; axis < op.step.size(); ++axis) {
    const Size& size = step.type(0).shape[axis];
    const Size& count = op.shape[axis];
    const int64_t stride = count == 0 || count == 1 ? 1 : op.step[axis];
    if (op.start[axis] == 0 && stride == 1 && count == size) continue;
    // Backwards, both count from the end: that is the only way to stop before the first element.
    const Size start = stride > 0 ? op.start[axis] : max(op.start[axis], 0) - size;
    const Size end = start + count * stride;
    starts.push_back(start);
    ends.push_back(stride > 0 && end == size && !size.is_constant() ? INT64_MAX : end);
    axes.push_back(layout.axis(axis));
    strides.push_back(stride);
  }
  if (axes.empty()) return step[0];
  const Refs inputs{layout.enter(step[0]), out.sizes(starts), out.sizes(ends), out.integers(axes),
                    strides == Ints(strides.size(), 1) ? nullptr : out.integers(strides)};
  return layout.leave(out.compute("Slice", kMovable, inputs, {}, 1));
}

Ref say(const op::Pad& op, const Step& step) {
  constexpr std::string_view kModes[] = {"constant", "reflect", "edge", "wrap"};
  Emitter& out = step.out;
  if (op.mode == op::Pad::Mode::kWrap) out.document().require_opset(19);
  const bool has_value = op.mode == op::Pad::Mode::kConstant && step.uniform_value(1) != 0.0;
  Ref value = has_value ? out.reshape(step[1], {}) : nullptr;
  const Layout layout(step);
  return layout.leave(padded(out, layout.enter(step[0]), layout.arranged(op.begin),
                             layout.arranged(op.end), value, kModes[static_cast<int>(op.mode)]));
}

Ref say(const op::Concat& op, const Step& step) {
  const Layout layout(step);
  Refs parts;
  for (Ref part : step.operands()) parts.push_back(layout.enter(part));
  return layout.leave(
      step.out.compute("Concat", kMovable, parts, {{"axis", layout.axis(op.axis)}}));
}

Ref say(const op::Gather& op, const Step& step) {
  return step.out.compute(op.elementwise ? "GatherElements" : "Gather", kMovable, step.operands(),
                          {{"axis", op.axis}}, 1);
}

Ref say(const op::Scatter& op, const Step& step) {
  constexpr std::string_view kReductions[] = {"none", "add", "mul", "min", "max"};
  Emitter& out = step.out;
  const Types takes =
      op.combine == op::Scatter::Combine::kReplace ? kMovable : kNumbers & ~types_of(DType::kF16);
  Ref x = out.widen(step[0], takes);
  Ref updates = out.widen(step[2], takes);
  Attributes attributes{{"reduction", kReductions[static_cast<int>(op.combine)]}};
  if (op.elementwise) {
    attributes.push_back({"axis", op.axis});
    return out.cast(out.add("ScatterElements", x->dtype, {x, step[1], updates}, attributes),
                    step.result().dtype);
  }
  // ScatterND addresses the first axis, by tuples of one index.
  const Dims order = with_axes_in_front(step.type(0).rank(), op.axis, 1);
  Shape tuples = step.type(1).shape;
  tuples.emplace_back(1);
  const Refs inputs{out.transpose(x, order), out.reshape(out.cast(step[1], DType::kI64), tuples),
                    out.transpose(updates, with_axes_in_front(step.type(2).rank(), op.axis,
                                                              step.type(1).rank()))};
  Ref y = shaped(out.add("ScatterND", x->dtype, inputs, attributes), inputs[0]->shape.value());
  return out.cast(out.transpose(y, inverse_permutation(order)), step.result().dtype);
}

}  // namespace twite::onnx_writer
