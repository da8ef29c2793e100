// How the integer layers write a result's bytes.
#pragma once

#include <cstdint>

namespace twite::cpu {

// A kernel counts steps up from the least integer that its activation leaves. Narrowing to unsigned
// bytes is then the lower clamp, and min(steps, span) + least, which wraps, is int8 or uint8 alike.
struct ByteRange {
  uint8_t least = 0;
  uint8_t span = 255;

  static ByteRange between(int32_t low, int32_t high) {
    return {static_cast<uint8_t>(low), static_cast<uint8_t>(high - low)};
  }
};

}  // namespace twite::cpu
