// Which neighbouring layers run together in strips of rows, and how tall those are.
#pragma once

#include <span>
#include <vector>

#include "backends/backend.h"
#include "runtime/row_rule.h"
#include "runtime/tensor_view.h"

namespace twite {

// From `begin` up to `end`.
struct RowRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

// An instruction at the sizes of a call. Each in a list is fed by the one before it.
struct StripLayer {
  const Kernel& kernel;
  const RowRule& rule;
  int64_t padding = 0;
  std::vector<TensorView> operands;
  TensorView result;
  int64_t pitch = 0;  // As in BindContext.

  int64_t rows() const { return result.shape[1]; }
  size_t row_bytes() const;  // From one row of the result to the next.
  // The rows of an operand that some of the result's need. Padding is left out.
  RowRange reads(size_t operand, RowRange made) const;
};

struct StripPlan {
  size_t first = 0;  // In the list of layers.
  size_t layers = 0;
  int64_t rows = 0;   // The most that a strip has of the last layer's.
  int64_t bands = 1;  // The parts of an image that threads take. Each is done from top to bottom.
  double spilled_bytes = 0;  // Of the tensors between the layers, if even a strip leaves the cache.
};

// Whether a tensor is too large to wait in the cores' caches for the next layer.
bool leaves_the_cache(const TensorView& tensor, int threads);

// In order. A layer that is in none runs alone.
std::vector<StripPlan> plan_strips(std::span<const StripLayer> layers, int threads);

}  // namespace twite
