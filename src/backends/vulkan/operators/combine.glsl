// One step of a reduction. The includer has NUMBER kType, kCombine and REPORTS.

#include "operators/activation.glsl"

// The values of Reduction. A mean is a sum here.
const uint kSum = 0, kProduct = 2, kLeast = 3, kMost = 4;

uvec4 combine(uvec4 a, uvec4 b) {
  if (kTypeFloat) {
    const vec4 x = uintBitsToFloat(a);
    const vec4 y = uintBitsToFloat(b);
    if (kCombine == kSum) return floatBitsToUint(x + y);
    if (kCombine == kProduct) return floatBitsToUint(x * y);
    const vec4 extreme = kCombine == kLeast ? min(x, y) : max(x, y);
    return mix(mix(floatBitsToUint(extreme), a, is_nan(x)), b, is_nan(y));
  }
  const uint flip = kTypeSigned ? 0x80000000u : 0;
  if (kCombine == kLeast) return min(a ^ flip, b ^ flip) ^ flip;
  if (kCombine == kMost) return max(a ^ flip, b ^ flip) ^ flip;
  // Such integers are never wide.
  if (kTypeBits == 64 && overflows(kCombine == kProduct, a.x, b.x, kTypeSigned)) overflow();
  const uvec4 result = kCombine == kSum ? a + b : a * b;
  return WRAPPED(kType, result);
}
