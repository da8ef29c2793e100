#version 450
// Map and Binary on integers and bool.

#include "operators/elements.glsl"
#include "operators/functions.glsl"

WRITES(0, uint, y)
READS(1, uint, left)
READS(2, uint, right)
REPORTS(3)
layout(push_constant) uniform Push { ORIGIN; BROADCASTING; };
#include "operators/broadcast.glsl"

CONSTANT(3, uint, kLeftMask, 0)
CONSTANT(4, uint, kRightMask, 0)
NUMBER(5, kType)
CONSTANT(6, uint, kFn, 0)  // A BinaryFn, or kUnary more than a UnaryFn.

const uint kAnd = 15, kOr = 16, kXor = 17, kShiftLeft = 18, kShiftRight = 19, kUnary = 32;

bool too_wide = false;  // Whether the result is another in 64 bits.

bool is_negative(uint x) { return kTypeSigned && int(x) < 0; }
uint magnitude(uint x) { return is_negative(x) ? -x : x; }

uint times(uint a, uint b) {
  too_wide = too_wide || overflows(true, a, b, kTypeSigned);
  return a * b;
}

uint compute(uint a, uint b) {
  const bool less = kTypeSigned ? int(a) < int(b) : a < b;
  switch (kFn) {
    case kUnary + kAbs:
      too_wide = kTypeSigned && a == 0x80000000u;
      return magnitude(a);
    case kUnary + kSign:
      return is_negative(a) ? ~0u : min(a, 1);
    case kUnary + kNot:
      too_wide = !kTypeSigned;
      return ~a;
    case kUnary + kNeg:
      too_wide = kTypeSigned ? a == 0x80000000u : a != 0;
      return -a;
    case kAdd:
      too_wide = overflows(false, a, b, kTypeSigned);
      return a + b;
    case kSub:
      too_wide = less != is_negative(a - b);
      return a - b;
    case kPrelu:
      if (!is_negative(a)) return a;
    case kMul:
      return times(a, b);
    case kDiv:
    case kMod:
    case kRem: {
      if (b == 0) {
        refuse(0);
        return 0;
      }
      // SPIR-V leaves the remainder of a negative number undefined.
      const bool opposite = is_negative(a ^ b);
      const uint whole = magnitude(a) / magnitude(b);
      const uint quotient = opposite ? -whole : whole;
      too_wide = kFn == kDiv && !opposite && is_negative(whole);
      if (kFn == kDiv) return quotient;
      const uint rest = a - quotient * b;
      return kFn == kMod && rest != 0 && opposite ? rest + b : rest;
    }
    case kPow: {
      if (is_negative(b) && magnitude(a) != 1) {
        if (a == 0) refuse(0);
        return 0;
      }
      uint result = 1;
      for (int bit = findMSB(b); bit >= 0; --bit) {
        result = times(times(result, result), (b >> bit & 1) != 0 ? a : 1);
      }
      return result;
    }
    case kMin:
      return less ? a : b;
    case kMax:
      return less ? b : a;
    case kEqual:
      return uint(a == b);
    case kLess:
      return uint(less);
    case kLessEqual:
      return uint(less || a == b);
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    case kShiftLeft: {
      const uint result = b < 32 ? a << b : 0;
      const uint back = kTypeSigned ? uint(int(result) >> (b & 31)) : result >> (b & 31);
      too_wide = b < 64 && back != a;
      return result;
    }
    case kShiftRight:
      return kTypeSigned ? uint(int(a) >> min(b, 31)) : b < 32 ? a >> b : 0;
  }
  return a;
}

void main() {
  const uint i = THREAD.x;
  if (i >= count) return;
  const uvec4 result = uvec4(compute(left[place(kLeftMask, i)], right[place(kRightMask, i)]));
  if (kTypeBits == 64 && too_wide) overflow();
  y[i] = WRAPPED(kType, result).x;
}
