#version 450
// Chooses among [outer, terms, inner] candidates, in parts as reduce.comp does. A candidate is an
// index along the axis of x, which is [outer, size, inner].

#include "operators/elements.glsl"

WRITES(0, uint, y)
VIEWS(READS, 1, x)
READS(2, uint, candidates)
layout(push_constant) uniform Push { ORIGIN; uint count; uint terms; uint inner; uint parts; uint size; };

NUMBER(2, kType)
CONSTANT(3, bool, kLargest, true)
CONSTANT(4, bool, kLast, false)
CONSTANT(5, bool, kAll, true)  // Every index is a candidate, and none is stored.

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const uint row = i / inner;
  const uint outer = row / parts;
  const uint column = i % inner;
  uint best = kLast ? 0 : ~0u;
  uint best_merit = 0;
  for (uint term = row % parts; term < terms; term += parts) {
    const uint index = kAll ? term : candidates[(outer * terms + term) * inner + column];
    const uint from = (outer * size + index) * inner + column;
    const uint key = order_key(LOAD1(x, from), kTypeFloat, kTypeSigned);
    const uint merit = kLargest || (kTypeFloat && key == ~0u) ? key : ~key;
    if (merit > best_merit || (merit == best_merit && index > best == kLast)) {
      best = index;
      best_merit = merit;
    }
  }
  y[i] = best;
}
