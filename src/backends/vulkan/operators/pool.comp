#version 450
// Pool over three axes, of which the first may have size 1. An invocation gives one pixel's
// channel, or four.

#include "operators/elements.glsl"
#include "operators/activation.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, x)
struct Axis { int size; uint positions; int stride; int dilation; int pad_begin; int padded_end; };
layout(push_constant) uniform Push { ORIGIN; uint count; uint channels; uint identity; Axis depth; Axis height; Axis width; };

NUMBER(2, kType)  // Integers only for kMax and kArgMax.
CONSTANT(3, uint, kKind, 0)
CONSTANT(4, bool, kDeep, false)
CONSTANT(5, int, kDepth, 1)
CONSTANT(6, int, kHeight, 1)
CONSTANT(7, int, kWidth, 1)
const uint kMax = 0, kSum = 1, kMean = 2, kMeanWithPadding = 3, kArgMax = 4;

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const uint pixel = i / channels;
  const uint row = pixel / width.positions;
  const uint plane = row / height.positions;
  const uint image = kDeep ? plane / depth.positions : plane;
  const ivec3 sizes = ivec3(width.size, height.size, depth.size);
  const ivec3 position = ivec3(pixel - row * width.positions, row - plane * height.positions,
                               kDeep ? plane - image * depth.positions : 0);
  const ivec3 corner = position * ivec3(width.stride, height.stride, depth.stride) -
                       ivec3(width.pad_begin, height.pad_begin, depth.pad_begin);
  const uint start = image * sizes.x * sizes.y * sizes.z * channels + (i - pixel * channels);

  uvec4 bits = uvec4(identity);
  uvec4 best = uvec4(~0u);
  int taps = 0;
  for (int d = 0; d < kDepth; ++d) {
    for (int h = 0; h < kHeight; ++h) {
      for (int w = 0; w < kWidth; ++w) {
        const ivec3 tap = corner + ivec3(w * width.dilation, h * height.dilation, d * depth.dilation);
        const bool inside = all(lessThan(uvec3(tap), uvec3(sizes)));
        const ivec3 ends = ivec3(width.padded_end, height.padded_end, depth.padded_end);
        taps += int(kKind == kMean ? inside : all(lessThan(tap, ends)));
        if (!inside) continue;
        const uint spot = (tap.z * sizes.y + tap.y) * sizes.x + tap.x;
        const uint from = start + spot * channels;
        const uvec4 next = LOAD(x, from, kWide);
        const vec4 a = uintBitsToFloat(bits);
        const vec4 b = uintBitsToFloat(next);
        if (kKind == kArgMax) {
          // It is never wide.
          const uint key = order_key(next.x, kTypeFloat, kTypeSigned);
          if (best.x == ~0u || key > bits.x) {
            best.x = spot;
            bits.x = key;
          }
        } else if (kKind != kMax) {
          bits = floatBitsToUint(a + b);
        } else if (kTypeFloat) {
          bits = mix(mix(floatBitsToUint(max(a, b)), bits, is_nan(a)), next, is_nan(b));
        } else {
          bits = uvec4(max(ivec4(bits), ivec4(next)));
        }
      }
    }
  }
  if (kKind == kArgMax) bits = best;
  if (kKind == kMean || kKind == kMeanWithPadding) {
    bits = floatBitsToUint(uintBitsToFloat(bits) / float(max(taps, 1)));
  }
  STORE(y, i, bits)
}
