#version 450

#include "operators/elements.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, x)
VIEWS(READS, 2, filling)
// For each axis from the last: the result's size, x's size, and the pad at the beginning.
layout(push_constant) uniform Push { ORIGIN; uint count; uint axes[27]; };

CONSTANT(2, int, kRank, 0)
CONSTANT(3, uint, kMode, 0)
const uint kConstant = 0, kReflect = 1, kEdge = 2, kWrap = 3;

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  uint rest = i;
  uint from = 0;
  uint stride = 1;
  bool inside = true;
  [[unroll]] for (int axis = 0; axis < kRank; ++axis) {
    const uint position = rest % axes[3 * axis];
    const uint size = axes[3 * axis + 1];
    const uint begin = axes[3 * axis + 2];
    rest /= axes[3 * axis];
    uint index = position - begin;
    if (kMode == kConstant) {
      inside = inside && index < size;
    } else if (kMode == kEdge) {
      index = clamp(int(index), 0, int(size) - 1);
    } else {
      const uint period = kMode == kWrap ? size : max(2 * size - 2, 1);
      index = (position + period - begin % period) % period;
      if (index >= size) index = period - index;
    }
    from += index * stride;
    stride *= size;
  }
  const uvec4 bits = inside ? LOAD(x, from, kWide) : uvec4(LOAD1(filling, 0));
  STORE(y, i, bits)
}
