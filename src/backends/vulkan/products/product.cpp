#include "backends/vulkan/products/product.h"

#include <algorithm>
#include <limits>

#include "backends/accelerator.h"
#include "backends/vulkan/products/tiling.h"

namespace twite::vulkan {

extern const Shader kProductShader;
extern const Shader kDepthwiseShader;

namespace {

// Mesa's software device leaves a loop without a word once an invocation's loops have made 65,535
// trips together. This leaves room for attention's two sweeps over a row.
constexpr int64_t kMaxSoftwareTrips = 32000;

void check_trips(const Traits& traits, int64_t trips) {
  if (traits.software && trips > kMaxSoftwareTrips) {
    throw DeviceFault{"a product is too deep for a software vulkan device"};
  }
}

bool is_in_quads(const Strided& tensor, int64_t length) {
  return ((tensor.first | tensor.row | tensor.outer | tensor.inner | length) & 3) == 0;
}

// With the bindings, constants and pushed words of panels.glsl.
Dispatch begin_dispatch(const Shader& shader, const Product& product, const Slot& weights,
                        bool wide_in, int rows) {
  const Sliding& w = product.window;
  const Ends& ends = product.ends;
  const Panels& panels = product.panels;
  for (size_t i = 0; i < 3; ++i) {
    // Shaders compute positions with a sign, and may be a tile beyond the end.
    const int64_t reach = (w.out[i] + 16) * (w.transposed ? 1 : w.stride[i]) + w.stride[i] +
                          w.kernel[i] * w.dilation[i] + std::abs(w.pad[i]);
    if (reach > INT32_MAX) throw DeviceFault{"a window reaches too far for vulkan"};
  }
  // Layers with a ReLU and without any activation then share a pipeline.
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Unary activation = ends.activation.fn == UnaryFn::kIdentity
                               ? Unary{UnaryFn::kClamp, -kInfinity, kInfinity}
                               : ends.activation;
  Dispatch dispatch(shader);
  dispatch.write(product.y.slot)
      .read(product.x.slot)
      .read(weights)
      .read(product.residual)
      .constants({panels.quads, panels.bits, ends.x_zero.has_value(), ends.y_zero.has_value(),
                  product.residual.count != 0, activation.fn, wide_in,
                  is_in_quads(product.y, panels.matrices.columns), w.rank})
      .push({ends.x_zero.value_or(0) * 65536 + (ends.y_zero.value_or(0) & 65535), activation.alpha,
             activation.beta});
  for (const Sliding::Axes* axes : {&w.kernel, &w.stride, &w.dilation}) {
    for (const int64_t each : *axes) dispatch.constants({each});
  }
  for (const Sliding::Axes* axes : {&w.in, &w.out, &w.pad}) {
    for (const int64_t each : *axes) dispatch.push({each});
  }
  dispatch.constants({rows});
  return dispatch;
}

}  // namespace

void emit_product(Recorder& recorder, const Product& product) {
  const Traits& traits = recorder.traits();
  const Panels& panels = product.panels;
  const Matrices& matrices = panels.matrices;
  const Sliding& window = product.window;
  const Strided& x = product.x;
  const Strided& y = product.y;
  const int64_t steps = matrices.steps();
  check_trips(traits, matrices.taps * (steps + 2 + (panels.bits == 0 ? 0 : panels.blocks())));

  int64_t rows = product.rows;
  int64_t outers = product.outers;
  for (size_t i = 0; i < 3; ++i) {
    const int64_t phases = window.transposed ? window.stride[i] : 1;
    rows *= ceil_div(window.out[i], phases);
    outers = checked_mul(outers, phases);
  }
  const int64_t count = checked_mul(outers, product.inners);
  const Tiling tiling = product_tiling(traits, panels, count, rows);
  const auto [across, down, slices] = tiling.workgroup;

  // A lone matrix that is too long for a binding goes in pieces, which must begin aligned. Any 32
  // panels do, since one is a multiple of 8 bytes.
  const int64_t size = panels.size();
  const int64_t fitting = traits.max_binding_bytes / (size * panels.slot.element_bytes);
  const int64_t all = panels.per_matrix();
  const int64_t piece = matrices.count == 1 && fitting < all && fitting >= 32 ? fitting & ~31 : all;
  for (int64_t first = 0; first < all; first += piece) {
    const int64_t taken = std::min(piece, all - first);
    const int64_t column = first * panels.width();
    const Slot weights = panels.slot.part(first * size, matrices.count * taken * size);
    recorder.emit(
        begin_dispatch(kProductShader, product, weights,
                       product.x_depth == 1 && is_in_quads(x, matrices.depth), tiling.rows)
            .constants({tiling.quads, window.transposed, tiling.least_across, slices})
            .push({rows, std::min(taken * panels.width(), matrices.columns - column),
                   matrices.depth, panels.block_steps, x.first, x.row, x.outer, x.inner,
                   product.x_depth, y.first + column, y.row, y.outer, y.inner, product.inners,
                   product.w_first, product.w_outer, product.w_share})
            .workgroup(across * down * slices)
            .groups(ceil_div(taken * panels.quads / tiling.quads, across),
                    ceil_div(rows, int64_t{tiling.rows} * down), count)
            .cost(16 * (matrices.taps * steps / slices + 1) * tiling.rows * tiling.quads));
  }
}

void emit_depthwise(Recorder& recorder, const Product& product) {
  const Sliding& window = product.window;
  const Matrices& matrices = product.panels.matrices;
  check_trips(recorder.traits(), matrices.depth);
  const bool overlaps = window.dilation[0] == 1 && window.stride[0] <= 2;
  const int pixels = overlaps ? depthwise_pixels(recorder.traits(), window.out[0]) : 1;
  const int64_t tiles = product.rows * window.out[2] * window.out[1] *
                        ceil_div(window.out[0], pixels) * ceil_div(matrices.columns, 4);
  const bool wide = product.x.row == matrices.columns && matrices.columns % 4 == 0;
  recorder.emit(begin_dispatch(kDepthwiseShader, product, product.panels.slot, wide, pixels)
                    .push({tiles, product.x.row, matrices.columns})
                    .threads(tiles)
                    .cost(4 * matrices.depth * pixels));
}

}  // namespace twite::vulkan
