// The table of one tier's float32 kernels, and their contracts.
//
// A kernel never allocates, fails or starts a thread, and touches nothing outside its buffers,
// which need no alignment. Sizes, strides and offsets count floats.
//
// Each tier compiles the templates in this folder in its own namespace, with its own flags. They
// must call no inline function from outside that namespace, not even std::min: the linker could
// keep a copy that was built for a wide tier, and hand it to baseline code.
#pragma once

#include <cstddef>

#include "graph/functions.h"

namespace twite::cpu {

// What happens to a tile's sums in registers, and where they go.
struct Finish {
  const float* bias;      // By column, or null.
  const float* residual;  // Laid out as `out`, or null.
  float* out;
  size_t stride;  // From one pixel of `out` to the next.
  bool has_low;
  bool has_high;
  float low;
  float high;
};

// Rows of memory that will be needed soon. Addresses are integers, since the last line may pass the
// end, where a prefetch is harmless. Sizes count bytes, and lengths are whole lines of 64.
struct Fetch {
  uintptr_t row;
  size_t stride;
  size_t length;
  size_t rows;   // That are left.
  size_t done;   // Of the present row.
  size_t bytes;  // To fetch before each tile.
};
inline constexpr int kFetches = 2;

// The one product behind matmul and convolution. For each pixel p and column c:
//   out[p][c] = sum over tap t and k < depth of table[t][p][offset + k] * weights[t][k][c]
struct DotArgs {
  const float* const* table;
  size_t table_stride;  // From one tap to the next.
  size_t offset;
  size_t taps;
  size_t depth;
  const float* weights;  // A panel: its columns are padded to whole vectors.
  // The panel that comes next, which is fetched meanwhile.
  const float* ahead;
  const float* ahead_end;
  size_t tiles;      // How many tiles of pixels to do, one after another.
  int last_columns;  // How many columns of the last vector exist.
  bool accumulate;   // Whether the sums are added to what `out` holds.
  Finish finish;
  Fetch* fetches;  // Null, or kFetches of them, which the kernel moves on.
  // Only for dot_strided, which has one tap, and reads both operands wherever they lie:
  //   out[p][c] = sum over k < depth of table[p][offset + steps[k]] * weights[k * weight_stride +
  //   c]
  const size_t* steps;
  size_t weight_stride;
};
using DotKernel = void (*)(const DotArgs&);
inline constexpr int kMaxDotVectors = 4;
inline constexpr int kMaxDotPixels = 8;
inline constexpr int kVectorPanels = 4;

// Makes a panel, to[k][c] for k < depth, whose rows are `width` apart. The columns from `columns`
// up to whole vectors become zeros.
using PanelKernel = void (*)(const float* from, size_t stride, size_t depth, size_t columns,
                             size_t width, float* to);

// Memory that will soon be needed, and that a kernel fetches while it works. It may be empty.
struct Stretch {
  const float* from;
  size_t floats;
};

// For each pixel p and channel c, with the kernel's own `width` and `step`:
//   out[p][c] = sum over row r and k < width of table[r][p * step + k][c] * weights[r][k][c]
// The weights are [block][row][k][channel in the block]. Blocks have depthwise_block channels while
// that many are left, and then one vector. The last one ends at the last channel, and so may repeat
// some; if all are fewer than a vector, it is padded with zeros.
struct DepthwiseArgs {
  const float* const* table;
  size_t table_stride;
  size_t rows;
  size_t pixels;
  size_t channels;
  const float* weights;
  Finish finish;
  Stretch ahead[2];
};
// The gradient of those weights:
//   sums[r][k][c] += sum over pixel p of table[r][p * step + k][c] * gradient[p][c]
// The sums are laid out as the weights, except that every block is one vector.
struct CorrelateArgs {
  const float* const* table;
  size_t table_stride;
  size_t rows;
  size_t pixels;
  size_t channels;
  const float* gradient;
  float* sums;
  Stretch ahead[2];
};
struct DepthwiseKernel {
  int width;
  int step;
  void (*run)(const DepthwiseArgs&);
  void (*correlate)(const CorrelateArgs&);
};
inline constexpr int kDepthwiseKernels = 7;

// Of x [rows][columns], with a value for each column in `center` to `offset`. Let d = x - center,
// and g = gradient where d * factor + bias lies between low and high, and otherwise 0.
struct StandardizeArgs {
  const float* x;
  const float* gradient;
  size_t rows;
  size_t columns;
  const float* center;
  const float* factor;
  const float* bias;
  const float* slope;
  const float* offset;
  float low;
  float high;
  float* out;
  size_t sums_stride;  // Unless it is 0, `out` is two rows of sums, this far apart.
};
using StandardizeKernel = void (*)(const StandardizeArgs&);
struct StandardizeKernels {
  StandardizeKernel forward;   // out = clamp(d * factor + bias, low, high)
  StandardizeKernel sums;      // Adds up g, and g * d.
  StandardizeKernel gradient;  // out = g * factor + d * slope + offset
};

// out[p][c] = the maximum, or scale[p] times the sum, over tap t of table[t][p][c].
struct PoolArgs {
  const float* const* table;
  size_t table_stride;
  size_t taps;
  size_t pixels;
  size_t channels;
  const float* scale;
  float* out;
};

// Hands gradient[p][c] back to the pixels of the window, table[t][p], which are null for padding:
// to the first largest, or times scale[p] to all. Pixel x + i has its own gradient at out + i.
struct PoolGradientArgs {
  const float* const* table;
  size_t table_stride;
  size_t taps;
  size_t pixels;
  size_t channels;
  const float* scale;
  const float* gradient;
  const float* x;
  float* out;
  bool accumulate;  // Whether it is added to what `out` holds.
};

// out[o][c] = sum over tap t of weight[o][t] * in[index[o][t]][c], for c below `columns`.
struct ResampleArgs {
  const float* in;
  float* out;
  const int64_t* index;
  const float* weight;
  size_t outputs;
  size_t taps;
  size_t columns;
};

// These two may write over an operand.
using UnaryKernel = void (*)(const float* x, float* y, size_t count, float alpha, float beta);
using BinaryKernel = void (*)(const float* a, const float* b, float* y, size_t count);

enum Fold : uint8_t { kFoldSum, kFoldMin, kFoldMax, kFoldSquares, kFoldCount };

// Of x [rows][columns]: y = scale * the fold of each row, or of each column. kFoldSquares sums the
// squares of x - center, with a center for each result; the others ignore it.
using FoldKernel = void (*)(const float* x, size_t rows, size_t columns, const float* center,
                            float scale, float* y);

// Of x [rows][columns], whose rows are `stride` apart, and a vector.
using ProductKernel = void (*)(const float* x, size_t stride, size_t rows, size_t columns,
                               const float* vector, float* y);

// One step of an optimizer. With g = clamp(gradient * scale, -limit, limit) + penalty * weight:
//   SGD   first = momentum * first + g, and weight -= rate * (nesterov ? g + momentum * first :
//   first) Adam  first and second move towards g and g * g by 1 - momentum and 1 - beta2, and
//         weight = weight * decay - rate * first / (sqrt(second) * correction + epsilon)
struct UpdateRule {
  float scale;
  float limit;
  float penalty;
  float rate;
  float momentum;
  bool nesterov;
  float first_share;   // 1 - momentum, rounded only once.
  float second_share;  // 1 - beta2.
  float decay;
  float correction;
  float epsilon;
};
// SGD has no `second`, and without momentum no `first` either.
using UpdateKernel = void (*)(const UpdateRule& rule, const float* gradient, float* weight,
                              float* first, float* second, size_t count);

struct Kernels {
  int lanes;

  // dot[v - 1][p - 1] makes tiles of p pixels by v vectors, for p up to dot_pixels[v - 1]. That
  // limit never grows with v, and is 0 for a width that the tier has no registers for.
  int dot_pixels[kMaxDotVectors];
  DotKernel dot[kMaxDotVectors][kMaxDotPixels];
  // The same for one pixel and one tap, against kVectorPanels whole panels in a row.
  DotKernel dot_vector[kMaxDotVectors];
  DotKernel dot_strided[kMaxDotVectors][kMaxDotPixels];
  PanelKernel panel_of_rows;     // to[k][c] = from[k * stride + c]
  PanelKernel panel_of_columns;  // to[k][c] = from[c * stride + k]

  // The first has width and step 1, and so serves any window.
  DepthwiseKernel depthwise[kDepthwiseKernels];
  int depthwise_block;

  void (*max_pool)(const PoolArgs&);
  void (*sum_pool)(const PoolArgs&);
  void (*max_pool_gradient)(const PoolGradientArgs&);
  void (*sum_pool_gradient)(const PoolGradientArgs&);
  // to[r * to_stride + c] += from[r * from_stride + c]
  void (*add_rows)(const float* from, size_t from_stride, float* to, size_t to_stride, size_t rows,
                   size_t columns);
  void (*resample)(const ResampleArgs&);

  // Null for a function that is not vectorized.
  UnaryKernel unary[static_cast<int>(UnaryFn::kCount)];
  BinaryKernel binary[static_cast<int>(BinaryFn::kCount)];

  FoldKernel fold_rows[kFoldCount];
  FoldKernel fold_columns[kFoldCount];
  void (*softmax_rows)(const float* x, size_t rows, size_t columns, bool log, float* y);
  void (*normalize_rows)(const float* x, size_t rows, size_t columns, bool center, float epsilon,
                         float* y);
  // y[r][c] = (x[r][c] - center[c]) * scale[c]
  void (*scale_columns)(const float* x, size_t rows, size_t columns, const float* center,
                        const float* scale, float* y);

  StandardizeKernel sum_deviations;  // Adds up d, and d * d.
  StandardizeKernels standardize;    // These ignore `low` and `high`.
  StandardizeKernels standardize_clamped;

  // Turns x into exp(x - its column's largest), and sums each column. `columns` is whole vectors. A
  // column that is all -infinity becomes zeros.
  void (*exp_columns)(float* x, size_t rows, size_t columns, float* totals);
  ProductKernel row_products;     // y[r] = the sum over c of x[r][c] * vector[c]
  ProductKernel column_products;  // y[c] = the sum over r of x[r][c] * vector[r]
  // One row of op::Rotary, not interleaved.
  void (*rotate_halves)(const float* x, const float* cos, const float* sin, size_t half, float* y);

  UpdateKernel sgd;
  UpdateKernel adam;
};

// Each is defined only in a build for its architecture. They are constant data, so that choosing
// one runs none of a tier's instructions.
extern const Kernels kScalarKernels;
extern const Kernels kSse2Kernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;
extern const Kernels kNeonKernels;

}  // namespace twite::cpu
