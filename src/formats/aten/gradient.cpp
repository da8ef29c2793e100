// The backward operators of Core ATen.

#include "formats/aten/algebra.h"
#include "formats/aten/images.h"
#include "formats/lowering/selection.h"

namespace twite::aten {
namespace {

Value added_at(Value x, int axis, bool elementwise, Value places, Value amounts) {
  return x.builder().add(op::Scatter{axis, elementwise, op::Scatter::Combine::kAdd},
                         {x, places, amounts});
}

Value sum_over(Value x, const Dims& axes) {
  return make::squeeze(make::reduce(x, Reduction::kSum, axes), axes);
}

Results average_pool_gradient(const Call& call) {
  using Kind = op::Pool::Kind;
  const Value x = call.tensor("self");
  op::Pool pool{call.flag("count_include_pad") ? Kind::kMeanWithPadding : Kind::kMean,
                window_of(call, call.integers("kernel_size", 2))};
  Value gradient = images_of(call.tensor("grad_output"), 2);
  if (call.has("divisor_override")) {
    pool.kind = Kind::kSum;
    gradient = gradient / call.real("divisor_override");
  }
  return {
      laid_out_like(call.builder().add(op::PoolGradient{pool}, {images_of(x, 2), gradient}), x)};
}

Results adaptive_pool_gradient(const Call& call) {
  const Value x = call.tensor("self", 3, 4);
  Value gradient = call.tensor("grad_output", x.rank(), x.rank());
  for (int axis = x.rank() - 2; axis < x.rank(); ++axis) {
    gradient = make::move_axis(gradient, axis, -1);
    const Bins bins = bins_of(call.builder(), x.size(axis), gradient.size(-1));
    const Value counts = like(bins.counts, gradient);
    const Value shares =
        make::unsqueeze(gradient, {-1}) / make::reduce(counts, Reduction::kSum, {1});
    const Value zeros =
        filled(gradient, 0, joined(sizes_between(gradient, 0, x.rank() - 1), {x.size(axis)}));
    gradient = make::move_axis(
        added_at(zeros, x.rank() - 1, false, bins.places, choose(bins.counts, shares, 0)), -1,
        axis);
  }
  return {gradient};
}

Results max_pool_gradient(const Call& call) {
  const auto planes = [&](const char* name) {
    const Value x = call.tensor(name, 3, 4);
    return make::reshape(x, {product(sizes_between(x, 0, x.rank() - 2)), x.size(-2) * x.size(-1)});
  };
  const Value zeros = filled(call.tensor("self"), 0, planes("self").shape());
  return {make::reshape(added_at(zeros, 1, true, planes("indices"), planes("grad_output")),
                        call.tensor("self").shape())};
}

// A convolution and a transposed one are each other's gradient, with input and result exchanged.
Results convolution_gradients(const Call& call) {
  Builder& builder = call.builder();
  const Window window = convolution_window(call);
  const int64_t groups = call.integer("groups");
  const Value weights = call.tensor("weight");
  const Value x = images_of(call.tensor("input"), window.rank());
  const Value gradient = images_of(call.tensor("grad_output"), window.rank());
  const bool transposed = call.flag("transposed");
  const Value wide = transposed ? gradient : x;
  const Value narrow = transposed ? x : gradient;

  Window exact = window;  // Its last window ends with the padding.
  Window padding = window;
  Value used = wide;
  for (int i = 0; i < window.rank(); ++i) {
    const Size span = (narrow.size(i + 1) - 1) * window.stride[i] +
                      (Size(window.kernel[i]) - 1) * window.dilation[i] + 1;
    exact.pad_end[i] = span - window.pad_begin[i] - wide.size(i + 1);
    padding.pad_end[i] = max(exact.pad_end[i], 0);
    used = make::slice(used, i + 1, 0, wide.size(i + 1) + min(exact.pad_end[i], 0));
  }
  const Value of_input = transposed
                             ? builder.add(op::Conv{padding, groups}, {used, weights})
                             : builder.add(op::ConvTranspose{exact, groups}, {gradient, weights});
  return {laid_out_like(of_input, call.tensor("input")),
          builder.add(op::ConvWeightGradient{padding, groups}, {used, narrow}),
          sum_over(gradient, Dims::range(gradient.rank() - 1))};
}

Results embedding_gradient(const Call& call) {
  const Size rows = call.size("num_weights");
  const Value indices = checked_indices(flat(call.tensor("indices")), rows, false);
  const Value given = call.tensor("grad_output", 1);
  Value gradient = make::reshape(given, {indices.size(0), given.size(-1)});
  const Value is_padding = equals(indices, like(call.size("padding_idx"), indices));
  gradient = choose(make::unsqueeze(is_padding, {1}), 0, gradient);
  const Value sum = added_at(filled(given, 0, {rows, given.size(-1)}), 0, false, indices, gradient);
  if (!call.flag("scale_grad_by_freq")) return {sum};
  return {sum / larger(added_at(filled(given, 0, {rows, 1}), 0, false, indices,
                                filled(given, 1, {indices.size(0), 1})),
                       1)};
}

// x is normalized over `axes`. The weight has `weight_shape` beside it, and serves all of `shared`.
Results normalization_gradients(const Call& call, Value x, const Dims& axes,
                                const Shape& weight_shape, const Dims& shared) {
  const auto shaped = [&](const char* name, const Shape& shape) {
    return make::reshape(call.value(name, x.dtype()), shape);
  };
  Shape each = x.shape();
  for (int64_t axis : axes) each[axis] = 1;
  const Value inverse = shaped("rstd", each);
  const Value unit = (x - shaped("mean", each)) * inverse;
  const Value gradient = shaped("grad_out", x.shape());
  const Value inner = call.has("weight") ? gradient * shaped("weight", weight_shape) : gradient;
  const Value of_input = inverse * (inner - make::reduce(inner, Reduction::kMean, axes) -
                                    unit * make::reduce(inner * unit, Reduction::kMean, axes));
  return {make::reshape(of_input, call.tensor("input").shape()), sum_over(gradient * unit, shared),
          sum_over(gradient, shared)};
}

Results layer_norm_gradients(const Call& call) {
  const Value x = as_real(call.tensor("input"));
  const Shape shape = call.sizes("normalized_shape");
  expect(std::ssize(shape) <= x.rank(), "normalized_shape has more axes than ", x.type());
  const int first = x.rank() - static_cast<int>(shape.size());
  return normalization_gradients(call, x, axes_from(first, x), shape, Dims::range(first));
}

Results group_norm_gradients(const Call& call) {
  const int64_t groups = call.integer("group");
  expect(groups >= 1, "it has ", groups, " groups");
  const Size members = floor_div(call.size("C"), groups);
  const Value x = make::reshape(as_real(call.tensor("input")),
                                {call.size("N"), groups, members, call.size("HxW")});
  const Results all = normalization_gradients(call, x, {2, 3}, {groups, members, 1}, {0, 3});
  return {all[0], flat(all[1]), flat(all[2])};
}

constexpr Operator kGradientOperators[] = {
    {"_adaptive_avg_pool2d_backward", adaptive_pool_gradient, "grad_output self"},
    {"avg_pool2d_backward", average_pool_gradient,
     "grad_output self kernel_size stride padding ceil_mode count_include_pad divisor_override"},
    {"convolution_backward", convolution_gradients,
     "grad_output input weight bias_sizes stride padding dilation transposed output_padding groups "
     "output_mask"},
    {"embedding_dense_backward", embedding_gradient,
     "grad_output indices num_weights padding_idx scale_grad_by_freq"},
    {"max_pool2d_with_indices_backward", max_pool_gradient,
     "grad_output self kernel_size stride padding dilation ceil_mode indices"},
    {"native_group_norm_backward", group_norm_gradients,
     "grad_out input mean rstd weight N C HxW group output_mask"},
    {"native_layer_norm_backward", layer_norm_gradients,
     "grad_out input normalized_shape mean rstd weight bias output_mask"},
};

}  // namespace

std::span<const Operator> gradient_operators() { return kGradientOperators; }

}  // namespace twite::aten
