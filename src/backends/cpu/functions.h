// Elementwise functions over runs of float32: vectorized where the tier has them, and otherwise by
// their scalar definitions. The result may be written over an operand.
#pragma once

#include "backends/cpu/kernels/kernels.h"

namespace twite::cpu {

inline void apply(const Kernels& kernels, const Unary& unary, const float* x, float* y,
                  size_t count) {
  if (const UnaryKernel kernel = kernels.unary[static_cast<int>(unary.fn)]) {
    kernel(x, y, count, unary.alpha, unary.beta);
    return;
  }
  const auto scalar = row_of(unary.fn).on_floats;
  for (size_t i = 0; i < count; ++i) {
    y[i] = static_cast<float>(scalar(x[i], unary.alpha, unary.beta));
  }
}

inline void apply(const Kernels& kernels, BinaryFn fn, const float* a, const float* b, float* y,
                  size_t count) {
  if (const BinaryKernel kernel = kernels.binary[static_cast<int>(fn)]) {
    kernel(a, b, y, count);
    return;
  }
  const auto scalar = row_of(fn).on_floats;
  for (size_t i = 0; i < count; ++i) y[i] = static_cast<float>(scalar(a[i], b[i]));
}

}  // namespace twite::cpu
