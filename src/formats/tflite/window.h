// The padding that the schema calls SAME.
#pragma once

#include "graph/ops.h"

namespace twite::tflite {

// What it adds to an axis of `size`. The end gets the larger half.
Size same_padding(const Window& window, int axis, const Size& size);

// Sets an axis's two pads to that.
void pad_to_same(Window& window, int axis, const Size& size);

}  // namespace twite::tflite
