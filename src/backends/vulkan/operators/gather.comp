#version 450
// The walk is over x, and stands still along the indices' axes.

#include "operators/elements.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, x)
READS(2, int, indices)
REPORTS(3)
layout(push_constant) uniform Push { ORIGIN; WALK; uint inner; uint picks; int size; int least; uint stride; };
#include "operators/walk.glsl"

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const int index = indices[i / inner % picks];
  uvec4 bits = uvec4(0);
  if (index < least || index >= size) {
    refuse(index);
  } else {
    const uint from = walk(i, -1, 1) + uint(index < 0 ? index + size : index) * stride >> (kWide ? 2 : 0);
    bits = LOAD(x, from, kWide);
  }
  STORE(y, i, bits)
}
