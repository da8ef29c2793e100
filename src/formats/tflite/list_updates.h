// How the converter writes `list[i] = item` in a loop, as for a Keras LSTM that returns sequences:
// CONCATENATION(list[:i], item, list[i + 1:]). Taken literally, that has sizes which depend on
// data, so each trip binds anew, and the loop has no gradient.
#pragma once

#include "formats/tflite/model.h"

namespace twite::tflite {

// Sets the `idiom` of each such concatenation and of its two slices.
void find_list_updates(ModelInfo& model);

}  // namespace twite::tflite
