#include "graph/decompose_training.h"

#include <cmath>

#include "graph/make.h"

namespace twite {
namespace {

Value over_all_but_channels(Value x, Reduction reduction) {
  return make::reduce(x, reduction, Dims::range(x.rank() - 1));
}

Value two_rows(Value first, Value second) {
  const Shape row{1, first.size(-1)};
  return make::concat(std::array{make::reshape(first, row), make::reshape(second, row)}, 0);
}

Value row_of_two(Value rows, int index) {
  return make::reshape(make::slice(rows, 0, index, 1), {rows.size(1)});
}

// Standardize's steps, which its gradient retraces.
struct Standardizing {
  Standardizing(const op::Standardize& op, std::span<const Value> operands)
      : activation(op.activation),
        deviation(make::map(row_of_two(operands[1], 1) + op.epsilon, UnaryFn::kSqrt)),
        standard((operands[0] - row_of_two(operands[1], 0)) / deviation),
        linear(standard * operands[2] + operands[3]) {}

  Value before_activation(Value gradient) const {
    if (activation.is_identity()) return gradient;
    return make::binary(BinaryFn::kGate, gradient,
                        make::map(linear, UnaryFn::kInside, activation.alpha, activation.beta));
  }

  Unary activation;
  Value deviation;
  Value standard;
  Value linear;
};

}  // namespace

Value layer_in_primitives(const op::Detach& /*op*/, std::span<const Value> operands) {
  return operands[0];
}

Value layer_in_primitives(const op::Dropout& op, std::span<const Value> operands) {
  const Value x = operands[0];
  if (operands.size() == 1 || op.share == 0) return x;
  Shape shape = x.shape();
  for (const int64_t axis : op.shared_axes) shape[axis] = 1;
  const Value draws = x.builder().add(op::Random{shape}, {operands[1]});
  // 1 for the draws from `share` on, which kInside alone would leave out.
  const Value kept = make::map(draws, UnaryFn::kInside, std::nextafter(op.share, -1.0F), 2);
  return x * make::cast(kept * (op.share == 1 ? 0 : 1 / (1.0 - op.share)), x.dtype());
}

Value layer_in_primitives(const op::BatchNorm& op, std::span<const Value> operands) {
  const Value x = operands[0];
  const auto along = [&](size_t index) {
    return make::along_axis(make::cast(operands[index], x.dtype()), op.axis, x.rank());
  };
  if (op.from_batch) {
    Dims others;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (axis != op.axis) others.push_back(axis);
    }
    const Value centered = x - make::reduce(x, Reduction::kMean, others);
    const Value variance = make::reduce(centered * centered, Reduction::kMean, others);
    return centered * (along(1) / make::map(variance + op.epsilon, UnaryFn::kSqrt)) + along(2);
  }
  // In this form, passes fold it into the product before it.
  const Value factor = along(1) / make::map(along(4) + op.epsilon, UnaryFn::kSqrt);
  return x * factor + (along(2) - along(3) * factor);
}

Value layer_in_primitives(const op::Moments& /*op*/, std::span<const Value> operands) {
  const Value mean = over_all_but_channels(operands[0], Reduction::kMean);
  const Value centered = operands[0] - mean;
  return two_rows(mean, over_all_but_channels(centered * centered, Reduction::kMean));
}

Value layer_in_primitives(const op::Standardize& op, std::span<const Value> operands) {
  return operands[0].builder().add(op::Map{op.activation}, {Standardizing(op, operands).linear});
}

Value layer_in_primitives(const op::StandardizeSums& op, std::span<const Value> operands) {
  const Standardizing steps(op.forward, operands);
  const Value gradient = steps.before_activation(operands[4]);
  return two_rows(over_all_but_channels(gradient, Reduction::kSum),
                  over_all_but_channels(gradient * steps.standard, Reduction::kSum));
}

Value layer_in_primitives(const op::StandardizeGradient& op, std::span<const Value> operands) {
  const Value x = operands[0];
  const Standardizing steps(op.forward, operands);
  const Size rows = product(std::span<const Size>(x.shape()).first(x.rank() - 1));
  const Value means = operands[5] / make::cast(make::size(x.builder(), rows), x.dtype());
  const Value through_moments = row_of_two(means, 0) + steps.standard * row_of_two(means, 1);
  return (steps.before_activation(operands[4]) - through_moments) * (operands[2] / steps.deviation);
}

}  // namespace twite
