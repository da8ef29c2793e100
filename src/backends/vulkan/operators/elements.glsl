// What the shaders of this folder share, as launch() in launch.h sets it up.
//
// Elements travel as the bits of 32-bit numbers, four at a time, whatever their type. Where kWide
// is not set only the first of the four counts, and the driver drops the work on the others.

#include "common.glsl"

CONSTANT(0, uint, kHalves, 0)  // A bit for each binding whose elements have 16 bits.
CONSTANT(1, bool, kWide, false)

#define VIEWS(access, slot, name)                                             \
  const bool name##_halved = (kHalves & (1u << slot)) != 0u;                  \
  access(slot, uint, name##_words) access(slot, uvec4, name##_words4)         \
  access(slot, real, name##_reals) access(slot, real4, name##_reals4)

#define LOAD1(name, at) (name##_halved ? floatBitsToUint(float(name##_reals[at])) : name##_words[at])
#define STORE1(name, at, bits)                        \
  if (name##_halved) {                                \
    name##_reals[at] = real(uintBitsToFloat(bits));   \
  } else {                                            \
    name##_words[at] = bits;                          \
  }

// With `wide`, `at` counts fours. Otherwise a load repeats one element.
#define LOAD(name, at, wide)                                                            \
  (!(wide)         ? uvec4(LOAD1(name, at))                                             \
   : name##_halved ? floatBitsToUint(vec4(name##_reals4[at])) : name##_words4[at])
#define STORE(name, at, bits)                          \
  if (!kWide) {                                        \
    STORE1(name, at, (bits).x)                         \
  } else if (name##_halved) {                          \
    name##_reals4[at] = real4(uintBitsToFloat(bits));  \
  } else {                                             \
    name##_words4[at] = bits;                          \
  }

// The push constants of walk.glsl and of broadcast.glsl.
#define WALK uint count; uint axes[20]
#define BROADCASTING uint count; uint sizes[12]

// An element type, from number() in launch.h.
#define NUMBER(index, name)                       \
  CONSTANT(index, int, name, 0)                   \
  const bool name##Float = (name & 0x100) != 0;   \
  const bool name##Signed = (name & 0x200) != 0;  \
  const int name##Bits = name & 0xFF;

// An integer, cut to the bits of its type and extended again.
#define WRAPPED(number, bits)                                                  \
  (number##Bits >= 32 ? bits                                                   \
   : number##Signed   ? uvec4(bitfieldExtract(ivec4(bits), 0, number##Bits))   \
                      : bitfieldExtract(bits, 0, number##Bits))

// Integers that are in the order of the elements. NaN is the largest, and the zeros are equal.
uint order_key(uint bits, bool is_float, bool is_signed) {
  if (!is_float) return is_signed ? bits ^ 0x80000000u : bits;
  const uint magnitude = bits & 0x7FFFFFFFu;
  if (magnitude > 0x7F800000u) return ~0u;
  return bits == magnitude ? 0x80000000u + magnitude : 0x80000000u - magnitude;
}

// Whether a sum or a product needs more than 32 bits.
bool overflows(bool product, uint a, uint b, bool is_signed) {
  if (!product) return is_signed ? int((a + b ^ a) & (a + b ^ b)) < 0 : a + b < a;
  uint high, low;
  umulExtended(a, b, high, low);
  if (!is_signed) return high != 0;
  return high - (a >> 31) * b - (b >> 31) * a != uint(int(low) >> 31);
}
