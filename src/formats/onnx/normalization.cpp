// Normalizations. Their scales and biases are plain arithmetic, which passes fold and fuse.
#include "formats/lowering/along_axis.h"
#include "formats/lowering/formulas.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

float epsilon_of(const Call& call) { return call.real("epsilon", 1e-5F); }

Value normalize(const Call& call, Value x, const Dims& axes, bool center = true) {
  return call.builder().add(op::Normalize{axes, epsilon_of(call), center}, {x});
}

Results batch_normalization(const Call& call) {
  const Value input = call.input(0, 1);
  Value x = widened(input.rank() == 1 ? make::unsqueeze(input, {1}) : input);
  // Without `spatial`, each pixel may have its own parameters, and so is a channel.
  if (!call.flag("spatial", true) && call.input(1).rank() != 1) {
    const Shape shape = x.shape();
    for (const Value list : call.inputs(1)) {
      expect(list.rank() + 1 == x.rank(), "a parameter is ", list.type(),
             ", but without `spatial` it needs the input's shape less the batch");
    }
    x = make::reshape(x, {shape[0], product(std::span(shape).subspan(1))});
  }
  std::vector<Value> operands{x};
  for (size_t index = 1; index <= 4; ++index) {
    operands.push_back(list_by_channel(call.input(index), x));
  }
  const float kept = call.real("momentum", 0.9F);
  const op::BatchNorm norm{1, epsilon_of(call), 1 - kept, call.flag("training_mode")};
  const Value y = call.builder().add(norm, operands);
  Results results{make::reshape(make::cast(y, input.dtype()), input.shape())};
  if (!norm.from_batch) return results;
  Dims axes = axes_from(2, x);
  axes.push_back(0);
  const Moments batch = moments_of(x, axes);
  const auto running = [&](Value before, Value now) {
    const Value updated =
        make::cast(before, x.dtype()) * kept + make::reshape(now, before.shape()) * (1.0 - kept);
    return make::cast(updated, before.dtype());
  };
  results.push_back(running(call.input(3), batch.mean));
  results.push_back(running(call.input(4), batch.variance));
  return results;
}

Results instance_normalization(const Call& call) {
  const Value x = call.input(0, 3);
  const Value y = normalize(call, x, axes_from(2, x));
  return {y * per_channel(call.input(1), x) + per_channel(call.input(2), x)};
}

Results group_normalization(const Call& call) {
  const Value x = call.input(0, 2);
  const int64_t groups = call.integer("num_groups");
  expect(groups >= 1, "attribute num_groups is ", groups, ", but must be at least 1");
  Shape shape = x.shape();
  shape[1] = floor_div(shape[1], groups);
  shape.insert(shape.begin() + 1, groups);
  const Value grouped = make::reshape(x, shape);
  Value y = normalize(call, grouped, axes_from(2, grouped));
  // The scale and the bias were for each group before opset 21, and are for each channel since.
  if (call.opset() >= 21) y = make::reshape(y, x.shape());
  y = y * per_channel(call.input(1), y) + per_channel(call.input(2), y);
  return {make::reshape(y, x.shape())};
}

Results layer_normalization(const Call& call) {
  const Value x = call.input(0, 1);
  const Dims axes = axes_from(call.axis(x.rank(), -1), x);
  Value y = normalize(call, x, axes) * call.input(1, 0, x.rank());
  if (call.optional_input(2)) y = y + call.input(2, 0, x.rank());
  if (!call.wants(1) && !call.wants(2)) return {y};
  const Moments moments = moments_of(widened(x), axes);
  const Value deviation = make::map(moments.variance + epsilon_of(call), UnaryFn::kSqrt);
  const DType stash = call.dtype("stash_type", DType::kF32);
  return {y, make::cast(moments.mean, stash),
          make::cast(make::map(deviation, UnaryFn::kReciprocal), stash)};
}

Results rms_normalization(const Call& call) {
  const Value x = call.input(0, 1);
  const Value scale = call.input(1, 0, x.rank());
  const Value y = normalize(call, x, axes_from(call.axis(x.rank(), -1), x), false);
  return {make::cast(y, scale.dtype()) * scale};
}

// Before opset 9, two flags took the place of the axes.
Results mean_variance_normalization(const Call& call) {
  const Value x = widened(call.input(0));
  Dims axes = call.has("axes") ? Dims(call.integers("axes")) : Dims{0, 2, 3};
  if (call.flag("across_channels")) axes.push_back(1);
  const Moments moments = moments_of(x, axes);
  Value y = x - moments.mean;
  if (call.flag("normalize_variance", true)) {
    y = y / (make::map(moments.variance, UnaryFn::kSqrt) + call.real("epsilon", 1e-9F));
  }
  return {make::cast(y, call.input(0).dtype())};
}

// A vector of zeros stays one. Dividing by the largest element first keeps the squares in range.
Results lp_normalization(const Call& call) {
  const Value x = widened(call.input(0, 1));
  const Dims axes{call.axis(x.rank(), -1)};
  const double p = norm_order(call);
  const auto or_one = [](Value divisor) {
    const Value is_zero = make::binary(BinaryFn::kEqual, divisor, make::scalar_like(divisor, 0));
    return make::select(is_zero, make::scalar_like(divisor, 1), divisor);
  };
  const Value scaled = x / or_one(make::reduce(make::map(x, UnaryFn::kAbs), Reduction::kMax, axes));
  const Value norm = norm_root(make::reduce(norm_power(scaled, p), Reduction::kSum, axes), p);
  return {make::cast(scaled / or_one(norm), call.input(0).dtype())};
}

Results local_response_normalization(const Call& call) {
  const int64_t size = call.integer("size");
  expect(size >= 1, "attribute size is ", size, ", but must be at least 1");
  const double share = call.real("alpha", 1e-4F) / static_cast<double>(size);
  const Value y = local_response(widened(call.input(0, 2)), 1, size, share, call.real("bias", 1),
                                 call.real("beta", 0.75F));
  return {make::cast(y, call.input(0).dtype())};
}

// Statistics are never taken in less than float32, which is the least that stash_type may ask for.
constexpr Operator kNormalizationOperators[] = {
    {"BatchNormalization", batch_normalization, 5,
     "epsilon is_test=1 momentum spatial training_mode"},
    {"GroupNormalization", group_normalization, 3, "epsilon num_groups stash_type=1|10|16"},
    {"InstanceNormalization", instance_normalization, 3, "epsilon"},
    {"LRN", local_response_normalization, 1, "alpha beta bias size"},
    {"LayerNormalization", layer_normalization, 3, "axis epsilon stash_type=1|10|16"},
    {"LpNormalization", lp_normalization, 1, "axis p=1|2"},
    {"MeanVarianceNormalization", mean_variance_normalization, 1,
     "across_channels axes epsilon normalize_variance"},
    {"RMSNormalization", rms_normalization, 2, "axis epsilon stash_type=1|10|16"},
    // ONNX Runtime's earlier name for it, which it put in the standard domain.
    {"SimplifiedLayerNormalization", rms_normalization, 2, "axis epsilon stash_type=1|10|16"},
};

}  // namespace

std::span<const Operator> normalization_operators() { return kNormalizationOperators; }

}  // namespace twite::onnx
