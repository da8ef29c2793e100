#version 450
// Updates are [outer, picks, inner]. Only those of one outer and inner position can meet, so one
// invocation takes them, in order. The walk is over the result, without the axis.

#include "operators/elements.glsl"

VIEWS(UPDATES, 0, y)
READS(1, int, indices)
VIEWS(READS, 2, updates)
REPORTS(3)
layout(push_constant) uniform Push { ORIGIN; WALK; uint inner; uint picks; int size; uint stride; uint first; uint last; };
#include "operators/walk.glsl"

NUMBER(3, kType)
CONSTANT(4, uint, kCombine, 0)
CONSTANT(5, bool, kReplace, false)
CONSTANT(6, bool, kElementwise, false)
#include "operators/combine.glsl"

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const uint line = walk(i, -1, 1);
  const uint start = i / inner * picks * inner + i % inner;
  for (uint pick = first; pick < last; ++pick) {
    const uint from = start + pick * inner;
    const int index = indices[kElementwise ? from : pick];
    if (index < -size || index >= size) {
      refuse(index);
      return;
    }
    const uint to = line + uint(index < 0 ? index + size : index) * stride;
    uint bits = LOAD1(updates, from);
    if (!kReplace) bits = combine(uvec4(LOAD1(y, to)), uvec4(bits)).x;
    STORE1(y, to, bits)
  }
}
