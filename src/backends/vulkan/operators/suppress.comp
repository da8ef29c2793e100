#version 450
// Non-maximum suppression of the 64 candidates from `first` on, by one workgroup for each image and
// class. Each is compared with the boxes that are kept already, and then with the better of the 64.

#include "operators/elements.glsl"

// For each line, `size` indices by falling score, whose beginning becomes those that are kept. Then
// for each line, how many are.
UPDATES(0, uint, state)
VIEWS(READS, 1, reals)
READS(2, int, most)
REPORTS(3)
layout(push_constant) uniform Push { ORIGIN; uint boxes; uint scores; uint overlap_at; uint score_at; uint lines; uint classes; uint size; uint first; };

shared uint indices[64];  // All ones for a candidate that is out.
shared uvec2 hidden_by[64];

float real_at(uint at) { return uintBitsToFloat(LOAD1(reals, at)); }

vec4 box_at(uint index) {
  const uint at = boxes / 4 + GROUP.x / classes * size + index;
  const vec4 corners = uintBitsToFloat(LOAD(reals, at, true));
  return vec4(min(corners.xy, corners.zw), max(corners.xy, corners.zw));
}

void main() {
  const uint me = gl_LocalInvocationID.x;
  const uint start = GROUP.x * size;
  const uint count_at = lines * size + GROUP.x;
  uint kept = first == 0 ? 0 : state[count_at];
  const float overlap = real_at(overlap_at);
  // The CPU then words the error, which holds a float.
  if (floatBitsToUint(overlap) > 0x3F800000 && overlap != 0) overflow();

  uint index = ~0u;
  if (first + me < size && int(kept) < most[0]) {
    index = state[start + first + me];
    const uint score = order_key(LOAD1(reals, scores + start + index), true, true);
    if (score == ~0u || score <= order_key(LOAD1(reals, score_at), true, true)) index = ~0u;
  }
  indices[me] = index;
  barrier();

  uvec2 hiders = uvec2(0);
  const vec4 own = box_at(index == ~0u ? 0 : index);
  for (uint k = 0; index != ~0u && k < kept + me; ++k) {
    const uint other = k < kept ? state[start + k] : indices[k - kept];
    if (other == ~0u) continue;
    const vec4 box = box_at(other);
    const vec2 sides = min(own.zw, box.zw) - max(own.xy, box.xy);
    precise float both = sides.x * sides.y;
    precise float either =
        (box.z - box.x) * (box.w - box.y) + (own.z - own.x) * (own.w - own.y) - both;
    if (!(min(sides.x, sides.y) > 0 && both / either > overlap)) continue;
    if (k < kept) {
      index = ~0u;
    } else {
      hiders[(k - kept) / 32] |= 1u << (k - kept) % 32;
    }
  }
  barrier();
  indices[me] = index;
  hidden_by[me] = hiders;
  memoryBarrierBuffer();
  barrier();

  if (me != 0) return;
  uvec2 chosen = uvec2(0);
  for (uint k = 0; k < 64 && int(kept) < most[0]; ++k) {
    if (indices[k] == ~0u || (hidden_by[k] & chosen) != uvec2(0)) continue;
    chosen[k / 32] |= 1u << k % 32;
    state[start + kept++] = indices[k];
  }
  state[count_at] = kept;
}
