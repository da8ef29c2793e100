#version 450
// Each invocation has a span of x. First it counts its nonzero elements, and with kPlace it writes
// their positions after those of the earlier spans.

#include "operators/elements.glsl"

WRITES(0, uint, y)
VIEWS(READS, 1, x)
UPDATES(2, uint, counts)
WRITES(3, uint, total)
layout(push_constant) uniform Push { ORIGIN; uint count; uint elements; uint span; };

NUMBER(2, kType)
CONSTANT(3, bool, kPlace, false)

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  uint found = 0;
  for (uint earlier = 0; kPlace && earlier < i; ++earlier) found += counts[earlier];
  for (uint at = i * span; at < min(i * span + span, elements); ++at) {
    if (!kPlace) y[at] = 0;
    if (LOAD1(x, at) << int(kTypeFloat) == 0) continue;
    if (kPlace) y[found] = at;
    ++found;
  }
  if (!kPlace) {
    counts[i] = found;
  } else if (i + 1 == count) {
    total[0] = found;
  }
}
