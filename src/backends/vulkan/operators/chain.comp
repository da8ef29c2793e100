#version 450
// Map, Binary and Chain on floats. The program is in specialization constants, so that the driver
// compiles straight code for it.

#include "operators/elements.glsl"
#include "operators/functions.glsl"

VIEWS(WRITES, 0, y)
VIEWS(READS, 1, computed)
VIEWS(READS, 2, constant)
layout(push_constant) uniform Push { ORIGIN; BROADCASTING; uint firsts[8]; };
#include "operators/broadcast.glsl"

CONSTANT(3, bool, kGivesBool, false)
CONSTANT(4, int, kOperandCount, 1)
CONSTANT(5, int, kLinkCount, 1)
// Lets the driver drop most of the code before it unrolls the links, which it otherwise may not do.
CONSTANT(6, uint, kFamilies, 0)

// An operand is its mask, its index in `firsts` << 12, and whether it is a constant << 16.
#define OPERAND(i) CONSTANT(7 + i, uint, kOperand##i, 0)
OPERAND(0) OPERAND(1) OPERAND(2) OPERAND(3) OPERAND(4) OPERAND(5) OPERAND(6) OPERAND(7)

// A link is its function, its registers << 8 and << 16, and whether it is binary << 24.
#define LINK(i)                                \
  CONSTANT(15 + 3 * i, uint, kLink##i, 0)      \
  CONSTANT(16 + 3 * i, float, kAlpha##i, 0)    \
  CONSTANT(17 + 3 * i, float, kBeta##i, 0)
LINK(0) LINK(1) LINK(2) LINK(3) LINK(4) LINK(5) LINK(6) LINK(7)
LINK(8) LINK(9) LINK(10) LINK(11) LINK(12) LINK(13) LINK(14) LINK(15)
#define EACH(k) \
  k##0, k##1, k##2, k##3, k##4, k##5, k##6, k##7, k##8, k##9, k##10, k##11, k##12, k##13, k##14, k##15

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const uint operands[8] = {kOperand0, kOperand1, kOperand2, kOperand3,
                            kOperand4, kOperand5, kOperand6, kOperand7};
  const uint links[16] = {EACH(kLink)};
  const float alphas[16] = {EACH(kAlpha)};
  const float betas[16] = {EACH(kBeta)};
  vec4 registers[24];
  [[unroll]] for (int k = 0; k < kOperandCount; ++k) {
    const uint operand = operands[k];
    const bool wide = is_wide(operand);
    const uint at = (firsts[operand >> 12 & 7] >> (wide ? 2 : 0)) + place(operand & 0xFFF, i);
    registers[k] =
        uintBitsToFloat(operand >> 16 != 0 ? LOAD(constant, at, wide) : LOAD(computed, at, wide));
  }
  vec4 last;
  [[unroll]] for (int k = 0; k < kLinkCount; ++k) {
    const uint link = links[k];
    const vec4 a = registers[link >> 8 & 31];
    last = link >> 24 != 0 ? binary(link & 0xFF, a, registers[link >> 16 & 31], kFamilies)
                           : unary(link & 0xFF, a, alphas[k], betas[k], kFamilies);
    registers[kOperandCount + k] = last;
  }
  const uvec4 bits = kGivesBool ? uvec4(last) : floatBitsToUint(last);
  STORE(y, i, bits)
}
