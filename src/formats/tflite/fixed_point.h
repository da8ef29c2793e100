// LiteRT's 16-bit arithmetic. A recurrence feeds each rounding back into all later steps, so an
// LSTM agrees with LiteRT's only if it rounds in the same way. The values here are whole numbers in
// float32, whose operators fuse into few sweeps.
#pragma once

#include <span>

#include "graph/builder.h"

namespace twite::tflite {

inline constexpr int kUnitBits = 15;  // A gate counts in steps of 2^-15.

// Limited to `limit` on both sides, or by default to int16.
Value saturated(Value x, float limit = 0);

// x times positive multipliers: one, or one for each index of its last axis. The product with a
// multiplier's mantissa is rounded, and then the shift by its exponent.
Value rescaled(Value x, std::span<const double> multipliers);

// x times a positive multiplier, rounded once, with ties upwards.
Value rounded_times(Value x, double multiplier);

// x * gate / 2^shift for 16-bit numbers, with ties away from 0. The gate is not negative.
Value gated(Value x, Value gate, int shift);

// A table of the sigmoid, or of tanh, on int16 with so many bits before the point, from 0 to 6.
enum class Squashing : uint8_t { kSigmoid, kTanh };
Value squashing_table(Builder& builder, Squashing function, int integer_bits);
Value looked_up(Value table, Value x);

}  // namespace twite::tflite
