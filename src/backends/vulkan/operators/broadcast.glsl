// The shader's half of Broadcasting in launch.h. Push has BROADCASTING after ORIGIN, and comes
// before this file.

CONSTANT(2, int, kRank, 0)

// Where an operand has its element for the result's at `i`. `mask` has a bit for each axis along
// which the operand varies.
uint place(uint mask, uint i) {
  if (mask + 1 == 1u << kRank) return i;
  uint at = 0;
  uint stride = 1;
  [[unroll]] for (int axis = 0; axis < kRank; ++axis) {
    const uint rest = i / sizes[axis];
    if ((mask >> axis & 1) != 0) {
      at += (i - rest * sizes[axis]) * stride;
      stride *= sizes[axis];
    }
    i = rest;
  }
  return at;
}

bool is_wide(uint mask) { return kWide && (mask & 1) != 0; }
