#version 450
// Writes what suppress.comp kept as rows of (image, class, box), over zeros.

#include "operators/elements.glsl"

WRITES(0, uint, rows)
READS(1, uint, state)
WRITES(2, uint, total)
layout(push_constant) uniform Push { ORIGIN; uint lines; uint classes; uint size; };

void main() {
  const uint i = THREAD.x;
  const uint counts = lines * size;
  if (i >= counts) return;
  const uint line = i / size;
  const uint kept = state[counts + line];
  uint row = i - line * size;
  const bool is_kept = row < kept;
  if (!is_kept && i + 1 < counts) return;
  uint before = 0;
  for (uint earlier = 0; earlier < line; ++earlier) before += state[counts + earlier];
  if (i + 1 == counts) total[0] = before + kept;
  if (!is_kept) return;
  row += before;
  rows[3 * row] = line / classes;
  rows[3 * row + 1] = line % classes;
  rows[3 * row + 2] = state[i];
}
