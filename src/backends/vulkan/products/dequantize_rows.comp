// Gives the real values of bytes whose scales and zero points are computed in the run.
#version 450
#include "common.glsl"

WRITES(0, real, y)
READS(1, int, x)
READS(2, real, scales)
READS(3, int, zero_points)

layout(push_constant) uniform Push {
  ORIGIN;
  uint count;
  uint run;  // How many elements in a row share a scale.
};

void main() {
  const uint i = THREAD.x;
  if (i < count) y[i] = real(float(x[i] - zero_points[i / run]) * float(scales[i / run]));
}
