// Rows of x times panels of weights: matmul, convolution and transposed convolution.
//
// An invocation keeps a tile of kRows rows by kQuads quads in registers. kAcross neighbours read
// neighbouring weights and the same x. The rest of the workgroup takes further rows, or else shares
// out the depth and adds up at the end. With too few rows for that, more neighbours go across, in
// the same pipeline. Each workgroup along z takes a matrix.
//
// In a convolution a row is a pixel, and the depth is walked once for each tap of the window. A
// transposed one of stride s is s plain ones along each axis: each of these phases has every s-th
// output, and skips the taps that do not reach them.
#version 450
#include "common.glsl"

// The matrices are numbered along two axes, `outer` and `inner`. Strides are in elements.
layout(push_constant) uniform Push {
  ORIGIN;
  int zeros;
  float alpha, beta;
  int in_x, in_y, in_z, out_x, out_y, out_z, pad_x, pad_y, pad_z;
  int rows, columns, depth, block_steps;
  int x_first, x_row, x_outer, x_inner, x_depth;
  int y_first, y_row, y_outer, y_inner;
  uint inners;
  int w_first, w_outer;  // In matrices.
  uint w_share;          // How many neighbours along `inner` have the same weights.
};

#include "products/panels.glsl"

CONSTANT(19, int, kQuads, 1)
CONSTANT(20, bool, kTransposed, false)
CONSTANT(21, uint, kAcross, 1)
CONSTANT(22, int, kSlices, 1)  // Of the depth.

const int kLanes = kPanelQuads / kQuads;  // The invocations across a panel.

shared vec4 partial[kSlices * kAcross];

void main() {
  // The workgroup is flat, since a software device fills its vectors only along x. Its sides are
  // powers of two, and those of Tiling::workgroup.
  const uint height = min(gl_WorkGroupSize.x / kAcross,
                          kSlices > 1 ? ~0u : 1u << findMSB(uint(rows - 1) / uint(kRows)) + 1);
  const uint width = gl_WorkGroupSize.x >> findMSB(height);
  const uint down = gl_LocalInvocationID.x >> findMSB(width);
  const uint across = GROUP.x * width + (gl_LocalInvocationID.x & width - 1);
  const int slice = kSlices > 1 ? int(down) : 0;
  const uint outer = GROUP.z / inners;
  const uint inner = GROUP.z - outer * inners;
  const int panels = int(uint(columns + 4 * kPanelQuads - 1) / uint(4 * kPanelQuads));
  const int own_panel = int(across / uint(kLanes));
  const int lane = int(across) - own_panel * kLanes;
  const int first_row = kSlices > 1 ? 0 : int(GROUP.y * height + down) * kRows;
  if (kSlices == 1 && (first_row >= rows || own_panel >= panels)) return;

  const int steps = depth + 3 >> 2;
  const int blocks = kBits == 0 ? 1 : int(uint(steps + block_steps - 1) / uint(block_steps));
  const Sections sections = sections_of(kTaps * steps, blocks);
  const int matrix = w_first + int(outer) * w_outer + int(inner / w_share);
  const int panel = (matrix * panels + min(own_panel, panels - 1)) * sections.end;
  const int x_start = x_first + int(outer) * x_outer + int(inner) * x_inner;

  const ivec3 in_size = spatial(in_x, in_y, in_z, 1);
  const ivec3 out_size = spatial(out_x, out_y, out_z, 1);
  const ivec3 phase = kTransposed ? pixel_of(outer, kStride).xyz : ivec3(0);
  const uvec3 grid = kTransposed ? uvec3(out_size + kStride - 1) / uvec3(kStride) : out_size;

  ivec4 pixel[kRows];
  vec4 sum[kRows * kQuads];
  [[unroll]] for (int r = 0; r < kRows; ++r) {
    const int row = min(first_row + r, rows - 1);
    pixel[r] = kRank == 0 ? ivec4(0, 0, 0, row) : pixel_of(row, grid);
    [[unroll]] for (int q = 0; q < kQuads; ++q) sum[r * kQuads + q] = vec4(0);
  }

  [[dont_unroll]] for (int tap = 0; tap < kTaps; ++tap) {
    ivec3 shift = pixel_of(tap, uvec3(kKernelX, kKernelY, kKernelZ)).xyz * kDilation -
                  spatial(pad_x, pad_y, pad_z, 0);
    if (kTransposed) {
      const ivec3 reach = phase - shift;
      shift = reach / kStride;
      if (shift * kStride != reach) continue;
    }
    int start[kRows];  // Negative in the padding.
    [[unroll]] for (int r = 0; r < kRows; ++r) {
      const ivec3 at = pixel[r].xyz * (kTransposed ? ivec3(1) : kStride) + shift;
      const int row = ((pixel[r].w * in_size.z + at.z) * in_size.y + at.y) * in_size.x + at.x;
      start[r] = kRank == 0 ? x_start + pixel[r].w * x_row
                            : mix(-1, x_start + row * x_row, all(lessThan(uvec3(at), in_size)));
    }

    for (int block = 0; block < blocks; ++block) {
      vec4 zero[kQuads], scale[kQuads];
      int end = steps;
      if (kBits != 0) {
        end = min(end, (block + 1) * block_steps);
        [[unroll]] for (int q = 0; q < kQuads; ++q) {
          const int entry = block * kPanelQuads + q * kLanes + lane;
          zero[q] = zero_at(panel + sections.zeros, entry);
          scale[q] = scale_at(panel, entry);
        }
      }

      for (int step = block * block_steps + slice; step < end; step += kSlices) {
        const ivec4 lines = 4 * step + ivec4(0, 1, 2, 3);
        const ivec4 along = kWideIn ? lines : min(lines, depth - 1) * x_depth;
        vec4 x[kRows];
        [[unroll]] for (int r = 0; r < kRows; ++r) {
          x[r] = x_at(max(start[r], 0) + along);
          if (kRank != 0) x[r] = mix(x[r], vec4(0), bvec4(start[r] < 0));
          if (!kWideIn) x[r] = mix(vec4(0), x[r], lessThan(lines, ivec4(depth)));
        }
        [[unroll]] for (int q = 0; q < kQuads; ++q) {
          const int weights = panel + sections.weights;
          const int before = (tap * steps + step) * kPanelQuads;
          const int quad = q * kLanes + lane;
          const uvec4 codes = kBits == 0 ? uvec4(0) : codes_at(weights, before + quad);
          [[unroll]] for (int line = 0; line < 4; ++line) {
            const vec4 w = kBits == 0
                               ? vec4(w_reals[weights + 4 * before + line * kPanelQuads + quad])
                               : decoded(codes, line, zero[q], scale[q]);
            [[unroll]] for (int r = 0; r < kRows; ++r) sum[r * kQuads + q] += x[r][line] * w;
          }
        }
      }
    }
  }

  if (kSlices > 1) {  // The tile is one quad.
    partial[gl_LocalInvocationID.x] = sum[0];
    barrier();
    if (slice != 0) return;
    for (int i = 1; i < kSlices; ++i) sum[0] += partial[gl_LocalInvocationID.x + i * kAcross];
  }

  vec4 bias[kQuads];
  [[unroll]] for (int q = 0; q < kQuads; ++q) bias[q] = bias_at(panel + q * kLanes + lane);
  const int y_start = y_first + int(outer) * y_outer + int(inner) * y_inner;
  // See finish() for why this stays a loop.
  [[dont_unroll]] for (int r = 0; r < kRows; ++r) {
    int row = first_row + r;
    bool exists = row < rows;
    if (kTransposed) {
      const ivec4 own = pixel_of(row, grid);
      const ivec3 at = own.xyz * kStride + phase;
      row = ((own.w * out_size.z + at.z) * out_size.y + at.y) * out_size.x + at.x;
      exists = exists && all(lessThan(at, out_size));
    }
    [[unroll]] for (int q = 0; q < kQuads; ++q) {
      const int column = 4 * (own_panel * kPanelQuads + q * kLanes + lane);
      vec4 total = sum[q];
      [[unroll]] for (int i = 1; i < kRows; ++i) total = mix(total, sum[i * kQuads + q], bvec4(i == r));
      finish(total + bias[q], y_start + row * y_row + column, exists ? columns - column : 0);
    }
  }
}
