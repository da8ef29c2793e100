// What the attention operators of all domains share.
#pragma once

#include "formats/onnx/call.h"

namespace twite::onnx {

// A number of heads, which the attribute must give.
int64_t head_count(const Call& call, const char* attribute);

// From [batch, tokens, heads * depth] to [batch, heads, tokens, depth], and back.
Value split_heads(Value x, const Size& heads);
Value join_heads(Value x);

// Each head of x [batch, heads, ...] repeated in place, so that there are `heads` of them.
Value repeat_heads(Value x, const Size& heads);

// The new keys or values after those of the past, if there are any.
Value after_past(Value past, Value x);

// 1 / sqrt(the depth of the query's heads).
float default_scale(Value query);

// A mask of `dtype` to add to the scores: 0 where `seen` holds, and otherwise `unseen`.
Value score_mask(Value seen, DType dtype, double unseen);
Value score_mask(Value seen, DType dtype);  // With -infinity.

// The sum of two masks, of which either may be absent.
Value both_masks(Value a, Value b);

// The mask may be absent, and may lack axes in front.
Value attend(const op::Attention& op, Value query, Value key, Value value, Value mask);

// x [batch, heads, tokens, depth], with the first 2 * pairs elements of each head rotated by angles
// whose `cos` and `sin` are [batch or 1, tokens, pairs].
Value rotate_heads(Value x, Value cos, Value sin, bool interleaved);

}  // namespace twite::onnx
