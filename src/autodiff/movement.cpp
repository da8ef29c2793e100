// The gradients of the operators that move data.
#include "autodiff/rules.h"
#include "graph/resample.h"

namespace twite::autodiff {
namespace {

using Combine = op::Scatter::Combine;

// The gradient of a Gather along `axis`, of which x has `size` places.
Value scatter_along(Value gradient, int axis, Value indices, const Size& size) {
  Shape shape = gradient.shape();
  shape.erase(shape.begin() + axis + 1, shape.begin() + axis + indices.rank());
  shape[axis] = size;
  const Value zeros = make::broadcast(make::scalar_like(gradient, 0), shape);
  return gradient.builder().add(op::Scatter{axis, false, Combine::kAdd},
                                {zeros, indices, gradient});
}

// The shape that a compact gradient has before a reshape from `source` to `target`, if that only
// adds or drops axes of size 1.
std::optional<Shape> compact_before(const Shape& source, const Shape& target,
                                    const Shape& compact) {
  Shape before(source.size(), 1);
  if (product(compact) == 1) return before;
  size_t next = 0;
  for (size_t axis = 0; axis < source.size(); ++axis) {
    if (source[axis] == 1) continue;
    while (next < target.size() && target[next] == 1) ++next;
    if (next == target.size() || target[next] != source[axis]) return std::nullopt;
    before[axis] = compact[next++];
  }
  return before;
}

// A Scatter's parts, and the same places in other tensors.
struct Scattering {
  const op::Scatter& op;
  const Step& step;
  Value x = step.operands[0];
  Value indices = step.operands[1];
  Value updates = step.operands[2];
  Value g = step.gradient();

  Value read(Value from) const {
    return step.builder.add(op::Gather{op.axis, op.elementwise}, {from, indices});
  }
  Value write(Value into, Value what, Combine combine) const {
    return step.builder.add(op::Scatter{op.axis, op.elementwise, combine}, {into, indices, what});
  }

  // Of updates to one place, only the last has any effect.
  void replace() const {
    if (step.wanted[0]) step.give(0, write(g, filled_like(updates, 0), Combine::kReplace));
    if (!step.wanted[2]) return;
    Value term = read(g);
    if (const Size count = product(indices.shape()); count != 1) {
      Shape shape = updates.shape();
      if (!op.elementwise) {
        shape = Shape(shape.size(), 1);
        for (int i = 0; i < indices.rank(); ++i) shape[op.axis + i] = indices.size(i);
      }
      const Value turns = make::reshape(make::iota(step.builder, count), shape);
      const Value last =
          op.elementwise ? last_turns(x.shape(), op.axis, turns)
                         : last_turns({x.size(op.axis)}, 0, make::reshape(turns, indices.shape()));
      term = make::select(make::binary(BinaryFn::kEqual, make::reshape(last, shape), turns), term,
                          make::scalar_like(g, 0));
    }
    step.give(2, term);
  }

  // For each index, the last of `turns` that goes to its place.
  Value last_turns(const Shape& places, int axis, Value turns) const {
    const Value blank = make::broadcast(make::scalar_like(turns, 0), places);
    const Value last = step.builder.add(op::Scatter{axis, op.elementwise}, {blank, indices, turns});
    return step.builder.add(op::Gather{axis, op.elementwise}, {last, indices});
  }

  // Each factor gets the product of the others, which must not come from a division by zero.
  void multiply() const {
    if (step.wanted[0]) step.give(0, write(g, updates, Combine::kMul));
    if (!step.wanted[2]) return;
    const Value zero = zero_mask(updates);
    const Value nonzero = updates + zero;
    const Value other_zeros = read(write(filled_like(x, 0), zero, Combine::kAdd)) - zero;
    step.give(2,
              gate(read(g * write(x, nonzero, Combine::kMul)) / nonzero, zero_mask(other_zeros)));
  }

  // Those that equal the result share its gradient.
  void extreme() const {
    const Value x_wins = equal_mask(x, step.result());
    const Value update_wins = equal_mask(updates, read(step.result()));
    const Value share = g / write(x_wins, update_wins, Combine::kAdd);
    if (step.wanted[0]) step.give(0, gate(share, x_wins));
    if (step.wanted[2]) step.give(2, gate(read(share), update_wins));
  }
};

Value resample_back(Value gradient, const op::Resize& op, const op::Resize::Axis& axis, Value x) {
  Builder& builder = gradient.builder();
  const char* what = "a size in the gradient of a resize";
  const int64_t inputs = builder.constant_size(x.size(axis.axis), what);
  const int64_t outputs = builder.constant_size(axis.size, what);
  const Resampling taps = resampling(op, axis, inputs, outputs);
  const Dims table{outputs, taps.taps};
  std::vector<double> weights(taps.weight.begin(), taps.weight.end());
  bool all_one = true;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (taps.outside[i / static_cast<size_t>(taps.taps)]) weights[i] = 0;
    all_one = all_one && weights[i] == 1;
  }
  Value terms = make::unsqueeze(gradient, {axis.axis + 1});
  if (!all_one || taps.taps != 1) {
    Dims shape = Dims::filled(terms.rank(), 1);
    shape[axis.axis] = outputs;
    shape[axis.axis + 1] = taps.taps;
    terms = terms * make::constant(builder, Tensor::from_floats(x.dtype(), shape, weights));
  }
  const Value indices = make::constant(builder, Tensor::from_ints(DType::kI64, table, taps.index));
  return scatter_along(terms, axis.axis, indices, inputs);
}

}  // namespace

void pull_back(const op::Reshape& op, const Step& step) {
  const Shape shape = step.operands[0].shape();
  const std::optional<Shape> compact = compact_before(shape, op.shape, step.compact().shape());
  step.give(0, make::reshape(compact ? step.compact() : step.gradient(), compact.value_or(shape)));
}

void pull_back(const op::Transpose& op, const Step& step) {
  step.give(0, make::transpose(step.compact(), inverse_permutation(op.order)));
}

void pull_back(const op::Broadcast& /*op*/, const Step& step) {
  step.give_summed(0, step.compact());
}

void pull_back(const op::Slice& op, const Step& step) {
  const Value x = step.operands[0];
  if (product(op.shape) == 0) return;
  Value term = step.gradient();
  op::Pad pad{.begin = Shape(op.shape.size()), .end = Shape(op.shape.size())};
  Dims cut;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size& count = op.shape[axis];
    Size start = op.start[axis];
    if (op.step[axis] == -1) {
      term = make::slice(term, axis, count - 1, count, -1);
      start = start - (count - 1);
    } else if (op.step[axis] != 1 && count != 1) {
      const Value places =
          make::iota(step.builder, count) * make::size(step.builder, op.step[axis]);
      term = scatter_along(term, axis, places + make::size(step.builder, start), x.size(axis));
      continue;
    }
    pad.begin[axis] = start;
    pad.end[axis] = x.size(axis) - start - count;
    if (start != 0 || pad.end[axis] != 0) cut.push_back(axis);
  }
  if (cut.size() == 1) {
    step.gradients.add_part(x, static_cast<int>(cut[0]), pad.begin[cut[0]], term);
  } else {
    step.give(0, step.builder.add(pad, {term, make::scalar_like(x, 0)}));
  }
}

void pull_back(const op::Pad& op, const Step& step) {
  const Value x = step.operands[0];
  Value term = step.gradient();
  if (op.mode == op::Pad::Mode::kConstant) {
    if (step.wanted[0]) {
      step.give(
          0, step.builder.add(op::Slice{op.begin, Dims::filled(x.rank(), 1), x.shape()}, {term}));
    }
    if (step.wanted[1]) {
      const Value border = step.builder.add(op, {filled_like(x, 0), make::scalar_like(x, 1)});
      const Value sum = make::reduce(gate(term, border), Reduction::kSum, Dims::range(x.rank()));
      step.give(1, make::reshape(sum, step.operands[1].shape()));
    }
    return;
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (op.begin[axis] == 0 && op.end[axis] == 0) continue;
    const Value sources = step.builder.add(op::Pad{op.mode, {op.begin[axis]}, {op.end[axis]}},
                                           {make::iota(step.builder, x.size(axis))});
    term = scatter_along(term, axis, sources, x.size(axis));
  }
  step.give(0, term);
}

void pull_back(const op::Concat& op, const Step& step) {
  const Value g = step.compact();
  const bool same_for_all = g.size(op.axis) != step.result().size(op.axis);
  Size start = 0;
  for (size_t i = 0; i < step.operands.size(); ++i) {
    const Size count = step.operands[i].size(op.axis);
    if (step.wanted[i]) step.give(i, same_for_all ? g : make::slice(g, op.axis, start, count));
    start = start + count;
  }
}

void pull_back(const op::Gather& op, const Step& step) {
  step.gradients.add_gathered(step.operands[0], op, step.operands[1], step.gradient());
}

void pull_back(const op::Scatter& op, const Step& step) {
  const Scattering scattering{op, step};
  switch (op.combine) {
    case Combine::kReplace:
      scattering.replace();
      break;
    case Combine::kAdd:
      if (step.wanted[0]) step.give(0, step.compact());
      if (step.wanted[2]) step.give(2, scattering.read(scattering.g));
      break;
    case Combine::kMul:
      scattering.multiply();
      break;
    case Combine::kMin:
    case Combine::kMax:
      scattering.extreme();
      break;
  }
}

void pull_back(const op::Resize& op, const Step& step) {
  if (product(step.result().shape()) == 0) return;
  Value term = step.gradient();
  for (const op::Resize::Axis& axis : op.axes)
    term = resample_back(term, op, axis, step.operands[0]);
  step.give(0, term);
}

}  // namespace twite::autodiff
