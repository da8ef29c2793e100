// The standard attention operators, their rotary embedding and their cache.
#include "formats/lowering/formulas.h"
#include "formats/lowering/margins.h"
#include "formats/onnx/call.h"
#include "formats/onnx/heads.h"
#include "formats/onnx/lookup.h"

namespace twite::onnx {
namespace {

// Scores are never taken in less than float32, whatever softmax_precision allows.
DType score_type(const Call& call, DType dtype) {
  return call.dtype("softmax_precision", dtype) == DType::kF64 ? DType::kF64 : dtype;
}

Value raw_scores(Value query, Value key, float scale) {
  const Value keys = repeat_heads(widened(key), query.size(1));
  return query.builder().add(op::MatMul{.transpose_b = true}, {widened(query), keys}) * scale;
}

// ---- Attention

// Since opset 24, a mask that is too short hides the last keys.
Value given_mask(const Call& call, DType dtype, const Size& keys) {
  if (!call.optional_input(3)) return {};
  const Value given = make::with_rank(call.input(3, 0, 4), 4);
  const Value mask =
      given.dtype() == DType::kBool ? score_mask(given, dtype) : make::cast(given, dtype);
  if (call.opset() < 24) return mask;
  Builder& builder = call.builder();
  Margins margins(4);
  margins.end[3] = keys - mask.size(3);
  if (!margins.end[3].is_constant() && !builder.depends_on_data(margins.end[3])) {
    builder.require_equal(mask.size(3), keys, "the mask does not have an entry for each key");
    return mask;
  }
  builder.require_at_most(mask.size(3), keys, "the mask has more entries than there are keys");
  const Value hidden = score_mask(make::scalar(builder, DType::kBool, 0), dtype);
  return grow(mask, margins, op::Pad::Mode::kConstant, hidden);
}

int64_t window_size(const Call& call, const char* name) {
  const int64_t size = call.integer(name, -1);
  expect(size >= -1, "attribute ", name, " is ", size, ", but must be at least -1");
  return size;
}

// What the windows and nonpad_kv_seqlen hide, and with `causal` the future. Absent if nothing.
Value position_mask(const Call& call, Value query, const Size& keys, const Size& past,
                    bool causal) {
  Builder& builder = call.builder();
  const Value places = make::iota(builder, keys);
  Value first = make::size(builder, past);
  Value seen;
  const auto at_most = [&](Value a, Value b) {
    const Value holds = make::binary(BinaryFn::kLessEqual, a, b);
    seen = seen ? make::binary(BinaryFn::kAnd, seen, holds) : holds;
  };
  if (call.optional_input(6)) {
    const Value lengths = make::along_axis(call.input(6, 1, 1), 0, 4);
    at_most(places + 1, lengths);
    first = lengths - make::size(builder, query.size(2));
  }
  const Value ahead = places - (make::unsqueeze(make::iota(builder, query.size(2)), {1}) + first);
  const int64_t left = window_size(call, "left_window_size");
  const int64_t right = causal ? 0 : window_size(call, "right_window_size");
  if (left >= 0) at_most(make::size(builder, -left), ahead);
  if (right >= 0) at_most(ahead, make::size(builder, right));
  return seen ? score_mask(seen, query.dtype()) : Value();
}

// The scores at the stage that qk_matmul_output_mode names.
Value staged_scores(const Call& call, const op::Attention& op, Value query, Value key, Value mask) {
  const int64_t stage = call.integer("qk_matmul_output_mode", 0);
  Value scores = raw_scores(query, key, op.scale);
  if (stage >= 1 && op.softcap > 0) {
    scores = make::map(scores / op.softcap, UnaryFn::kTanh) * op.softcap;
  }
  if (stage >= 2 && mask) scores = scores + widened(mask);
  if (stage < 3) return scores;
  const Value hidden = score_mask(make::scalar(call.builder(), DType::kBool, 0), scores.dtype());
  const Value blind =
      make::binary(BinaryFn::kEqual, make::reduce(scores, Reduction::kMax, {3}), hidden);
  return make::select(blind, make::scalar_like(scores, 0),
                      call.builder().add(op::Softmax{3}, {scores}));
}

Results attention(const Call& call) {
  const int rank = call.input(0, 3, 4).rank();
  const auto heads = [&](size_t index, const char* attribute) {
    const Value x = call.input(index, rank, rank);
    if (rank == 3) return split_heads(x, head_count(call, attribute));
    if (call.has(attribute)) {
      call.builder().require_equal(x.size(1), head_count(call, attribute),
                                   "an input does not have the heads that an attribute gives");
    }
    return x;
  };
  const Value past_key = call.optional_input(4);
  expect(!past_key == !call.optional_input(5), "it has only one of past_key and past_value");
  expect(!past_key || !call.optional_input(6), "it has both a past and nonpad_kv_seqlen");
  const Value present_key = after_past(past_key, heads(1, "kv_num_heads"));
  const Value present_value = after_past(call.optional_input(5), heads(2, "kv_num_heads"));
  const DType dtype = call.input(0).dtype();
  const DType wide = score_type(call, dtype);
  const Value query = make::cast(heads(0, "q_num_heads"), wide);
  const Value key = make::cast(present_key, wide);
  const Size past = past_key ? past_key.size(2) : 0;

  op::Attention op{.scale = call.has("scale") ? call.real("scale") : default_scale(query),
                   .softcap = call.real("softcap", 0)};
  expect(op.softcap >= 0, "attribute softcap is negative");
  // The composite's own causal limit is one for the whole batch, and is not among the scores.
  const bool causal = call.flag("is_causal");
  if (causal && !call.optional_input(6) && !call.wants(3)) op.causal = past;
  const Value mask =
      both_masks(given_mask(call, wide, key.size(2)),
                 position_mask(call, query, key.size(2), past, causal && !op.causal));
  const Value y = make::cast(attend(op, query, key, make::cast(present_value, wide), mask), dtype);
  return {rank == 3 ? join_heads(y) : y, present_key, present_value,
          call.wants(3) ? make::cast(staged_scores(call, op, query, key, mask), dtype) : Value()};
}

Results flex_attention(const Call& call) {
  const Value query = call.input(0, 4, 4);
  const Value key = call.input(1, 4, 4);
  const Value value = call.input(2, 4, 4);
  const float scale = call.has("scale") ? call.real("scale") : default_scale(query);
  const DType precision = call.dtype("softmax_precision", widened(query).dtype());
  const auto modified = [&](const char* name, Value x) {
    if (!call.has(name)) return x;
    const Results results = call.scope().lower_subgraph(call.graph(name), call.builder(), {&x, 1});
    expect(results.size() == 1 && results[0].dtype() == x.dtype(), name, " must give one ",
           x.dtype(), " tensor");
    return make::broadcast(results[0], x.shape());
  };
  const Value scores = modified("score_mod", make::cast(raw_scores(query, key, scale), precision));
  const Value weights = widened(modified("prob_mod", call.builder().add(op::Softmax{3}, {scores})));
  const Value values = repeat_heads(make::cast(value, weights.dtype()), query.size(1));
  return {make::cast(make::matmul(weights, values), query.dtype())};
}

// ---- Around it

Results rotary_embedding(const Call& call) {
  const Value input = call.input(0, 3, 4);
  const Value x = input.rank() == 4 ? input : split_heads(input, head_count(call, "num_heads"));
  const auto angles = [&](size_t index) {
    if (!call.optional_input(3)) return call.input(index, 3, 3);
    return look_up(call.input(index, 2, 2), call.input(3, 2, 2));
  };
  const Value cos = angles(1);
  const int64_t width = call.integer("rotary_embedding_dim", 0);
  call.builder().require_equal(cos.size(2) * 2, width != 0 ? Size(width) : x.size(3),
                               "there is not one angle for each pair that is rotated");
  const Value y = rotate_heads(x, cos, angles(2), call.flag("interleaved"));
  return {input.rank() == 4 ? y : join_heads(y)};
}

Results tensor_scatter(const Call& call) {
  Builder& builder = call.builder();
  const Value cache = call.input(0, 2);
  const Value update = call.input(1, cache.rank(), cache.rank());
  const int axis = call.axis(cache.rank(), -2);
  expect(axis != 0, "its axis is that of the batch");
  builder.require_at_most(update.size(axis), cache.size(axis), "the update exceeds the cache");
  Value places = make::along_axis(make::iota(builder, update.size(axis)), axis, cache.rank());
  if (call.optional_input(2)) {
    places = places + make::along_axis(call.input(2, 1, 1), 0, cache.rank());
  }
  places = call.text("mode", "linear") == "circular"
               ? make::binary(BinaryFn::kMod, places, make::size(builder, cache.size(axis)))
               : never_negative(places, cache.size(axis));
  Shape shape = cache.shape();
  shape[axis] = update.size(axis);
  return {builder.add(op::Scatter{axis, true}, {cache, make::broadcast(places, shape), update})};
}

constexpr Operator kAttentionOperators[] = {
    {"Attention", attention, 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode=0|1|2|3 "
     "right_window_size scale softcap softmax_precision=1|10|11|16"},
    {"RotaryEmbedding", rotary_embedding, 4, "interleaved num_heads rotary_embedding_dim"},
    {"TensorScatter", tensor_scatter, 3, "axis mode=linear|circular"},
    {"ai.onnx.preview:FlexAttention", flex_attention, 3,
     "prob_mod scale score_mod softmax_precision=1|10|11|16"},
};

}  // namespace

std::span<const Operator> attention_operators() { return kAttentionOperators; }

}  // namespace twite::onnx
