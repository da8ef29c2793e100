// The dispatches of product.comp and depthwise.comp.
#pragma once

#include "backends/vulkan/products/panels.h"

namespace twite::vulkan {

// A tensor as matrices that are numbered along two axes. All is in elements.
struct Strided {
  Slot slot;
  int64_t first = 0;
  int64_t row = 0;
  int64_t outer = 0;
  int64_t inner = 0;
};

// A window over an image. The last spatial axis comes first, and those that are absent have size 1.
struct Sliding {
  using Axes = std::array<int64_t, 3>;
  int rank = 0;
  bool transposed = false;
  Axes in{1, 1, 1};
  Axes out{1, 1, 1};
  Axes pad{};
  Axes kernel{1, 1, 1};
  Axes stride{1, 1, 1};
  Axes dilation{1, 1, 1};
};

// What is done to x as it is loaded, and to a sum before it is stored.
struct Ends {
  std::optional<int32_t> x_zero;  // The zero point, if x is bytes.
  std::optional<int32_t> y_zero;  // With it, the activation is a clamp to the integers' range.
  Unary activation;               // It must be one of is_activation().
};

struct Product {
  Strided x;
  Strided y;
  int64_t x_depth = 1;  // The stride along x's depth.
  Slot residual;        // It may be empty. It lies as y does.
  Panels panels;
  int64_t rows = 0;  // With a window, the number of images.
  int64_t outers = 1;
  int64_t inners = 1;
  // The weights' matrix is w_first + outer * w_outer + inner / w_share.
  int64_t w_first = 0;
  int64_t w_outer = 0;
  int64_t w_share = 1;
  Sliding window;
  Ends ends;
};

void emit_product(Recorder& recorder, const Product& product);

// The widest window that emit_depthwise() takes, since it holds a line of it in registers.
inline constexpr int64_t kMaxDepthwiseWidth = 9;

// The panels are one matrix, whose depth is the taps.
void emit_depthwise(Recorder& recorder, const Product& product);

void record_attention(Recorder& recorder);

}  // namespace twite::vulkan
