// The right operand of a product, as the shaders read it.
//
// A quad is four neighbouring columns. A matrix is cut into panels of a few quads, and each panel
// is stored whole, so that weights too long for one binding can be bound a few panels at a time. A
// line is one position along the depth, and a step is four lines. Each tap is padded to whole
// steps.
//
//   reals      the bias, then the lines: [1 + taps * steps * 4][quads][4]
//   quantized  the bias [quads][4] and the scales [blocks][quads][4] as float32, the zero points
//              [blocks][quads][4] as bytes, and then [taps * steps][quads][4 columns][4 lines] of
//              8 or 4 bits. Signed integers are moved up to be unsigned. A section fills whole
//              quads of words.
//
// panels.glsl has the same arithmetic.
#pragma once

#include "backends/vulkan/lowering.h"
#include "base/checked.h"
#include "graph/quantized.h"

namespace twite::vulkan {

// Weights as an operator has them: [count][columns][depth][taps], or with the depth before the
// columns.
struct Matrices {
  int64_t count = 1;
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t taps = 1;
  bool columns_first = true;
  bool bias_each = false;  // Whether each matrix has a bias of its own, as a group has.

  int64_t steps() const { return ceil_div(depth, 4); }
};

struct Panels {
  Matrices matrices;
  int quads = 1;            // Of one panel.
  int bits = 0;             // Of a quantized weight, or 0 for reals.
  int64_t block_steps = 0;  // How many steps share a scale.
  Slot slot;

  int64_t width() const { return int64_t{4} * quads; }
  int64_t per_matrix() const { return ceil_div(matrices.columns, width()); }
  int64_t blocks() const { return ceil_div(matrices.steps(), block_steps); }

  // In elements from a panel's beginning.
  int64_t zeros_start() const { return width() * (1 + blocks()); }
  int64_t weights_start() const;
  int64_t size() const;
};

// A node's constant weights and bias.
struct ConstantWeights {
  Coded weights;
  Coded bias;          // It may have no value.
  int depth_axis = 0;  // Of the weights. Along the axes from `tap_axis` on lie the window's taps.
  int tap_axis = 0;
  float weight_factor = 1;  // These are folded in.
  float bias_factor = 1;
};

// Quantized weights stay so, unless their scales change within a step or from tap to tap.
Panels pack_panels(Packer& packer, const Matrices& matrices, const ConstantWeights& source);

// Weights that lie in the device's memory already. Their matrices are numbered along two axes.
struct ComputedWeights {
  Slot weights;
  Slot bias;  // It may be empty.
  int64_t inners = 1;
  int64_t outer_stride = 0;
  int64_t inner_stride = 0;
  int64_t column_stride = 0;
  int64_t depth_stride = 0;
  float factor = 1;
};

// Lays them out in scratch memory, in each run.
Panels pack_panels(Recorder& recorder, const Matrices& matrices, const ComputedWeights& source);

}  // namespace twite::vulkan
