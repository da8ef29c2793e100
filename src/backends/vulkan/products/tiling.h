// How each kind of device likes its products cut up.
#pragma once

#include "backends/vulkan/lowering.h"

namespace twite::vulkan {

struct Tiling {
  int rows = 1;  // One invocation's tile.
  int quads = 1;
  std::array<int, 3> workgroup{1, 1, 1};  // Across the columns, down the rows, along the depth.
};

// The width of a panel, in quads.
int panel_quads(const Traits& traits, int64_t columns);

// For `matrices` products of so many rows and quads each, and so many steps for each tap.
Tiling product_tiling(const Traits& traits, int quads_in_panel, int64_t matrices, int64_t rows,
                      int64_t quads, int64_t taps, int64_t steps);

// How many pixels of a line an invocation of the depthwise shader takes.
int depthwise_pixels(const Traits& traits, int64_t width);

}  // namespace twite::vulkan
