// Lays out weights that are computed in the run as panels of reals. An invocation writes one quad.
#version 450
#include "common.glsl"

WRITES(0, real4, panels)
READS(1, real, source)
READS(2, real, bias)

layout(push_constant) uniform Push {
  ORIGIN;
  uint panel_quads, matrix_panels, lines, columns, depth;
  uint inners, outer_stride, inner_stride, column_stride, depth_stride;
  uint has_bias, bias_stride;
  float factor;
};

void main() {
  const uint panel = THREAD.x / panel_quads;
  const uint line = THREAD.y;
  const uint matrix = THREAD.z;
  if (panel >= matrix_panels || line >= lines) return;
  const uvec4 own = 4 * THREAD.x + uvec4(0, 1, 2, 3);
  const uvec4 column = min(own, columns - 1);
  vec4 quad = vec4(0);
  if (line != 0) {
    const uint padded = depth + 3 & ~3u;
    const uint tap = (line - 1) / padded;
    const uint k = line - 1 - tap * padded;
    const uvec4 at = matrix / inners * outer_stride + matrix % inners * inner_stride +
                     k * depth_stride + tap + column * column_stride;
    if (k < depth) {
      quad = factor * vec4(float(source[at.x]), float(source[at.y]), float(source[at.z]),
                           float(source[at.w]));
    }
  } else if (has_bias != 0) {
    const uvec4 at = matrix * bias_stride + column;
    quad = vec4(float(bias[at.x]), float(bias[at.y]), float(bias[at.z]), float(bias[at.w]));
  }
  const uint first = ((matrix * matrix_panels + panel) * lines + line) * panel_quads;
  panels[first + THREAD.x % panel_quads] = real4(mix(vec4(0), quad, lessThan(own, uvec4(columns))));
}
