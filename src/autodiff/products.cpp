// The gradients of matmul, convolution and pooling. The weights get theirs first: that is the last
// use of the input, whose memory can then hold the input's gradient.
#include <algorithm>

#include "autodiff/rules.h"

namespace twite::autodiff {
namespace {

Value multiplied(Value a, bool transpose_a, Value b, bool transpose_b) {
  return a.builder().add(op::MatMul{transpose_a, transpose_b, {}, /*in_gradient=*/true},
                         {make::with_rank(a, std::max(a.rank(), b.rank())), b});
}

Value as_rows(Value x) {
  const Shape shape = x.shape();
  return make::reshape(x, {product(std::span(shape).first(shape.size() - 1)), shape.back()});
}

// `term` has the result's batch axes, along which the operand may have been broadcast.
void give_over_batch(const Step& step, size_t operand, Value term) {
  const Value x = step.operands[operand];
  const Value sum = sum_to(term, term.shape(), make::with_rank(x, term.rank()).shape());
  step.give(operand, make::reshape(sum, x.shape()));
}

// The gradient of x, which a convolution read.
Value convolve_back(Window window, int64_t groups, Value x, Value weights, Value gradient) {
  window.ceil_mode = false;
  for (int i = 0; i < window.rank(); ++i) {
    const Size covered = (gradient.size(i + 1) - 1) * window.stride[i] +
                         (window.kernel[i] - 1) * window.dilation[i] + 1;
    window.pad_end[i] = covered - window.pad_begin[i] - x.size(i + 1);
  }
  return x.builder().add(op::ConvTranspose{std::move(window), groups}, {gradient, weights});
}

// [batch, all spatial positions, channels]
Value as_positions(Value x) {
  const Shape shape = x.shape();
  const Size positions = product(std::span(shape).subspan(1, shape.size() - 2));
  return make::reshape(x, {shape[0], positions, shape.back()});
}

}  // namespace

void pull_back(const op::MatMul& op, const Step& step) {
  const Value a = step.operands[0];
  const Value b = step.operands[1];
  const Value g = step.gradient();
  if (step.wanted[1]) {
    // A matrix that serves the whole batch gets one product over all rows, not a sum of products.
    const Shape shape = b.shape();
    const bool shared = !op.transpose_a && product(std::span(shape).first(shape.size() - 2)) == 1;
    const Value left = shared ? as_rows(a) : a;
    const Value right = shared ? as_rows(g) : g;
    const Value term = op.transpose_b ? multiplied(right, true, left, op.transpose_a)
                                      : multiplied(left, !op.transpose_a, right, false);
    give_over_batch(step, 1, make::with_rank(term, std::max(term.rank(), b.rank())));
  }
  if (step.wanted[0]) {
    give_over_batch(step, 0,
                    op.transpose_a ? multiplied(b, op.transpose_b, g, true)
                                   : multiplied(g, false, b, !op.transpose_b));
  }
}

void pull_back(const op::Conv& op, const Step& step) {
  const Value x = step.operands[0];
  const Value g = step.gradient();
  if (step.wanted[1]) {
    step.give(1, step.builder.add(op::ConvWeightGradient{op.window, op.groups}, {x, g}));
  }
  if (step.wanted[0]) step.give(0, convolve_back(op.window, op.groups, x, step.operands[1], g));
}

void pull_back(const op::ConvTranspose& op, const Step& step) {
  // A negative pad adds a border to the result that nothing reaches.
  Value g = step.gradient();
  Window window = op.window;
  window.ceil_mode = false;
  for (int i = 0; i < window.rank(); ++i) {
    const Size before = max(-window.pad_begin[i], 0);
    const Size after = max(-window.pad_end[i], 0);
    g = make::slice(g, i + 1, before, g.size(i + 1) - before - after);
    window.pad_begin[i] = max(window.pad_begin[i], 0);
    window.pad_end[i] = max(window.pad_end[i], 0);
  }
  if (step.wanted[1]) {
    step.give(1,
              step.builder.add(op::ConvWeightGradient{window, op.groups}, {g, step.operands[0]}));
  }
  if (step.wanted[0]) {
    step.give(0, step.builder.add(op::Conv{window, op.groups}, {g, step.operands[1]}));
  }
}

void pull_back(const op::ConvWeightGradient& op, const Step& step) {
  const Value x = step.operands[0];
  const Value g = step.gradient();
  if (step.wanted[1]) step.give(1, step.builder.add(op::Conv{op.window, op.groups}, {x, g}));
  if (step.wanted[0]) step.give(0, convolve_back(op.window, op.groups, x, g, step.operands[1]));
}

void pull_back(const op::Pool& op, const Step& step) {
  step.give(0, step.builder.add(op::PoolGradient{op}, {step.operands[0], step.gradient()}));
}

void pull_back(const op::PoolGradient& op, const Step& step) {
  const Value g = step.gradient();
  if (op.pool.kind != op::Pool::Kind::kMax) {
    step.give(1, step.builder.add(op.pool, {g}));
    return;
  }
  const op::Pool argmax{op::Pool::Kind::kArgMax, op.pool.window};
  const Value places = as_positions(step.builder.add(argmax, {step.operands[0]}));
  const Value read = step.builder.add(op::Gather{1, true}, {as_positions(g), places});
  const Value only_padding = make::binary(BinaryFn::kLess, places, make::scalar_like(places, 0));
  step.give(1, make::reshape(make::select(only_padding, make::scalar_like(g, 0), read),
                             step.operands[1].shape()));
}

}  // namespace twite::autodiff
