#version 450
// The walk is over x, and stands still along the indices' axes.

#include "operators/elements.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, x)
READS(2, int, indices)
REPORTS(3)
layout(push_constant) uniform Push { ORIGIN; WALK; uint inner; uint picks; int size; int least; uint stride; };
#include "operators/walk.glsl"

NUMBER(3, kByte)  // Set if x has four elements to a word.

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const int index = indices[i / inner % picks];
  uvec4 bits = uvec4(0);
  if (index < least || index >= size) {
    refuse(index);
  } else {
    const uint from = walk(i, -1, 1) + uint(index < 0 ? index + size : index) * stride >> (kWide ? 2 : 0);
    if (kByte == 0) {
      bits = LOAD(x, from, kWide);
    } else {
      bits = kWide ? uvec4(x_words[from]) >> uvec4(0, 8, 16, 24)
                   : uvec4(x_words[from >> 2] >> 8 * (from & 3));
      bits = WRAPPED(kByte, bits);
    }
  }
  STORE(y, i, bits)
}
