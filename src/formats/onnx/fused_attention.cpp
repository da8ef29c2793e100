// ONNX Runtime's own attention operators, as its CPU kernels define them.
#include <array>

#include "formats/lowering/margins.h"
#include "formats/onnx/call.h"
#include "formats/onnx/heads.h"
#include "formats/onnx/lookup.h"

namespace twite::onnx {
namespace {

void refuse_input(const Call& call, size_t index, const char* name) {
  if (call.optional_input(index)) fail(Code::kUnsupported, "its input ", name, " is not supported");
}

// These operators take a scale of 0 as the default.
float scale_of(const Call& call, Value query) {
  const float scale = call.real("scale", 0);
  return scale != 0 ? scale : default_scale(query);
}

Value is_below(Value a, Value b) { return make::binary(BinaryFn::kLess, a, b); }

// A number for each member of the batch, as int64 [batch, 1, 1, 1].
Value by_batch(Value list) {
  return make::reshape(make::cast(list, DType::kI64), {product(list.shape()), 1, 1, 1});
}

// ---- Attention and MultiHeadAttention

// Which keys a padding mask leaves. It is a list of where they end, which may go on with where they
// start, or it has a positive number for each key that is seen.
Value unpadded_keys(Value mask, const Size& batch, const Size& keys) {
  Builder& builder = mask.builder();
  if (mask.rank() > 3) fail(Code::kUnsupported, "a padding mask of rank ", mask.rank());
  if (mask.rank() > 1) {
    const Value seen = is_below(make::scalar_like(mask, 0), mask);
    return make::unsqueeze(seen, mask.rank() == 2 ? Dims{1, 2} : Dims{1});
  }
  const Value places = make::iota(builder, keys);
  const auto before = [&](const Size& first) {
    return is_below(places, by_batch(make::slice(mask, 0, first, batch)));
  };
  if (mask.size(0) == batch * 2) {
    return make::binary(BinaryFn::kAnd, before(0), make::map(before(batch), UnaryFn::kNot));
  }
  builder.require_equal(mask.size(0), batch,
                        "a list of lengths must have one or two entries for each sequence");
  return before(0);
}

// The keys and values end with `fresh` that are not of the past.
Value attend_padded(const Call& call, Value query, Value key, Value value, const Size& fresh,
                    Value padding, Value bias) {
  op::Attention op{.scale = scale_of(call, query)};
  if (call.flag("unidirectional")) {
    call.builder().require_equal(fresh, query.size(2),
                                 "unidirectional attention needs a new key for each query");
    op.causal = key.size(2) - fresh;
  }
  if (padding) {
    padding = score_mask(unpadded_keys(padding, query.size(0), key.size(2)), query.dtype(),
                         call.real("mask_filter_value", -10000));
  }
  return join_heads(attend(op, query, key, value, both_masks(padding, bias)));
}

// With its projections. The past and the present hold the keys and then the values.
Results projected_attention(const Call& call) {
  refuse_input(call, 6, "past_sequence_length");
  const Value weights = call.input(1, 2, 2);
  Shape widths(3, floor_div(weights.size(1), 3));
  if (call.has("qkv_hidden_sizes")) {
    const Ints given = call.integers("qkv_hidden_sizes", 3, 0);
    widths.assign(given.begin(), given.end());
  }
  call.builder().require_equal(widths[0] + widths[1] + widths[2], weights.size(1),
                               "the weights do not divide into queries, keys and values");
  std::array<Value, 3> parts;
  Size start = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    Value part = make::matmul(call.input(0, 3, 3), make::slice(weights, 1, start, widths[i]));
    if (call.optional_input(2)) part = part + make::slice(call.input(2, 1, 1), 0, start, widths[i]);
    parts[i] = split_heads(part, head_count(call, "num_heads"));
    start = start + widths[i];
  }
  const auto past = [&](int64_t half) {
    if (!call.optional_input(4)) return Value();
    return make::squeeze(make::slice(call.input(4, 5, 5), 0, half, 1), {0});
  };
  const Value key = after_past(past(0), parts[1]);
  const Value value = after_past(past(1), parts[2]);
  const Value y = attend_padded(call, parts[0], key, value, parts[1].size(2),
                                call.optional_input(3), call.optional_input(5));
  if (!call.wants(1)) return {y};
  return {y, make::concat(std::array{make::with_rank(key, 5), make::with_rank(value, 5)}, 0)};
}

// Keys and values that come in heads are of an earlier call, and have had their bias.
Results multi_head_attention(const Call& call) {
  refuse_input(call, 8, "past_sequence_length");
  refuse_input(call, 9, "cache_indirection");
  if (!call.optional_input(2)) fail(Code::kUnsupported, "its keys and values are packed together");
  const Size width = call.input(0, 3, 3).size(2);
  const auto part = [&](size_t index) {
    Value x = call.input(index, 3, 4);
    if (x.rank() == 4) return x;
    if (call.optional_input(3)) {
      x = x + make::slice(call.input(3, 1, 1), 0, width * static_cast<int64_t>(index), x.size(2));
    }
    return split_heads(x, head_count(call, "num_heads"));
  };
  const Value fresh = part(1);
  const Value key = after_past(call.optional_input(6), fresh);
  const Value value = after_past(call.optional_input(7), part(2));
  return {attend_padded(call, part(0), key, value, fresh.size(2), call.optional_input(4),
                        call.optional_input(5)),
          key, value};
}

// ---- GroupQueryAttention

// A cache of `capacity`, in which each sequence's new entries go at `places` [batch, 1, tokens, 1].
// Sequences may differ in length, and the past may have room to spare, so this is no Concat.
Value written_cache(Value past, Value fresh, Value places, const Size& capacity) {
  Builder& builder = fresh.builder();
  const Value zero = make::scalar_like(fresh, 0);
  Value cache = make::broadcast(zero, {fresh.size(0), fresh.size(1), capacity, fresh.size(3)});
  if (past) {
    expect(past.rank() == 4, "the past is ", past.type(), ", but its rank must be 4");
    Margins margins(4);
    margins.end[2] = capacity - past.size(2);
    const Value kept =
        is_below(make::unsqueeze(make::iota(builder, capacity), {1}), make::slice(places, 2, 0, 1));
    cache = make::select(kept, grow(past, margins, op::Pad::Mode::kConstant, zero), zero);
  }
  const Value indices = make::broadcast(never_negative(places, capacity), fresh.shape());
  return builder.add(op::Scatter{2, true}, {cache, indices, fresh});
}

// The queries, keys and values, which may come side by side in the first input.
std::array<Value, 3> grouped_heads(const Call& call) {
  const int64_t heads = head_count(call, "num_heads");
  const int64_t groups = head_count(call, "kv_num_heads");
  if (call.optional_input(1)) {
    return {split_heads(call.input(0), heads), split_heads(call.input(1), groups),
            split_heads(call.input(2), groups)};
  }
  const Value all = split_heads(call.input(0), heads + 2 * groups);
  return {make::slice(all, 1, 0, heads), make::slice(all, 1, heads, groups),
          make::slice(all, 1, heads + groups, groups)};
}

Results group_query_attention(const Call& call) {
  constexpr std::array kRefused{"head_sink",     "k_scale",       "v_scale",
                                "q_norm_weight", "k_norm_weight", "query_seqlens"};
  for (size_t i = 0; i < kRefused.size(); ++i) refuse_input(call, 11 + i, kRefused[i]);
  Builder& builder = call.builder();
  std::array<Value, 3> parts = grouped_heads(call);
  const Size batch = parts[0].size(0);
  const Size tokens = parts[0].size(2);
  // It changes with each step, so it is measured rather than asked for as a fact.
  const auto tracked = builder.tracked(call.scalar_input(6));
  const Size total = tracked ? (*tracked)[0] : builder.measure(call.scalar_input(6))[0];
  const Value ends = by_batch(call.input(5)) + 1;
  builder.require_equal(ends.size(0), batch, "seqlens_k does not have an entry for each sequence");

  // A first chunk starts at 0, and is padded at its end.
  const Value count = make::size(builder, tokens);
  const Value is_first = make::binary(BinaryFn::kEqual, make::size(builder, total), count);
  const Value steps = make::iota(builder, tokens);
  const Value places =
      make::select(is_first, make::size(builder, 0), ends - count) + make::unsqueeze(steps, {1});
  if (call.flag("do_rotary")) {
    Value positions = make::reshape(places, {batch, tokens});
    if (call.optional_input(9)) {
      const Value given = call.input(9, 2, 2);
      const Value start = make::slice(make::slice(given, 0, 0, 1), 1, 0, 1);
      positions = make::select(is_first, start + steps, given);
    }
    const Value cos = look_up(call.input(7, 2, 2), positions);
    const Value sin = look_up(call.input(8, 2, 2), positions);
    for (size_t i : {0U, 1U}) {
      parts[i] = rotate_heads(parts[i], cos, sin, call.flag("rotary_interleaved"));
    }
  }

  const Value past = call.optional_input(3);
  const Size capacity = past ? max(past.size(2), total) : total;
  const Value key = written_cache(past, parts[1], places, capacity);
  const Value value = written_cache(call.optional_input(4), parts[2], places, capacity);
  const Value keys = make::iota(builder, total);
  Value seen = is_below(keys, make::binary(BinaryFn::kMin, places + 1, ends));
  if (const int64_t window = call.integer("local_window_size", -1); window >= 0) {
    seen = make::binary(BinaryFn::kAnd, seen, is_below(places - keys, make::size(builder, window)));
  }
  const op::Attention op{.scale = scale_of(call, parts[0]), .softcap = call.real("softcap", 0)};
  const Value y =
      attend(op, parts[0], make::slice(key, 2, 0, total), make::slice(value, 2, 0, total),
             both_masks(score_mask(seen, key.dtype()), call.optional_input(10)));
  return {join_heads(y), key, value};
}

// ---- RotaryEmbedding

// A lone position is that of the first token.
Results fused_rotary_embedding(const Call& call) {
  if (call.real("scale", 1) != 1) fail(Code::kUnsupported, "attribute scale is not 1");
  Builder& builder = call.builder();
  const Value input = call.input(0, 3, 4);
  const Value cos = call.input(2, 2, 2);
  const int64_t given = call.integer("rotary_embedding_dim", 0);
  Value x = input;
  if (input.rank() == 3) {
    x = split_heads(input, call.integer("num_heads", 0) != 0
                               ? Size(head_count(call, "num_heads"))
                               : floor_div(input.size(2), cos.size(1) * 2));
  }
  Value positions = call.input(1, 0, 2);
  if (positions.rank() < 2) {
    positions = make::with_rank(call.scalar_input(1) + make::iota(builder, x.size(2)), 2);
  }
  const Size pairs = floor_div(given != 0 ? Size(given) : x.size(3), 2);
  builder.require_equal(cos.size(1), pairs, "there is not one angle for each pair that is rotated");
  const Value y = rotate_heads(x, look_up(cos, positions), look_up(call.input(3, 2, 2), positions),
                               call.flag("interleaved"));
  return {input.rank() == 4 ? y : join_heads(y)};
}

constexpr Operator kFusedAttentionOperators[] = {
    {"com.microsoft:Attention", projected_attention, 7,
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 qkv_hidden_sizes scale "
     "unidirectional"},
    {"com.microsoft:GroupQueryAttention", group_query_attention, 17,
     "causal=1 do_rotary k_quant_type=NONE kv_num_heads local_window_size num_heads qk_output=0 "
     "rotary_interleaved scale sliding_window_cache=0 smooth_softmax=0|-1 softcap "
     "v_quant_type=NONE"},
    {"com.microsoft:MultiHeadAttention", multi_head_attention, 10,
     "mask_filter_value num_heads scale unidirectional"},
    {"com.microsoft:RotaryEmbedding", fused_rotary_embedding, 4,
     "interleaved is_packed_batching=0 num_heads rotary_embedding_dim scale"},
};

}  // namespace

std::span<const Operator> fused_attention_operators() { return kFusedAttentionOperators; }

}  // namespace twite::onnx
