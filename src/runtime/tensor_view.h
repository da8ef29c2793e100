// A tensor in someone else's memory.
#pragma once

#include "base/tensor.h"

namespace twite {

struct TensorView {
  DType dtype = DType::kUnknown;
  Dims shape;
  void* data = nullptr;
  size_t bytes = 0;
};

inline TensorView view_of(const Tensor& tensor) {
  return {tensor.dtype(), tensor.shape(), tensor.data(), tensor.bytes()};
}

}  // namespace twite
