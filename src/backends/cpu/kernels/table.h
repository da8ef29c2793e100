// Instantiates every kernel for the tier whose vector layer was just defined.
#pragma once

#include "backends/cpu/kernels/attention.h"
#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/kernels/depthwise_gradient.h"
#include "backends/cpu/kernels/dot.h"
#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/kernels/folds.h"
#include "backends/cpu/kernels/panels.h"
#include "backends/cpu/kernels/standardize.h"
#include "backends/cpu/kernels/update.h"
#include "backends/cpu/kernels/windows.h"

namespace twite::cpu::TWITE_TIER {

// This tile and every smaller one.
template <int Vectors, int Pixels = kDotPixels[Vectors - 1]>
constexpr void add_dots(Kernels& table) {
  if constexpr (Pixels > 0) {
    table.dot[Vectors - 1][Pixels - 1] = dot<Pixels, Vectors, false>;
    table.dot_strided[Vectors - 1][Pixels - 1] = dot<Pixels, Vectors, true>;
    add_dots<Vectors, Pixels - 1>(table);
  } else {
    table.dot_pixels[Vectors - 1] = kDotPixels[Vectors - 1];
    if constexpr (kDotPixels[Vectors - 1] > 0) table.dot_vector[Vectors - 1] = dot_vector<Vectors>;
    if constexpr (Vectors > 1) add_dots<Vectors - 1>(table);
  }
}

template <int Width, int Step>
inline constexpr DepthwiseKernel kDepthwise{Width, Step, depthwise<Width, Step>,
                                            correlate<Width, Step>};

constexpr Kernels make_table() {
  Kernels table{
      .lanes = kLanes,
      .panel_of_rows = panel_of_rows,
      .panel_of_columns = panel_of_columns,
      .depthwise = {kDepthwise<1, 1>, kDepthwise<2, 1>, kDepthwise<3, 1>, kDepthwise<3, 2>,
                    kDepthwise<5, 1>, kDepthwise<5, 2>, kDepthwise<7, 1>},
      .depthwise_block = kDepthwiseVectors * kLanes,
      .max_pool = pool<true>,
      .sum_pool = pool<false>,
      .max_pool_gradient = pool_gradient<true>,
      .sum_pool_gradient = pool_gradient<false>,
      .add_rows = add_rows,
      .resample = resample,
      .fold_rows = {fold_rows<kFoldSum>, fold_rows<kFoldMin>, fold_rows<kFoldMax>,
                    fold_rows<kFoldSquares>},
      .fold_columns = {fold_columns<kFoldSum>, fold_columns<kFoldMin>, fold_columns<kFoldMax>,
                       fold_columns<kFoldSquares>},
      .softmax_rows = softmax_rows,
      .normalize_rows = normalize_rows,
      .scale_columns = scale_columns,
      .sum_deviations = sum_deviations,
      .standardize = kStandardize<false>,
      .standardize_clamped = kStandardize<true>,
      .exp_columns = exp_columns,
      .row_products = row_products,
      .column_products = column_products,
      .rotate_halves = rotate_halves,
      .sgd = sgd,
      .adam = adam,
  };
  add_dots<kMaxDotVectors>(table);
  add_elementwise(table);
  return table;
}

}  // namespace twite::cpu::TWITE_TIER
