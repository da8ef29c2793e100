// A tensor in someone else's memory.
#pragma once

#include "base/dims.h"
#include "base/dtype.h"

namespace twite {

struct TensorView {
  DType dtype = DType::kUnknown;
  Dims shape;
  void* data = nullptr;
  size_t bytes = 0;
};

}  // namespace twite
