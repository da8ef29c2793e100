#version 450
#include "common.glsl"

WRITES(0, uvec4, target)
READS(1, uvec4, source)
layout(push_constant) uniform Push { ORIGIN; uint count; };

void main() {
  const uint i = THREAD.x;
  if (i < count) target[i] = source[i];
}
