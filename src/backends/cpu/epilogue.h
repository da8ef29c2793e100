// An Epilogue at run time. Bias, residual and clamp happen in the kernels' registers. Any other
// activation would need more registers than a tile leaves, so it follows on the block just written.
#pragma once

#include <limits>

#include "backends/backend.h"
#include "backends/cpu/functions.h"
#include "backends/cpu/work.h"

namespace twite::cpu {

// Where the results of a matmul or a convolution go, and what is done to them on the way.
struct Destination {
  float* out = nullptr;
  const float* bias = nullptr;
  const float* residual = nullptr;
  Unary activation;

  static Destination of(const Epilogue& epilogue, const RunContext& context) {
    return {context.output<float>(), epilogue.bias ? context.input<float>(2) : nullptr,
            epilogue.residual ? context.input<float>(context.inputs.size() - 1) : nullptr,
            epilogue.activation};
  }

  // The same, for a result that lies `offset` further on.
  Destination moved(int64_t offset) const {
    return {out + offset, bias, residual ? residual + offset : nullptr, activation};
  }

  // For the columns from `column` on of pixels that start at `offset`, `stride` apart.
  Finish finish(int64_t offset, int64_t stride, int64_t column) const {
    const bool clamps = activation.fn == UnaryFn::kClamp;
    return {.bias = bias ? bias + column : nullptr,
            .residual = residual ? residual + offset + column : nullptr,
            .out = out + offset + column,
            .stride = to_size(stride),
            .has_low = clamps,
            .has_high = clamps && activation.beta != std::numeric_limits<float>::infinity(),
            .low = activation.alpha,
            .high = activation.beta};
  }

  // The same for one part of a long sum. The first has the bias, and the last all the rest.
  Finish finish_of_chunk(int64_t offset, int64_t stride, int64_t column, bool first,
                         bool last) const {
    const Destination part{out, first ? bias : nullptr, last ? residual : nullptr,
                           last ? activation : Unary{}};
    return part.finish(offset, stride, column);
  }

  bool ends_in_registers() const {
    return activation.is_identity() || activation.fn == UnaryFn::kClamp;
  }

  // What a kernel's Finish leaves undone.
  void activate(const Kernels& kernels, int64_t offset, int64_t stride, int64_t pixels,
                int64_t columns) const {
    if (ends_in_registers()) return;
    const bool dense = columns == stride;
    for (int64_t p = 0; p < (dense ? 1 : pixels); ++p) {
      float* run = out + offset + p * stride;
      apply(kernels, activation, run, run, to_size(dense ? pixels * columns : columns));
    }
  }
};

}  // namespace twite::cpu
