#version 450
// Cast, by the rules of base/tensor.h.

#include "operators/elements.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, x)
REPORTS(2)
layout(push_constant) uniform Push { ORIGIN; uint elements; };

NUMBER(2, kFrom)
NUMBER(3, kTo)  // The bits of a float are those of its fraction.

// To float16 or bfloat16, with ties to even. A device's own conversion may round otherwise.
uvec4 rounded(uvec4 bits) {
  const int dropped = 23 - kToBits;
  const uvec4 size = bits & 0x7FFFFFFFu;
  uvec4 result = (size + (size >> dropped & 1) + (1u << dropped - 1) - 1) >> dropped << dropped;
  if (kToBits == 10) {
    const vec4 subnormal = roundEven(uintBitsToFloat(size) * 16777216.0) * (1.0 / 16777216);
    result = mix(result, floatBitsToUint(subnormal), lessThan(size, uvec4(0x38800000)));
    result = mix(result, uvec4(0x7F800000), greaterThan(result, uvec4(0x477FE000)));
  }
  return mix(result | (bits ^ size), bits, greaterThan(size, uvec4(0x7F800000)));
}

void main() {
  const uint i = THREAD.x;
  if (4 * i >= elements) return;
  uvec4 bits = LOAD(x, i, true);
  // The padding must not be reported.
  bits = mix(uvec4(0), bits, lessThan(4 * i + uvec4(0, 1, 2, 3), uvec4(elements)));
  bool too_wide = false;
  if (kToFloat) {
    if (!kFromFloat) bits = floatBitsToUint(kFromSigned ? vec4(ivec4(bits)) : vec4(bits));
    if (kToBits < 23) bits = rounded(bits);
  } else if (kToBits == 1) {
    bits = min(kFromFloat ? bits << 1 : bits, 1);
  } else if (kFromFloat) {
    // The low half of the int64. A float is its mantissa times 2^(exponent - 150).
    bits = mix(bits, uvec4(0), greaterThan(bits << 1, uvec4(0xFF000000u)));
    const bvec4 negative = lessThan(ivec4(bits), ivec4(0));
    const ivec4 shift = ivec4(bits >> 23 & 0xFF) - 150;
    const uvec4 mantissa = bits & 0x7FFFFF | 0x800000;
    uvec4 whole = mantissa >> clamp(-shift, 0, 31) << clamp(shift, 0, 31);
    whole = mix(whole, uvec4(0), greaterThan(shift, ivec4(31)));
    bits = mix(whole, kTo == 64 ? uvec4(0) : -whole, negative);
    bits = mix(bits, uvec4(negative) - 1, greaterThan(shift, ivec4(39)));
    too_wide = any(greaterThan(shift, ivec4(kToSigned ? 7 : 8)));
  } else {
    too_wide = kFromSigned != kToSigned && any(lessThan(ivec4(bits), ivec4(0)));
  }
  if (!kToFloat) bits = WRAPPED(kTo, bits);
  if (kToBits == 64 && too_wide) overflow();
  STORE(y, i, bits)
}
