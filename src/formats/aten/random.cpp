// Random draws and dropout. The distributions are PyTorch's, but the numbers are not.
#include <cmath>

#include "formats/aten/algebra.h"
#include "formats/lowering/random.h"

namespace twite::aten {
namespace {

Shape drawn_shape(const Call& call) {
  return call.has("size") ? call.sizes("size") : call.self().shape();
}

Value unit_draws(const Call& call, const Shape& shape) {
  return uniform(call.random_key(), shape, DType::kF32);
}

// Positive, with a mean of 1.
Value waiting_times(const Call& call, const Shape& shape) {
  return larger(-make::map(-unit_draws(call, shape), UnaryFn::kLog1p),
                std::numeric_limits<float>::min());
}

Results draw_uniform(const Call& call) {
  return {uniform(call.random_key(), drawn_shape(call), call.result_dtype(),
                  call.has("from") ? call.real("from") : 0, call.has("to") ? call.real("to") : 1)};
}

Results draw_normal(const Call& call) {
  const DType dtype = math_type(call.result_dtype());
  if (!call.has("mean")) return {normal(call.random_key(), drawn_shape(call), dtype)};
  const Value mean = call.value("mean", dtype);
  const Value deviation = call.value("std", dtype);
  const Shape shape = call.has("size") || call.has("self")
                          ? drawn_shape(call)
                          : make::broadcast_shapes(call.builder(), mean.shape(), deviation.shape());
  return {normal(call.random_key(), shape, dtype) * deviation + mean};
}

// Two draws give 48 bits, since one would reach only some of the integers in a wide range.
Results draw_integers(const Call& call) {
  const auto bits = [&] {
    return make::cast(unit_draws(call, drawn_shape(call)) * 0x1p24, DType::kI64);
  };
  const Value coarse = bits();
  const Value number = coarse * 0x1p24 + bits();
  const Size low = call.has("low") ? call.size("low") : 0;
  const Size range = call.size("high") - low;
  call.builder().require_at_most(1, range, "the range to draw from is empty");
  call.builder().require_at_most(range, int64_t{1} << 48, "the range to draw from is too wide");
  return {combined(BinaryFn::kMod, number, like(range, number)) + like(low, number)};
}

Results draw_permutation(const Call& call) {
  const Value keys = unit_draws(call, {call.size("n")});
  return {call.builder().add_many(op::TopK{0, keys.size(0)}, {&keys, 1})[1]};
}

Results draw_exponential(const Call& call) {
  return {waiting_times(call, drawn_shape(call)) / call.real("lambd")};
}

Results draw_bernoulli(const Call& call) {
  const Value chance = call.value(call.has("p") ? "p" : "self", DType::kF32);
  return {bernoulli(call.random_key(), make::broadcast(chance, call.self().shape()))};
}

// Without replacement, the classes race with exponential times, and the first ones win.
Results draw_multinomial(const Call& call) {
  const Value weights = as_real(call.tensor("self", 1, 2));
  const Size count = call.size("num_samples");
  if (call.flag("replacement")) return {categorical(call.random_key(), log_of(weights), count)};
  const Value speeds =
      log_of(weights) - log_of(like(waiting_times(call, weights.shape()), weights));
  return {call.builder().add_many(op::TopK{weights.rank() - 1, count}, {&speeds, 1})[1]};
}

// The plain kind drops elements, and the feature kind whole channels.
template <bool Channels>
Results dropout(const Call& call) {
  const Value x = call.self();
  const float share = call.share("p");
  op::Dropout layer{share};
  if (Channels) layer.shared_axes = axes_from(2, x);
  const bool trains = share != 0 && (!call.has("train") || call.flag("train"));
  const Value key = trains ? call.random_key() : Value();
  Results results{x};
  if (trains) {
    results[0] = call.builder().add(layer, {x, key});
  } else if (share != 0 && is_float(x.dtype())) {
    results[0] = call.builder().add(layer, {x});
  }
  if (call.wants(1)) results.push_back(lowering::dropout_mask(layer, x, key));
  return results;
}

// It is another function in training, so a trainer must not take it for a plain dropout.
Results idle_alpha_dropout(const Call& call) { return {call.self()}; }

constexpr Effect kDraws = Effect::kRandom;

constexpr Operator kRandomOperators[] = {
    {"alpha_dropout feature_alpha_dropout", idle_alpha_dropout, "input p train==False",
     Effect::kSelfIfUnchanged},
    {"bernoulli", draw_bernoulli, "self generator==None", kDraws},
    {"bernoulli.p bernoulli.Tensor", draw_bernoulli, "self p=0.5 generator==None", kDraws},
    {"dropout", dropout<false>, "input p train", Effect::kSelfIfUnchanged},
    {"exponential", draw_exponential, "self lambd=1 generator==None", kDraws},
    {"feature_dropout", dropout<true>, "input p train", Effect::kSelfIfUnchanged},
    {"multinomial", draw_multinomial, "self num_samples replacement=False generator==None", kDraws},
    {"native_dropout", dropout<false>, "input p train", kDraws},
    {"normal_functional", draw_normal, "self mean=0 std=1 generator==None", kDraws},
    {"normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor", draw_normal,
     "mean std=1 generator==None", kDraws},
    {"normal.float_float", draw_normal, "mean std size generator==None FACTORY", kDraws},
    {"rand", draw_uniform, "size FACTORY", kDraws},
    {"rand_like", draw_uniform, "self FACTORY memory_format=None", kDraws},
    {"randint", draw_integers, "high size FACTORY", kDraws},
    {"randint.low", draw_integers, "low high size FACTORY", kDraws},
    {"randint_like", draw_integers, "self high FACTORY memory_format=None", kDraws},
    {"randint_like.low_dtype", draw_integers, "self low high FACTORY memory_format=None", kDraws},
    {"randn", draw_normal, "size FACTORY", kDraws},
    {"randn_like", draw_normal, "self FACTORY memory_format=None", kDraws},
    {"randperm", draw_permutation, "n FACTORY", kDraws},
    {"uniform", draw_uniform, "self from=0 to=1 generator==None", kDraws},
};

}  // namespace

std::span<const Operator> random_operators() { return kRandomOperators; }

}  // namespace twite::aten
