#include "formats/onnx/heads.h"

#include <array>
#include <cmath>
#include <limits>

namespace twite::onnx {

int64_t head_count(const Call& call, const char* attribute) {
  const int64_t heads = call.integer(attribute);
  expect(heads >= 1 && heads <= kMaxSymbolValue, "attribute ", attribute, " is ", heads,
         ", which is no number of heads");
  return heads;
}

Value split_heads(Value x, const Size& heads) {
  expect(x.rank() == 3, x.type(), " is not [batch, tokens, heads * depth]");
  const Size depth = floor_div(x.size(2), heads);
  x.builder().require_equal(depth * heads, x.size(2), "a width does not divide among the heads");
  return make::transpose(make::reshape(x, {x.size(0), x.size(1), heads, depth}), {0, 2, 1, 3});
}

Value join_heads(Value x) {
  return make::reshape(make::transpose(x, {0, 2, 1, 3}),
                       {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

Value repeat_heads(Value x, const Size& heads) {
  Shape shape = x.shape();
  if (shape[1] == heads) return x;
  const Size times = floor_div(heads, shape[1]);
  x.builder().require_equal(times * shape[1], heads, "the heads do not form equal groups");
  Shape grouped = shape;
  grouped.insert(grouped.begin() + 2, times);
  shape[1] = heads;
  return make::reshape(make::broadcast(make::unsqueeze(x, {2}), grouped), shape);
}

Value after_past(Value past, Value x) { return past ? make::concat(std::array{past, x}, 2) : x; }

float default_scale(Value query) {
  const int64_t depth = query.builder().constant_size(query.size(-1), "the depth of a head");
  return static_cast<float>(1 / std::sqrt(static_cast<double>(std::max<int64_t>(depth, 1))));
}

Value score_mask(Value seen, DType dtype, double unseen) {
  Builder& builder = seen.builder();
  return make::select(seen, make::scalar(builder, dtype, 0), make::scalar(builder, dtype, unseen));
}

Value score_mask(Value seen, DType dtype) {
  return score_mask(seen, dtype, -std::numeric_limits<double>::infinity());
}

Value both_masks(Value a, Value b) {
  if (a && b) return a + b;
  return a ? a : b;
}

Value attend(const op::Attention& op, Value query, Value key, Value value, Value mask) {
  std::vector<Value> operands{query, key, value};
  if (mask) operands.push_back(make::with_rank(mask, 4));
  return make::innermost(operands).add(op, operands);
}

Value rotate_heads(Value x, Value cos, Value sin, bool interleaved) {
  expect(cos.rank() == 3 && sin.rank() == 3, "the angles are ", cos.type(), " and ", sin.type(),
         ", but must be [batch, tokens, pairs]");
  Builder& builder = x.builder();
  const Size width = cos.size(2) * 2;
  builder.require_at_most(width, x.size(3), "there are more angles than a head has pairs");
  const auto for_both = [&](Value angles) {
    const Value each = make::unsqueeze(angles, {interleaved ? 3 : 2});
    const Value twice = make::concat(std::array{each, each}, interleaved ? 3 : 2);
    return make::reshape(twice, {angles.size(0), 1, angles.size(1), width});
  };
  const Value turned = builder.add(op::Rotary{interleaved},
                                   {make::slice(x, 3, 0, width), for_both(cos), for_both(sin)});
  if (width == x.size(3)) return turned;
  return make::concat(std::array{turned, make::slice(x, 3, width, x.size(3) - width)}, 3);
}

}  // namespace twite::onnx
