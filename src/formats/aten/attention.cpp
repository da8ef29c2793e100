// Scaled dot-product attention, and the fused layers of torch.nn that are built on it.
#include <cmath>

#include "formats/aten/algebra.h"
#include "graph/decompose.h"

namespace twite::aten {
namespace {

float scale_for_depth(Value query) {
  const int64_t depth = query.builder().constant_size(query.size(-1), "the depth of a head");
  return static_cast<float>(1 / std::sqrt(static_cast<double>(depth)));
}

// A bool mask as the floats to add. `hides` is the value that shuts a key out.
Value additive_mask(Value mask, Value query, bool hides) {
  if (mask.dtype() != DType::kBool) return like(mask, query);
  return choose(mask, make::scalar_like(query, hides ? -kInf : 0), hides ? 0 : -kInf);
}

// The axes before the heads broadcast, and become one.
Results dot_product_attention(const Call& call) {
  Builder& builder = call.builder();
  std::vector<Value> operands{call.tensor("query", 2), call.tensor("key", 2),
                              call.tensor("value", 2)};
  for (const char* name : {"attn_mask", "attn_bias"}) {
    if (call.has(name)) operands.push_back(additive_mask(call.tensor(name), operands[0], false));
  }
  int rank = 0;
  for (Value operand : operands) rank = std::max(rank, operand.rank());
  const int inner = std::max(rank, 4);
  Shape batch;
  for (Value& operand : operands) operand = make::with_rank(operand, inner);
  for (size_t i = 0; i < 3; ++i) {
    batch = make::broadcast_shapes(builder, batch, sizes_between(operands[i], 0, inner - 3));
  }
  const Size key_heads =
      make::broadcast_shapes(builder, {operands[1].size(-3)}, {operands[2].size(-3)})[0];
  for (size_t i = 0; i < operands.size(); ++i) {
    Value& operand = operands[i];
    Shape rest = sizes_between(operand, inner - 3, inner);
    if (i == 3 && (inner == 4 || product(sizes_between(operand, 0, inner - 3)) == 1)) {
      if (inner > 4) operand = make::reshape(operand, joined({1}, rest));
      continue;
    }
    if (i == 1 || i == 2 || (i == 0 && rest[0] == 1)) rest[0] = key_heads;
    operand = make::reshape(make::broadcast(operand, joined(batch, rest)),
                            joined({product(batch)}, rest));
  }
  op::Attention attention{call.has("scale") ? static_cast<float>(call.real("scale"))
                                            : scale_for_depth(operands[0])};
  if (call.flag("is_causal")) attention.causal = 0;
  const op::Dropout dropout{call.share("dropout_p")};
  const Value y = dropout.share == 0
                      ? builder.add(attention, operands)
                      : attention_with_dropout(attention, operands, dropout, call.random_key());
  Shape shape = joined(batch, sizes_between(y, 1, 4));
  shape.erase(shape.begin(), shape.end() - rank);
  return {make::reshape(y, shape)};
}

// [batch, length, features] each. Gives the weights too, if asked.
Results multi_head(const Call& call, std::array<Value, 3> inputs, int64_t heads, bool weights) {
  Builder& builder = call.builder();
  expect(heads > 0, "it has ", heads, " heads");
  const Size width = call.size("embed_dim");
  std::vector<Value> operands;
  for (int i = 0; i < 3; ++i) {
    const Value x = affine(inputs[i], make::slice(call.tensor("qkv_weight"), 0, width * i, width),
                           make::slice(call.tensor("qkv_bias"), 0, width * i, width));
    operands.push_back(make::move_axis(
        make::reshape(x, {x.size(0), x.size(1), heads, floor_div(width, heads)}), 2, 1));
  }
  if (call.has("mask")) {
    constexpr int64_t kHidesPadding = 1;  // Then it is [batch, keys].
    Value mask = additive_mask(truth_of(call.tensor("mask")), operands[0], true);
    if (mask.rank() == 2 && call.has("mask_type") && call.integer("mask_type") == kHidesPadding) {
      mask = make::unsqueeze(mask, {1, 2});
    }
    operands.push_back(make::with_rank(mask, 4));
  }
  const op::Attention attention{.scale = scale_for_depth(operands[0]), .zero_masked_rows = false};
  const Value y =
      make::reshape(make::move_axis(builder.add(attention, operands), 1, 2), inputs[0].shape());
  Results results{affine(y, call.tensor("proj_weight"), call.tensor("proj_bias"))};
  if (!weights) return results;
  Value scores =
      builder.add(op::MatMul{.transpose_b = true}, {operands[0], operands[1]}) * attention.scale;
  if (call.has("mask")) scores = scores + operands[3];
  results.push_back(builder.add(op::Softmax{3}, {scores}));
  return results;
}

Results multi_head_attention(const Call& call) {
  Results results = multi_head(
      call, {call.tensor("query", 3, 3), call.tensor("key", 3, 3), call.tensor("value", 3, 3)},
      call.integer("num_head"), call.flag("need_weights"));
  if (results.size() > 1 && call.flag("average_attn_weights")) {
    results[1] = make::squeeze(make::reduce(results[1], Reduction::kMean, {1}), {1});
  }
  return results;
}

Results encoder_layer(const Call& call) {
  const bool norm_first = call.flag("norm_first");
  const auto residual = [&](Value x, const char* weight, const char* bias, auto block) {
    const auto norm = [&](Value v) {
      const op::Normalize op{{2}, static_cast<float>(call.real("eps"))};
      return call.builder().add(op, {v}) * call.tensor(weight) + call.tensor(bias);
    };
    return norm_first ? x + block(norm(x)) : norm(x + block(x));
  };
  const Value attended = residual(
      call.tensor("src", 3, 3), "norm_weight_1", "norm_bias_1",
      [&](Value x) { return multi_head(call, {x, x, x}, call.integer("num_heads"), false)[0]; });
  return {residual(attended, "norm_weight_2", "norm_bias_2", [&](Value x) {
    x = affine(x, call.tensor("ffn_weight_1"), call.tensor("ffn_bias_1"));
    x = call.flag("use_gelu") ? make::map(x, UnaryFn::kGelu) : clipped(x, 0, kInf);
    return affine(x, call.tensor("ffn_weight_2"), call.tensor("ffn_bias_2"));
  })};
}

constexpr Operator kAttentionOperators[] = {
    {"_native_multi_head_attention", multi_head_attention,
     "query key value embed_dim num_head qkv_weight qkv_bias proj_weight proj_bias mask=None "
     "need_weights=True average_attn_weights=True mask_type=None"},
    {"_scaled_dot_product_attention_math", dot_product_attention,
     "query key value attn_mask=None dropout_p=0 is_causal=False dropout_mask==None scale=None "
     "enable_gqa=False"},
    {"_scaled_dot_product_efficient_attention", dot_product_attention,
     "query key value attn_bias compute_log_sumexp dropout_p=0 is_causal=False scale=None"},
    {"_scaled_dot_product_flash_attention_for_cpu", dot_product_attention,
     "query key value dropout_p=0 is_causal=False attn_mask=None scale=None"},
    {"_transformer_encoder_layer_fwd", encoder_layer,
     "src embed_dim num_heads qkv_weight qkv_bias proj_weight proj_bias use_gelu norm_first eps "
     "norm_weight_1 norm_bias_1 norm_weight_2 norm_bias_2 ffn_weight_1 ffn_bias_1 ffn_weight_2 "
     "ffn_bias_2 mask=None mask_type=None"},
    {"scaled_dot_product_attention", dot_product_attention,
     "query key value attn_mask=None dropout_p=0 is_causal=False scale=None enable_gqa=False"},
};

}  // namespace

std::span<const Operator> attention_operators() { return kAttentionOperators; }

}  // namespace twite::aten
