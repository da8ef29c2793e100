// Operators that work through a sequence item by item, or from one call's chunk to the next.
#include <array>
#include <limits>
#include <numbers>

#include "formats/lowering/formulas.h"
#include "formats/onnx/call.h"
#include "formats/onnx/heads.h"
#include "formats/onnx/lookup.h"
#include "graph/flow.h"

namespace twite::onnx {
namespace {

// ---- LinearAttention

// A gate as [batch, heads or 1, tokens, depth or 1], if the update rule has it. Which of its two
// forms it has is told by its width.
Value gate_of(const Call& call, size_t index, bool needed, int64_t heads) {
  expect(needed == static_cast<bool>(call.optional_input(index)), "its update_rule ",
         needed ? "needs" : "does not take", " its input ", index);
  if (!needed) return {};
  const Value gate = widened(call.input(index, 3, 3));
  const bool shared = call.builder().constant_size(gate.size(2), "the width of a gate") == 1;
  return split_heads(gate, shared ? 1 : heads);
}

Results linear_attention(const Call& call) {
  Builder& builder = call.builder();
  const int64_t key_heads = head_count(call, "kv_num_heads");
  const int64_t query_heads = head_count(call, "q_num_heads");
  const bool widens = call.integer("v_num_heads", 0) != 0;
  const int64_t heads = widens ? head_count(call, "v_num_heads") : key_heads;
  expect(!widens || query_heads == key_heads, "with v_num_heads, the other two must be equal");
  const Value query =
      repeat_heads(split_heads(widened(call.input(0)), query_heads), widens ? heads : query_heads);
  const Value key = repeat_heads(split_heads(widened(call.input(1)), key_heads), heads);
  const Value value = split_heads(widened(call.input(2)), heads);
  const std::string_view rule = call.text("update_rule", "gated_delta");
  const Value decay = gate_of(call, 4, rule.starts_with("gated"), heads);
  const Value rate = gate_of(call, 5, rule.ends_with("delta"), heads);
  for (Value x : {key, value, decay, rate}) {
    if (!x) continue;
    builder.require_equal(x.size(0), query.size(0), "the inputs' batches differ");
    builder.require_equal(x.size(2), query.size(2), "the inputs' lengths differ");
  }

  const Value past = call.optional_input(3);
  const Shape state_shape{query.size(0), heads, key.size(3), value.size(3)};
  const Value start = make::broadcast(
      past ? make::cast(call.input(3, 4, 4), query.dtype()) : make::scalar_like(query, 0),
      state_shape);
  const auto step = [&](const make::Trip& trip) {
    const auto now = [&](Value x) { return make::gather(x, trip.number, 2); };
    const auto row = [&](Value x) { return make::unsqueeze(now(x), {2}); };
    const auto column = [&](Value x) { return make::unsqueeze(now(x), {3}); };
    Value state = trip.carried[0];
    if (decay) state = state * make::map(column(decay), UnaryFn::kExp);
    Value update = row(value);
    if (rate) update = row(rate) * (update - make::matmul(row(key), state));
    state = make::reshape(state + column(key) * update, state_shape);
    make::TripResults results{{state},
                              {make::matmul(row(query), repeat_heads(state, query.size(1)))}};
    if (call.wants(2)) results.items.push_back(state);
    return results;
  };
  const Results all =
      make::loop(builder, make::size(builder, query.size(2)), {}, {&start, 1}, step);

  const float scale = call.real("scale", 0);
  const Value y = join_heads(make::move_axis(make::squeeze(all[1], {3}), 0, 2)) *
                  (scale != 0 ? scale : default_scale(query));
  const DType dtype = call.input(0).dtype();
  const DType kept = past ? past.dtype() : dtype;
  return {make::cast(y, dtype), make::cast(all[0], kept),
          call.wants(2) ? make::cast(make::move_axis(all[2], 0, 1), kept) : Value()};
}

// ---- The others

Results causal_conv_with_state(const Call& call) {
  Builder& builder = call.builder();
  const Value x = call.input(0, 3, 3);
  const Value weights = call.input(1, 3, 3);
  const int64_t dilation = call.integer("dilation", 1);
  expect(dilation >= 1, "attribute dilation is ", dilation, ", but must be at least 1");
  const int64_t kernel = builder.constant_size(weights.size(2), "the kernel's size");
  const Size history = Size(kernel - 1) * dilation;
  const Value past = call.optional_input(3) ? call.input(3, 3, 3)
                                            : make::broadcast(make::scalar_like(x, 0),
                                                              {x.size(0), x.size(1), history});
  builder.require_equal(past.size(2), history, "past_state is not as long as the kernel reaches");
  const Value all = make::concat(std::array{past, x}, 2);
  const Value present = make::slice(all, 2, x.size(2), history);
  if (x.size(2) == 0) return {x, present};

  const Value bias = call.optional_input(2);
  std::vector<Value> operands{make::channels_last(all), weights};
  if (bias) operands.push_back(bias);
  const op::Conv conv{{{kernel}, {1}, {dilation}, {0}, {0}},
                      builder.constant_size(weights.size(0), "the number of channels"),
                      {.bias = static_cast<bool>(bias)}};
  const Value y = make::channels_first(builder.add(conv, operands));
  return {call.text("activation", "none") == "none" ? y : make::map(y, UnaryFn::kSilu), present};
}

// Row by row, so that only one row's choice of weights is held at a time.
Results grouped_matmul(const Call& call) {
  Builder& builder = call.builder();
  const Value x = call.input(0, 2, 2);
  const Value weights = call.input(1, 3, 3);
  const Value groups = call.input(2, 2, 2);
  builder.require_equal(groups.size(0), x.size(0), "there is not a choice of groups for each row");
  const auto step = [&](const make::Trip& trip) {
    const Value row = make::with_rank(make::gather(x, trip.number, 0), 3);
    const Value chosen = look_up(weights, make::gather(groups, trip.number, 0));
    const op::MatMul product{.transpose_b = call.flag("transB")};
    return make::TripResults{{}, {make::squeeze(trip.builder.add(product, {row, chosen}), {1})}};
  };
  const Value y = make::loop(builder, make::size(builder, x.size(0)), {}, {}, step)[0];
  return {call.optional_input(3) ? y + look_up(call.input(3, 2, 2), groups) : y};
}

// Equal operands are apart, because the difference of two infinities is NaN.
Value log_of_summed_exps(Value a, Value b) {
  const Value gap = make::map(make::map(a - b, UnaryFn::kAbs), UnaryFn::kNeg);
  const Value rest = make::map(make::map(gap, UnaryFn::kExp), UnaryFn::kLog1p);
  return make::select(make::binary(BinaryFn::kEqual, a, b), a + std::numbers::ln2,
                      make::binary(BinaryFn::kMax, a, b) + rest);
}

Results log_cum_sum_exp(const Call& call) {
  Builder& builder = call.builder();
  const Value input = call.input(0, 1);
  const int axis = call.axis(input.rank(), 0);
  const Value x = make::move_axis(widened(input), axis, 0);
  Shape item = x.shape();
  item.erase(item.begin());
  const Value start =
      make::broadcast(make::scalar_like(x, -std::numeric_limits<double>::infinity()), item);
  const auto step = [&](const make::Trip& trip) {
    const Value sum = log_of_summed_exps(trip.carried[0], make::gather(x, trip.number, 0));
    return make::TripResults{{sum}, {sum}};
  };
  const Value sums = make::loop(builder, make::size(builder, x.size(0)), {}, {&start, 1}, step)[1];
  return {make::cast(make::move_axis(sums, 0, axis), input.dtype())};
}

constexpr Operator kStepwiseOperators[] = {
    {"CausalConvWithState", causal_conv_with_state, 4, "activation=none|silu|swish dilation"},
    {"GroupedMatMul", grouped_matmul, 4, "transB"},
    {"LinearAttention", linear_attention, 6,
     "chunk_size kv_num_heads q_num_heads scale update_rule=linear|gated|delta|gated_delta "
     "v_num_heads"},
    {"LogCumSumExp", log_cum_sum_exp, 1, "axis"},
};

}  // namespace

std::span<const Operator> stepwise_operators() { return kStepwiseOperators; }

}  // namespace twite::onnx
