// Functions from int16 to int16. LiteRT approximates them, by up to a thousand steps, so the true
// functions would not agree with it. These approximate in the same way.
#pragma once

#include "formats/tflite/call.h"

namespace twite::tflite {

// Whether the first input and the output are int16, each with one scale and the zero point 0. The
// functions below need that.
bool is_int16_function(const Call& call);

// Straight lines through 513 samples. Where `function` has no finite value, the output saturates.
Value int16_function(const Call& call, float (*function)(float));

Value int16_tanh(const Call& call);
Value int16_softmax(const Call& call, float beta);

}  // namespace twite::tflite
