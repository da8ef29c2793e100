#version 450

#include "operators/elements.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, condition)
VIEWS(READS, 2, a)
VIEWS(READS, 3, b)
layout(push_constant) uniform Push { ORIGIN; BROADCASTING; };
#include "operators/broadcast.glsl"

CONSTANT(3, uint, kConditionMask, 0)
CONSTANT(4, uint, kAMask, 0)
CONSTANT(5, uint, kBMask, 0)

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const uvec3 at = uvec3(place(kConditionMask, i), place(kAMask, i), place(kBMask, i));
  const uvec4 chosen =
      is_wide(kConditionMask) ? condition_words4[at.x] : uvec4(condition_words[at.x]);
  const uvec4 bits = mix(LOAD(a, at.y, is_wide(kAMask)), LOAD(b, at.z, is_wide(kBMask)),
                         equal(chosen, uvec4(0)));
  STORE(y, i, bits)
}
