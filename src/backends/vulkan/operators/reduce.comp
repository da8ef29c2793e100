#version 450
// Folds [outer, terms, inner] to [outer, parts, inner]. Neighbouring parts take neighbouring terms.

#include "operators/elements.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, x)
REPORTS(2)
layout(push_constant) uniform Push { ORIGIN; uint count; uint terms; uint inner; uint parts; uint identity; uint divisor; };

NUMBER(2, kType)
CONSTANT(3, uint, kCombine, 0)
CONSTANT(4, bool, kDivides, false)
#include "operators/combine.glsl"

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const uint row = i / inner;
  const uint start = row / parts * terms * inner + i % inner;
  uvec4 bits = uvec4(identity);
  for (uint term = row % parts; term < terms; term += parts) {
    const uint from = start + term * inner;
    bits = combine(bits, LOAD(x, from, kWide));
  }
  if (kDivides) {
    if (kTypeFloat) {
      bits = divisor == 0 ? uvec4(0x7FC00000) : floatBitsToUint(uintBitsToFloat(bits) / float(divisor));
    } else {
      bits = kTypeSigned ? uvec4(ivec4(bits) / int(max(divisor, 1))) : bits / max(divisor, 1);
    }
  }
  // The least of no int64 is not an int32.
  if (kTypeBits == 64 && kCombine >= kLeast && terms == 0) overflow();
  STORE(y, i, bits)
}
