#version 450
// Transpose, Broadcast, Slice and Concat. The walk is over x. The result is dense, or has a gap
// after each row.

#include "operators/elements.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, x)
layout(push_constant) uniform Push { ORIGIN; WALK; uint x_first; uint y_first; uint row; uint gap; uint step; };
#include "operators/walk.glsl"

CONSTANT(3, bool, kGapped, false)
CONSTANT(4, bool, kScattered, false)  // Four elements of x lie `step` apart, and not in one word4.

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const uint from = x_first + walk(i, -1, 1);
  uvec4 bits;
  if (kWide && !kScattered) {
    bits = x_halved ? floatBitsToUint(vec4(x_reals4[from >> 2])) : x_words4[from >> 2];
  } else {
    [[unroll]] for (int k = 0; k < (kWide ? 4 : 1); ++k) bits[k] = LOAD1(x, from + k * step);
  }
  const uint to = y_first + i + (kGapped ? i / row * gap : 0);
  STORE(y, to, bits)
}
