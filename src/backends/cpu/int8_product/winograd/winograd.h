// Convolutions of bytes with stride 1 in a half to a quarter of the multiplications, on x86-64.
// kernels.h has the method. It reads the direct product's panels, and gives the same results.
#pragma once

#include <optional>

#include "backends/cpu/geometry.h"
#include "backends/cpu/int8_product/requantization.h"
#include "backends/cpu/int8_product/winograd/kernels.h"
#include "backends/cpu/operators.h"

namespace twite::cpu::int8_product {

struct PatchLayer {
  const PatchKernels& patches;
  const Table& table;
  const Kernels& kernels;
  const Panels& panels;
  const Requantization& requantization;
  Unary activation;
  size_t residual;  // Its place among the operands, or 0.
  // Bounds on the size of a weight less its zero point, and on the sum of those in a column.
  int64_t largest_weight;
  int64_t heaviest_column;
};

// For a Conv whose input has a constant grid. Absent if it would not clearly be faster this way,
// with a side that is not yet known counted as 16.
std::optional<PatchLayer> patch_layer(const QuantizedNode& node, const Request& request,
                                      const Table& table, const Panels& panels,
                                      const Requantization& requantization);

// Null if the direct product is faster at these sizes after all.
std::unique_ptr<Step> bind_patches(const PatchLayer& layer, const Geometry& geometry,
                                   const BindContext& context);

}  // namespace twite::cpu::int8_product
