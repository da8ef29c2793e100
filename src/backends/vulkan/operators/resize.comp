#version 450
// Resamples two axes of [outer, rows, between, columns, inner], by the tables of graph/resample.h.

#include "operators/elements.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, x)
// Each tap is an index, which is negative for a result that is outside, and the bits of a weight.
// Those of the columns come first.
READS(2, ivec2, taps)
struct Axis { uint size; uint positions; uint taps; };
layout(push_constant) uniform Push { ORIGIN; uint count; uint inner; uint between; Axis columns; Axis rows; uint outside; float least; float most; };

CONSTANT(2, uint, kBlend, 0)
const uint kCopy = 0, kFloats = 1, kRounded = 2, kTruncated = 3;

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const uint pixel = i / inner;
  const uint line = pixel / columns.positions;
  const uint row = line / between;
  const uint outer = row / rows.positions;
  const uint column_taps = (pixel - line * columns.positions) * columns.taps;
  const uint row_taps = columns.positions * columns.taps + (row - outer * rows.positions) * rows.taps;
  uvec4 bits;
  vec4 sum = vec4(0);
  bool inside = true;
  for (uint r = 0; r < (kBlend == kCopy ? 1 : rows.taps); ++r) {
    const ivec2 down = taps[row_taps + r];
    const uint start = ((outer * rows.size + max(down.x, 0)) * between + line - row * between) * columns.size;
    for (uint c = 0; c < (kBlend == kCopy ? 1 : columns.taps); ++c) {
      const ivec2 across = taps[column_taps + c];
      const uint from = (start + max(across.x, 0)) * inner + i - pixel * inner;
      inside = (down.x | across.x) >= 0;
      bits = LOAD(x, from, kWide);
      sum += (kBlend == kFloats ? uintBitsToFloat(bits) : vec4(ivec4(bits))) *
             (intBitsToFloat(down.y) * intBitsToFloat(across.y));
    }
  }
  if (kBlend == kFloats) {
    bits = floatBitsToUint(sum);
  } else if (kBlend != kCopy) {
    vec4 whole = roundEven(sum);
    // The weights' sum may fall just short of 1, which must not darken a flat area.
    if (kBlend == kTruncated) whole = mix(whole, trunc(sum), greaterThan(abs(sum - whole), abs(sum) * 1e-6));
    bits = uvec4(ivec4(clamp(whole, least, most)));
  }
  if (!inside) bits = uvec4(outside);
  STORE(y, i, bits)
}
