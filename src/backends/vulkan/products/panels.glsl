// What the product and the depthwise shader share: reading panels of weights, which panels.h lays
// out, reading x, and the epilogue. The push constants come first, with `zeros`, `alpha` and `beta`.

#include "operators/activation.glsl"

WRITES(0, real4, y4)
WRITES(0, real, y1)
WRITES(0, ivec4, y4_bytes)
WRITES(0, int, y1_bytes)
READS(1, real4, x4)
READS(1, real, x1)
READS(1, ivec4, x4_bytes)
READS(1, int, x1_bytes)
READS(2, real4, w_reals)
READS(2, uvec4, w4)
READS(2, uvec2, w2)
READS(2, uint, w1)
READS(3, real4, residual4)
READS(3, real, residual1)

CONSTANT(0, int, kPanelQuads, 1)
CONSTANT(1, int, kBits, 0)  // Of a quantized weight.
CONSTANT(2, bool, kBytesIn, false)
CONSTANT(3, bool, kBytesOut, false)
CONSTANT(4, bool, kResidual, false)
CONSTANT(5, uint, kActivation, 0)
// Whether every quad of x, and of the result, is whole and aligned.
CONSTANT(6, bool, kWideIn, true)
CONSTANT(7, bool, kWideOut, true)
CONSTANT(8, int, kRank, 0)  // The number of spatial axes. x is the last of them.
CONSTANT(9, int, kKernelX, 1)
CONSTANT(10, int, kKernelY, 1)
CONSTANT(11, int, kKernelZ, 1)
CONSTANT(12, int, kStrideX, 1)
CONSTANT(13, int, kStrideY, 1)
CONSTANT(14, int, kStrideZ, 1)
CONSTANT(15, int, kDilationX, 1)
CONSTANT(16, int, kDilationY, 1)
CONSTANT(17, int, kDilationZ, 1)
CONSTANT(18, int, kRows, 1)  // Of one invocation's tile.

const ivec3 kStride = ivec3(kStrideX, kStrideY, kStrideZ);
const ivec3 kDilation = ivec3(kDilationX, kDilationY, kDilationZ);
const int kTaps = kKernelX * kKernelY * kKernelZ;

// An axis that the window lacks is a constant, and so costs no register.
ivec3 spatial(int x, int y, int z, int absent) {
  return ivec3(x, kRank > 1 ? y : absent, kRank > 2 ? z : absent);
}

// The position of the `index`th pixel, and in w its image.
ivec4 pixel_of(uint index, uvec3 size) {
  const uint line = index / size.x;
  const uint plane = line / size.y;
  const uint image = plane / size.z;
  return ivec4(uvec4(index, line, plane, image) - uvec4(uvec3(line, plane, image) * size, 0));
}

// Where a panel's sections begin, in quads, and where it ends.
struct Sections {
  int zeros;
  int weights;
  int end;
};

Sections sections_of(int steps, int blocks) {
  if (kBits == 0) return Sections(0, kPanelQuads, kPanelQuads * (1 + 4 * steps));
  const int zeros = kPanelQuads * (1 + blocks);
  const int weights = zeros + (kPanelQuads * blocks + 3 >> 2);
  return Sections(zeros, weights, weights + (kPanelQuads * steps * kBits + 7 >> 3));
}

vec4 bias_at(int quad) { return kBits == 0 ? vec4(w_reals[quad]) : uintBitsToFloat(w4[quad]); }

vec4 scale_at(int panel, int entry) { return uintBitsToFloat(w4[panel + kPanelQuads + entry]); }

vec4 zero_at(int zeros, int entry) {
  return vec4(uvec4(w1[4 * zeros + entry]) >> uvec4(0, 8, 16, 24) & 255u);
}

// A step of quantized weights, with a column in each component.
uvec4 codes_at(int weights, int entry) {
  return kBits == 8 ? w4[weights + entry] : w2[2 * weights + entry].xxyy >> uvec4(0, 16, 0, 16);
}

vec4 decoded(uvec4 codes, int line, vec4 zero, vec4 scale) {
  return (vec4(ivec4(codes >> line * kBits) & (1 << kBits) - 1) - zero) * scale;
}

// Four elements of x, less their zero point. With kWideIn, only the first place is looked at.
vec4 x_at(ivec4 at) {
  if (kBytesIn) {
    return vec4((kWideIn ? x4_bytes[at.x >> 2]
                         : ivec4(x1_bytes[at.x], x1_bytes[at.y], x1_bytes[at.z], x1_bytes[at.w])) -
                (zeros >> 16));
  }
  return kWideIn ? vec4(x4[at.x >> 2])
                 : vec4(float(x1[at.x]), float(x1[at.y]), float(x1[at.z]), float(x1[at.w]));
}

// Stores the first `count` of four sums, which hold the bias. For bytes, the sums are in steps of
// the result's grid, and alpha and beta are the ends of its range.
//
// A copy of this for each sum of a tile would be most of the shader, and of the time to compile it.
// So callers loop over the rows, and pick each by selects: an index would put the sums in memory.
void finish(vec4 sum, int at, int count) {
  if (count <= 0) return;
  if (kResidual) {
    const ivec4 i = at + min(ivec4(0, 1, 2, 3), count - 1);
    sum += kWideOut ? vec4(residual4[at >> 2])
                    : vec4(float(residual1[i.x]), float(residual1[i.y]), float(residual1[i.z]),
                           float(residual1[i.w]));
  }
  sum = kBytesOut ? clamp(roundEven(sum) + float(zeros << 16 >> 16), alpha, beta)
                  : activate(kActivation, sum, alpha, beta);
  if (kWideOut) {
    if (kBytesOut) {
      y4_bytes[at >> 2] = ivec4(sum);
    } else {
      y4[at >> 2] = real4(sum);
    }
    return;
  }
  // Beyond `count` the last one is stored again, which spares a branch for each.
  [[unroll]] for (int i = 0; i < 4; ++i) {
    if (i > 0) sum[i] = mix(sum[i], sum[max(i - 1, 0)], i >= count);
    if (kBytesOut) {
      y1_bytes[at + min(i, count - 1)] = int(sum[i]);
    } else {
      y1[at + min(i, count - 1)] = real(sum[i]);
    }
  }
}
