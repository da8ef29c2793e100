// The gradients of the operators that work along axes, normalizations included.
#include "autodiff/rules.h"

namespace twite::autodiff {
namespace {

Value sum_over(Value x, const Dims& axes) { return make::reduce(x, Reduction::kSum, axes); }
Value mean_over(Value x, const Dims& axes) { return make::reduce(x, Reduction::kMean, axes); }

Value of_mean(Value g, Value x, const Dims& axes) {
  Size count = 1;
  for (const int64_t axis : axes) count = count * x.size(axis);
  return g / make::cast(make::size(g.builder(), count), g.dtype());
}

// Each factor gets the product of the others, which must not come from a division by zero.
Value of_product(Value g, Value x, const Dims& axes) {
  const Value zero = zero_mask(x);
  const Value nonzero = x + zero;
  return gate(g * make::reduce(nonzero, Reduction::kProduct, axes) / nonzero,
              zero_mask(sum_over(zero, axes) - zero));
}

// Those that equal the result share its gradient.
Value of_extreme(Value g, Value x, Value y, const Dims& axes) {
  const Value wins = equal_mask(x, y);
  return gate(g / sum_over(wins, axes), wins);
}

}  // namespace

void pull_back(const op::Reduce& op, const Step& step) {
  const Value g = step.compact();
  const Value x = step.operands[0];
  switch (op.reduction) {
    case Reduction::kSum:
      step.give(0, g);
      break;
    case Reduction::kMean:
      step.give(0, of_mean(g, x, op.axes));
      break;
    case Reduction::kProduct:
      step.give(0, of_product(g, x, op.axes));
      break;
    case Reduction::kMin:
    case Reduction::kMax:
      step.give(0, of_extreme(g, x, step.result(), op.axes));
      break;
  }
}

void pull_back(const op::Cumulative& op, const Step& step) {
  const auto sum_back = [&](Value terms) {
    return step.builder.add(op::Cumulative{Reduction::kSum, op.axis, op.exclusive, !op.reverse},
                            {terms});
  };
  if (op.reduction == Reduction::kSum) {
    step.give(0, sum_back(step.gradient()));
    return;
  }
  // Before the first zero a factor can be divided out. That zero's own gradient is found with a 1
  // in its place, and the factors after it have no effect.
  const Value x = step.operands[0];
  const Value zero = zero_mask(x);
  const Value zeros_so_far =
      step.builder.add(op::Cumulative{Reduction::kSum, op.axis, false, op.reverse}, {zero});
  const Value first = zero * zero_mask(zeros_so_far - 1);
  step.give(0, gate(sum_back(step.compact() * step.result()) / x, zero_mask(zeros_so_far)) +
                   gate(sum_back(step.compact() * step.builder.add(op, {x + first})), first));
}

void pull_back(const op::TopK& op, const Step& step) {
  step.gradients.add_gathered(step.operands[0], {op.axis, true}, step.results[1], step.gradient());
}

void pull_back(const op::Softmax& op, const Step& step) {
  const Value g = step.compact();
  const Value y = step.result();
  if (op.log) {
    const Value total = sum_over(step.gradient(), {op.axis});
    step.give(0, g - gate(make::map(y, UnaryFn::kExp) * total, total));
  } else {
    const Value lead = g - sum_over(gate(g * y, g), {op.axis});
    step.give(0, gate(y * lead, lead));
  }
}

void pull_back(const op::Normalize& op, const Step& step) {
  // Squares overflow in 16 bits.
  const DType dtype = step.result().dtype();
  const auto wide = [&](Value v) { return dtype == DType::kF64 ? v : make::cast(v, DType::kF32); };
  const auto centered = [&](Value v) { return op.center ? v - mean_over(v, op.axes) : v; };
  const Value x = centered(wide(step.operands[0]));
  const Value deviation = make::map(mean_over(x * x, op.axes) + op.epsilon, UnaryFn::kSqrt);
  const Value g = wide(step.compact());
  const Value y = wide(step.result());
  const Value along_y = mean_over(g * y, op.axes);
  const Value term = (centered(g) - y * along_y) * make::map(deviation, UnaryFn::kReciprocal);
  step.give(0, make::cast(term, dtype));
}

void pull_back(const op::Standardize& op, const Step& step) {
  std::vector<Value> operands = step.operands;
  operands.push_back(step.gradient());
  const Value sums = step.builder.add(op::StandardizeSums{op}, operands);
  const auto row = [&](int index) { return make::squeeze(make::slice(sums, 0, index, 1), {0}); };
  if (step.wanted[2]) step.give(2, row(1));
  if (step.wanted[3]) step.give(3, row(0));
  operands.push_back(sums);
  if (step.wanted[0]) step.give(0, step.builder.add(op::StandardizeGradient{op}, operands));
}

}  // namespace twite::autodiff
