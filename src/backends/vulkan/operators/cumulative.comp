#version 450
// Each invocation takes the steps from `first` to `last` along one line of [outer, size, inner].

#include "operators/elements.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, x)
UPDATES(2, uint, carried)
REPORTS(3)
layout(push_constant) uniform Push { ORIGIN; uint count; uint size; uint inner; uint identity; uint first; uint last; };

NUMBER(2, kType)
CONSTANT(3, uint, kCombine, 0)
CONSTANT(4, bool, kExclusive, false)
CONSTANT(5, bool, kReverse, false)
#include "operators/combine.glsl"

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const uint start = i / inner * size * inner + i % inner;
  uint total = first == 0 ? identity : carried[i];
  for (uint step = first; step < last; ++step) {
    const uint at = start + (kReverse ? size - 1 - step : step) * inner;
    const uint before = total;
    total = combine(uvec4(total), uvec4(LOAD1(x, at))).x;
    const uint bits = kExclusive ? before : total;
    STORE1(y, at, bits)
  }
  carried[i] = total;
}
