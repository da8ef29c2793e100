// Normalizations. Their scales and biases are plain arithmetic, which passes fold and fuse.

#include "formats/aten/algebra.h"
#include "graph/decompose.h"

namespace twite::aten {
namespace {

Value normalized(const Call& call, Value x, const Dims& axes, bool center = true) {
  const double epsilon = call.has("eps") ? call.real("eps") : epsilon_of(x.dtype());
  return call.builder().add(op::Normalize{axes, static_cast<float>(epsilon), center}, {x});
}

Value inverse_deviation(const Call& call, Value variance) {
  return 1 / sqrt_of(variance + call.real("eps"));
}

Value scale_and_shift(const Call& call, Value y, bool by_channel) {
  const auto parameter = [&](const char* name) {
    const Value value = call.value(name, y.dtype());
    return by_channel ? per_channel(value, y) : value;
  };
  if (call.has("weight")) y = y * parameter("weight");
  return call.has("bias") ? y + parameter("bias") : y;
}

Dims normalized_axes(const Call& call) {
  const Value x = call.self();
  const Shape shape = call.sizes("normalized_shape");
  expect(std::ssize(shape) <= x.rank(), "normalized_shape has more axes than ", x.type());
  const int first = x.rank() - static_cast<int>(shape.size());
  for (int axis = first; axis < x.rank(); ++axis) {
    call.builder().require_equal(x.size(axis), shape[axis - first],
                                 "the input does not end in normalized_shape");
  }
  return axes_from(first, x);
}

Results layer_norm(const Call& call) {
  const Dims axes = normalized_axes(call);
  const Value y = scale_and_shift(call, normalized(call, call.self(), axes), false);
  if (!call.wants(1) && !call.wants(2)) return {y};
  const Moments moments = moments_of(as_real(call.self()), axes);
  return {y, moments.mean, inverse_deviation(call, moments.variance)};
}

Results rms_norm(const Call& call) {
  return {
      scale_and_shift(call, normalized(call, call.self(), normalized_axes(call), false), false)};
}

Results group_norm(const Call& call) {
  const Value x = call.tensor("input", 2);
  const int64_t groups = call.integer(call.has("group") ? "group" : "num_groups");
  expect(groups >= 1, "it has ", groups, " groups");
  const Value grouped = make::reshape(
      x, joined({x.size(0), groups, floor_div(x.size(1), groups)}, sizes_between(x, 2, x.rank())));
  const Dims axes = axes_from(2, grouped);
  const Value y =
      scale_and_shift(call, make::reshape(normalized(call, grouped, axes), x.shape()), true);
  if (!call.wants(1) && !call.wants(2)) return {y};
  const Moments moments = moments_of(as_real(grouped), axes);
  return {y, make::squeeze(moments.mean, axes),
          make::squeeze(inverse_deviation(call, moments.variance), axes)};
}

// What is absent is a constant, so that a trainer finds nothing there to change.
std::vector<Value> batch_norm_operands(const Call& call) {
  const Value x = as_real(call.tensor("input", 2));
  const auto list = [&](const char* name, double absent) {
    if (call.has(name)) return lowering::list_by_channel(call.tensor(name), x);
    const Value same = filled(x, absent, {x.size(1)});
    const auto known = call.builder().try_evaluate(same);
    return known ? make::constant(call.builder(), *known) : same;
  };
  return {x, list("weight", 1), list("bias", 0), list("running_mean", 0), list("running_var", 1)};
}

op::BatchNorm batch_norm_of(const Call& call, bool from_batch) {
  expect(from_batch || (call.has("running_mean") && call.has("running_var")),
         "it has no running statistics");
  return {1, static_cast<float>(call.real("eps")), static_cast<float>(call.real("momentum")),
          from_batch};
}

Results norm_by_running_statistics(const Call& call) {
  const Value y = call.builder().add(batch_norm_of(call, false), batch_norm_operands(call));
  if (call.result_count() <= 1) return {y};
  return {y, filled(y, 0, {0}), filled(y, 0, {0})};
}

// Only the functional form gives the new running statistics. In training, the result does not
// depend on them.
Results batch_norm(const Call& call) {
  const bool functional = call.name().ends_with("_functional");
  if (!call.flag("training")) {
    Results results = norm_by_running_statistics(call);
    if (functional)
      results.insert(results.end(), {call.tensor("running_mean"), call.tensor("running_var")});
    return results;
  }
  const Value x = as_real(call.tensor("input", 2));
  Dims axes{0};
  for (int64_t axis : axes_from(2, x)) axes.push_back(axis);
  Results results{call.builder().add(batch_norm_of(call, true), batch_norm_operands(call))};
  if (call.result_count() <= 1) return results;
  const auto [mean, variance] = moments_of(x, axes);
  results.insert(results.end(), {flat(mean), flat(inverse_deviation(call, variance))});
  if (functional) {
    const double momentum = call.real("momentum");
    const Value count = like(x.size(0) * product(sizes_between(x, 2, x.rank())), x);
    results.push_back(call.value("running_mean", x.dtype()) * (1 - momentum) +
                      flat(mean) * momentum);
    results.push_back(call.value("running_var", x.dtype()) * (1 - momentum) +
                      flat(variance) * (count / (count - 1) * momentum));
  }
  return results;
}

Results instance_norm(const Call& call) {
  // In pieces, since in training it would not take a batch's statistics.
  if (!call.flag("use_input_stats")) {
    return decompose(batch_norm_of(call, false), batch_norm_operands(call));
  }
  const Value x = call.tensor("input", 3);
  return {scale_and_shift(call, normalized(call, x, axes_from(2, x)), true)};
}

// The norm of each slice along `axis`, or with -1 that of the whole.
Value norm_of_slices(Value x, double p, int64_t axis) {
  Dims others;
  for (int i = 0; i < x.rank(); ++i) {
    if (axis == -1 || i != make::axis_in(axis, x.rank())) others.push_back(i);
  }
  return vector_norm(x, p, others);
}

Results weight_norm(const Call& call) {
  const Value v = as_real(call.self());
  const Value norm = norm_of_slices(v, 2, call.integer("dim"));
  Results results{v * (call.value("g", v.dtype()) / norm)};
  if (call.wants(1)) results.push_back(norm);
  return results;
}

Results renorm(const Call& call) {
  const Value x = as_real(call.self());
  const Value norm = norm_of_slices(x, call.real("p"), call.axis("dim", x.rank()));
  const double most = call.real("maxnorm");
  return {x * choose(below(most, norm), most / (norm + 1e-7), 1)};
}

constexpr Operator kNormalizationOperators[] = {
    {"_native_batch_norm_legit.no_stats", batch_norm, "input weight bias training momentum eps"},
    {"_native_batch_norm_legit_no_training _batch_norm_no_update", norm_by_running_statistics,
     "input weight bias running_mean running_var momentum eps"},
    {"_weight_norm _weight_norm_interface", weight_norm, "v g dim=0"},
    {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional",
     batch_norm,
     "input weight bias running_mean running_var training momentum eps cudnn_enabled=True"},
    {"group_norm", group_norm,
     "input num_groups weight=None bias=None eps=1e-05 cudnn_enabled=True"},
    {"instance_norm", instance_norm,
     "input weight bias running_mean running_var use_input_stats momentum eps cudnn_enabled"},
    {"layer_norm native_layer_norm", layer_norm,
     "input normalized_shape weight=None bias=None eps=1e-05 cudnn_enable=True"},
    {"native_group_norm", group_norm, "input weight bias N C HxW group eps"},
    {"renorm", renorm, "self p dim maxnorm"},
    {"rms_norm _fused_rms_norm", rms_norm, "input normalized_shape weight=None eps=None"},
};

}  // namespace

std::span<const Operator> normalization_operators() { return kNormalizationOperators; }

}  // namespace twite::aten
