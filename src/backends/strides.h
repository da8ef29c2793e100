// Reading an operand as if it had the shape that it broadcasts to.
#pragma once

#include "base/dims.h"

namespace twite {

// As dense_strides(), but 0 along each axis of size 1.
inline Dims broadcast_strides(const Dims& shape) {
  Dims strides = dense_strides(shape);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

}  // namespace twite
