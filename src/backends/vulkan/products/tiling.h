// How each kind of device likes its products cut up.
#pragma once

#include "backends/vulkan/products/panels.h"

namespace twite::vulkan {

struct Tiling {
  int rows = 1;  // One invocation's tile.
  int quads = 1;
  std::array<int, 3> workgroup{1, 1, 1};  // Across the columns, down the rows, along the depth.
  int least_across = 1;  // With rows enough to fill it. product.comp finds the rest from this.
};

// The width of a panel, in quads.
int panel_quads(const Traits& traits, int64_t columns);

// For `matrices` products of so many rows each.
Tiling product_tiling(const Traits& traits, const Panels& panels, int64_t matrices, int64_t rows);

// How many pixels of a line an invocation of the depthwise shader takes.
int depthwise_pixels(const Traits& traits, int64_t width);

}  // namespace twite::vulkan
