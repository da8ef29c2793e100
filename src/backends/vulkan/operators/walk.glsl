// The shader's half of Walk in launch.h. Push has WALK after ORIGIN, and comes before this file.

CONSTANT(2, int, kRank, 0)

// Where the element at position `i` of the walk lies. Along `block_axis`, `block` positions in a
// row share a place.
uint walk(uint i, int block_axis, uint block) {
  uint at = 0;
  [[unroll]] for (int axis = 0; axis < kRank; ++axis) {
    const uint size = axes[2 * axis];
    const uint rest = axis + 1 < kRank ? i / size : 0;
    uint position = i - rest * size;
    if (axis == block_axis) position /= block;
    at += position * axes[2 * axis + 1];
    i = rest;
  }
  return at;
}
