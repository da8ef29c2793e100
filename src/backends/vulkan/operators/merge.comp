#version 450
// One pass of a merge sort that keeps only the best `kept` of each run, along the middle of [outer,
// size, inner]. Runs hold indices. Each entry finds its own place, by a search in the other run.

#include "operators/elements.glsl"

WRITES(0, uint, merged)  // [outer, slots, inner]
VIEWS(READS, 1, x)
READS(2, uint, runs)  // As x is. A run begins at each multiple of 2^level.
layout(push_constant) uniform Push { ORIGIN; uint count; uint size; uint inner; uint kept; uint level; uint slots; };

NUMBER(2, kType)
CONSTANT(3, bool, kLargest, true)

uint index_at(uint start, uint slot) { return level == 0 ? slot : runs[start + slot * inner]; }

uint merit(uint start, uint index) {
  const uint key = order_key(LOAD1(x, start + index * inner), kTypeFloat, kTypeSigned);
  return kLargest ? key : ~key;
}

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const uint outer = i / inner / size;
  const uint slot = i / inner % size;
  const uint start = i - slot * inner;
  const uint width = 1u << level;
  const uint rank = slot & width - 1;
  if (rank >= kept) return;
  const uint index = index_at(start, slot);
  const uint own = merit(start, index);

  const uint other = slot - rank ^ width;
  uint low = 0;
  uint high = min(min(width, kept), size - min(other, size));
  while (low < high) {
    const uint middle = (low + high) / 2;
    const uint theirs = merit(start, index_at(start, other + middle));
    if (theirs > own || (theirs == own && other < slot)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (rank + low < kept) merged[(outer * slots + (other & ~width) + rank + low) * inner + i % inner] = index;
}
