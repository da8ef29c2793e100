#version 450
// Softmax and Normalize, along the middle of [outer, size, inner]. The invocations along x share a
// line. It is read three times, and all but the first find it in the cache.

#include "operators/elements.glsl"
#include "operators/functions.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, x)
layout(push_constant) uniform Push { ORIGIN; uint count; uint size; uint inner; float epsilon; };

CONSTANT(2, uint, kKind, 0)
CONSTANT(3, bool, kAlong, false)  // Whether four elements are of one line, and not of four.
const uint kSoftmax = 0, kLogSoftmax = 1, kCentered = 2, kUncentered = 3;

const uint kTeam = gl_WorkGroupSize.x;
shared vec4 partial[gl_WorkGroupSize.x * gl_WorkGroupSize.y];

vec4 join(vec4 a, vec4 b, bool largest) { return largest ? max(a, b) : a + b; }

// The sum or the largest over the line, for all who share it.
vec4 over_line(vec4 own, bool largest) {
  if (kAlong) {
    own = join(own, own.yxwz, largest);
    own = join(own, own.zwxy, largest);
  }
  if (kTeam == 1) return own;
  const uint me = gl_LocalInvocationIndex;
  [[unroll]] for (uint distance = 1; distance < kTeam; distance *= 2) {
    partial[me] = own;
    barrier();
    own = join(own, partial[me ^ distance], largest);
    barrier();
  }
  return own;
}

vec4 load(uint at) { return uintBitsToFloat(LOAD(x, at, kWide)); }

void main() {
  // Those past the end repeat the last line, since all must reach the barriers.
  const uint own = GROUP.x * gl_WorkGroupSize.y + gl_LocalInvocationID.y;
  const uint line = min(own, count - 1);
  const uint start = line / inner * size * inner + line % inner;
  const uint first = start + gl_LocalInvocationID.x * inner;
  const uint end = start + size * inner;
  const uint step = kTeam * inner;
  const bool softmax = kKind <= kLogSoftmax;
  const float share = (kAlong ? 0.25 : 1.0) / float(size);

  // The largest element, or the mean. That is summed as distances from one element, which are small.
  vec4 shift = vec4(0);
  if (kKind != kUncentered) {
    vec4 pivot = load(start);
    if (kAlong) pivot = pivot.xxxx;
    if (softmax) shift = pivot;
    for (uint at = first; at < end; at += step) {
      shift = join(shift, load(at) - (softmax ? vec4(0) : pivot), softmax);
    }
    shift = over_line(shift, softmax);
    if (!softmax) shift = shift * share + pivot;
  }

  // The largest elements' ones stay out of a sum whose logarithm is wanted, where they would round a
  // small rest away.
  vec4 sum = vec4(0);
  vec4 ones = vec4(0);
  for (uint at = first; at < end; at += step) {
    const vec4 t = load(at) - shift;
    const vec4 one = vec4(equal(t, vec4(0))) * float(kKind == kLogSoftmax);
    sum += softmax ? mix(exp_less(t, 0) - one, t, is_nan(t)) : t * t;
    ones += one;
  }
  sum = over_line(sum, false);
  vec4 factor = 1 / (softmax ? sum : sqrt(sum * share + epsilon));
  if (kKind == kLogSoftmax) {
    factor = mix(logarithm(sum + (over_line(ones, false) - 1), true), sum, is_nan(sum));
  }

  if (own != line) return;
  for (uint at = first; at < end; at += step) {
    const vec4 t = load(at) - shift;
    const uvec4 bits =
        floatBitsToUint(kKind == kLogSoftmax ? t - factor : (softmax ? exp_less(t, 0) : t) * factor);
    STORE(y, at, bits)
  }
}
