// A convolution in which each output channel reads one input channel.
//
// An invocation has a quad of channels for kRows pixels of a line, so an input that it loads serves
// every pixel whose window covers it. The weights are a matrix whose depth is the taps.
#version 450
#include "common.glsl"

layout(push_constant) uniform Push {
  ORIGIN;
  int zeros;
  float alpha, beta;
  int in_x, in_y, in_z, out_x, out_y, out_z, pad_x, pad_y, pad_z;
  uint tiles;
  int in_channels, channels;
};

#include "products/panels.glsl"

void main() {
  if (THREAD.x >= tiles) return;
  const uint quads = channels + 3 >> 2;
  const uint strip = THREAD.x / quads;
  const int quad = int(THREAD.x - strip * quads);
  const ivec3 in_size = spatial(in_x, in_y, in_z, 1);
  const uint strips_across = uint(out_x + kRows - 1) / uint(kRows);
  const ivec3 grid = spatial(int(strips_across), out_y, out_z, 1);
  const ivec4 pixel = pixel_of(strip, grid) * ivec4(kRows, 1, 1, 1);
  const ivec3 corner = pixel.xyz * kStride - spatial(pad_x, pad_y, pad_z, 0);
  ivec4 sources = 4 * quad + ivec4(0, 1, 2, 3);
  if (!kWideIn) sources = min(sources, channels - 1) / (channels / in_channels);

  const Sections sections = sections_of(kTaps + 3 >> 2, 1);
  const int own_panel = int(uint(quad) / uint(kPanelQuads));
  const int lane = quad - own_panel * kPanelQuads;
  const int panel = own_panel * sections.end;
  const int weights = panel + sections.weights;
  vec4 zero, scale;
  if (kBits != 0) {
    zero = zero_at(panel + sections.zeros, lane);
    scale = scale_at(panel, lane);
  }

  vec4 sum[kRows];
  [[unroll]] for (int r = 0; r < kRows; ++r) sum[r] = vec4(0);
  [[dont_unroll]] for (int line = 0; line < kKernelY * kKernelZ; ++line) {
    const ivec3 at = corner + pixel_of(line, uvec3(1, kKernelY, kKernelZ)).xyz * kDilation;
    const bool has_line = all(lessThan(uvec2(at.yz), uvec2(in_size.yz)));
    const int start = ((pixel.w * in_size.z + at.z) * in_size.y + at.y) * in_size.x;
    vec4 w[kKernelX];
    [[unroll]] for (int i = 0; i < kKernelX; ++i) {
      const int tap = line * kKernelX + i;
      w[i] = kBits == 0 ? vec4(w_reals[weights + tap * kPanelQuads + lane])
                        : decoded(codes_at(weights, (tap >> 2) * kPanelQuads + lane), tap & 3, zero,
                                  scale);
    }
    // A dilated window has one pixel to an invocation.
    [[unroll]] for (int i = 0; i < (kRows - 1) * kStrideX + kKernelX; ++i) {
      const int column = at.x + i * kDilationX;
      const bool inside = all(bvec2(has_line, uint(column) < uint(in_x)));
      const vec4 loaded = x_at(mix(0, start + column, inside) * in_channels + sources);
      const vec4 x = mix(vec4(0), loaded, bvec4(inside));
      [[unroll]] for (int r = 0; r < kRows; ++r) {
        const int tap = i - r * kStrideX;
        if (uint(tap) < uint(kKernelX)) sum[r] += x * w[tap];
      }
    }
  }

  const vec4 bias = bias_at(panel + lane);
  const int first = ((pixel.w * grid.z + pixel.z) * grid.y + pixel.y) * out_x + pixel.x;
  [[dont_unroll]] for (int r = 0; r < kRows; ++r) {
    vec4 total = sum[0];
    [[unroll]] for (int i = 1; i < kRows; ++i) total = mix(total, sum[i], bvec4(i == r));
    finish(total + bias, (first + r) * channels + 4 * quad,
           pixel.x + r < out_x ? channels - 4 * quad : 0);
  }
}
