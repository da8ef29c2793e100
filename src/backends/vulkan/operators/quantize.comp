#version 450
// Quantize and Dequantize. The walk finds each element's scale and zero point.

#include "operators/elements.glsl"
#include "operators/activation.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, x)
VIEWS(READS, 2, scales)
READS(3, int, zero_points)
layout(push_constant) uniform Push { ORIGIN; WALK; uint block; float least; float most; };
#include "operators/walk.glsl"

CONSTANT(3, int, kBlockAxis, -1)
CONSTANT(4, bool, kQuantize, false)

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const uint entry = walk(i, kBlockAxis, block);
  const float scale = uintBitsToFloat(LOAD1(scales, entry));
  const float zero_point = float(zero_points[entry]);
  uvec4 bits = LOAD(x, i, kWide);
  if (kQuantize) {
    const vec4 steps = uintBitsToFloat(bits) / scale;
    bits = uvec4(ivec4(mix(clamp(roundEven(steps) + zero_point, least, most), vec4(0), is_nan(steps))));
  } else {
    precise vec4 reals = (vec4(ivec4(bits)) - zero_point) * scale;
    bits = floatBitsToUint(reals);
  }
  STORE(y, i, bits)
}
