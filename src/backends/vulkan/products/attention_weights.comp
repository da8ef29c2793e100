// Turns rows of attention's scores into weights, in place: cap, mask and softmax. A row is padded
// to whole quads, and the padding gets zeros. kLanes invocations share a row.
#version 450
#include "common.glsl"
#include "operators/activation.glsl"

UPDATES(0, real4, scores)
READS(1, real, mask)

CONSTANT(0, bool, kMasked, false)
CONSTANT(1, bool, kCapped, false)
CONSTANT(2, uint, kLanes, 1)

layout(push_constant) uniform Push {
  ORIGIN;
  uint rows, heads, queries;
  int keys;
  int seen;  // How many keys the first query sees. Each query sees one more.
  uint mask_first, mask_batch, mask_head, mask_query, mask_key;
  float softcap;
  float unseeing;  // The weights of a query that sees no key.
};

shared vec2 partial[gl_WorkGroupSize.x];

const uint kLowestBits = 0xFF800000u;  // Minus infinity.

vec4 score_at(uint row, int quad, int visible, uint mask_row) {
  vec4 s = vec4(scores[row + quad]);
  if (kCapped) s = softcap * activate(kTanh, s / softcap, 0, 0);
  const ivec4 key = 4 * quad + ivec4(0, 1, 2, 3);
  if (kMasked) {
    const uvec4 at = mask_row + uvec4(min(key, keys - 1)) * mask_key;
    s += vec4(float(mask[at.x]), float(mask[at.y]), float(mask[at.z]), float(mask[at.w]));
  }
  return mix(uintBitsToFloat(uvec4(kLowestBits)), s, lessThan(key, ivec4(visible)));
}

// exp(s - largest), where minus infinity gives 0 and a NaN stays.
vec4 share_of(vec4 s, float largest) {
  const vec4 less = s - largest;
  const vec4 e = mix(exp_less(less, 0), less, is_nan(less));
  return mix(e, vec4(0), equal(floatBitsToUint(s), uvec4(kLowestBits)));
}

void main() {
  const uint own = min(THREAD.x / kLanes, rows - 1);
  const uint head = own / queries;
  const uint query = own - head * queries;
  const uint mask_row =
      mask_first + head / heads * mask_batch + head % heads * mask_head + query * mask_query;
  const int visible = min(seen + int(query), keys);
  const int quads = THREAD.x / kLanes < rows ? keys + 3 >> 2 : 0;
  const uint row = own * quads;
  const int lane = int(gl_LocalInvocationID.x % kLanes);

  // One sweep finds both the largest score and the sum, which shrinks whenever the largest grows.
  float largest = uintBitsToFloat(kLowestBits);
  float total = 0;
  for (int quad = lane; quad < quads; quad += int(kLanes)) {
    const vec4 s = score_at(row, quad, visible, mask_row);
    const float next = max(max(max(s.x, s.y), max(s.z, s.w)), largest);
    total = total * share_of(vec4(largest), next).x + dot(share_of(s, next), vec4(1));
    largest = next;
  }
  if (kLanes > 1) {
    const uint first = gl_LocalInvocationID.x - lane;
    partial[first + lane] = vec2(largest, total);
    barrier();
    for (uint i = 0; i < kLanes; ++i) largest = max(largest, partial[first + i].x);
    total = 0;
    for (uint i = 0; i < kLanes; ++i) {
      const vec2 other = partial[first + i];
      total += other.y * share_of(vec4(other.x), largest).x;
    }
  }
  const bool sees_none = floatBitsToUint(total) == 0;
  for (int quad = lane; quad < quads; quad += int(kLanes)) {
    const vec4 weights = share_of(score_at(row, quad, visible, mask_row), largest) / total;
    scores[row + quad] = real4(sees_none ? vec4(unseeing) : weights);
  }
}
