// The closed set of operators. Each struct is one operator: its attributes, and above it its
// operands and meaning. Importers lower everything to these, and backends see nothing else.
//
// Axes are never negative. Images are channels-last: [batch, spatial..., channels]. Operands that
// "broadcast" have one rank, and along each axis either the result's size or 1. Operands have one
// element type unless it says otherwise. Indices are int32 or int64.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "base/dims.h"
#include "base/dtype.h"
#include "graph/functions.h"
#include "graph/size.h"

namespace twite {

struct Graph;

// A window that slides over one to three spatial axes; each list has an entry for each of them.
// Output position o reads the input at o * stride - pad_begin + k * dilation, for k below kernel.
struct Window {
  Dims kernel;
  Dims stride;
  Dims dilation;
  Shape pad_begin;
  Shape pad_end;
  // Whether a last window may hang over the padded end, if it starts before the end padding.
  bool ceil_mode = false;

  int rank() const { return kernel.size(); }
};

// What a matmul or a convolution does to each result before it is stored, in this order. The bias
// [channels] and then the residual (of the result's type) follow the operator's own operands.
struct Epilogue {
  bool bias = false;
  bool residual = false;
  Unary activation;
};

enum class Reduction : uint8_t { kSum, kMean, kProduct, kMin, kMax };

namespace op {

// ---- Between sizes and values

// () -> a tensor of `dtype` (an integer type or bool) and `shape` that holds these sizes.
struct Sizes {
  DType dtype = DType::kI64;
  Dims shape;
  std::vector<Size> elements;
};

// (x) -> (). Binds the symbols from `first_symbol` on to the integers in x, in mid-run. The
// runtime does this itself.
struct Measure {
  int first_symbol = 0;
};

// ---- Elementwise

// (x)
struct Map {
  Unary unary;
};

// (a, b), broadcast.
struct Binary {
  BinaryFn fn = BinaryFn::kAdd;
};

// (condition, a, b), broadcast. The condition is bool.
struct Select {};

// (x), by the rules of base/tensor.h.
struct Cast {
  DType dtype = DType::kF32;
};

// (x, scale, zero_point) -> saturate(round_to_even(x / scale) + zero_point), of the zero point's
// type. The scale is a float. It and the zero point have x's rank and one shape: along each axis 1
// or x's size, except that `block` > 1 elements in a row along `axis` share an entry.
struct Quantize {
  int axis = 0;
  int64_t block = 1;
};

// (x, scale, zero_point) -> (x - zero_point) * scale, of the scale's type. Shapes as in Quantize.
struct Dequantize {
  int axis = 0;
  int64_t block = 1;
};

// (operands...), broadcast, all float32. Several functions in one sweep over memory. Registers
// count the operands first and then each link's result; the last link's is the chain's.
struct Chain {
  struct Link {
    std::variant<Unary, BinaryFn> fn;  // Never one that gives bool.
    int a = 0;
    int b = 0;  // Not used by a Unary.
  };
  static constexpr int kMaxOperands = 8;
  static constexpr int kMaxLinks = 16;
  std::vector<Link> links;
};

// ---- Moving data

// (x). The runtime does this itself, without a copy.
struct Reshape {
  Shape shape;
};

// (x). Axis i of the result is axis order[i] of x.
struct Transpose {
  Dims order;
};

// (x), which broadcasts to `shape`.
struct Broadcast {
  Shape shape;
};

// (x). Along each axis, index i of the result is index start + i * step of x, which must exist.
// Steps may be negative, and are never 0.
struct Slice {
  Shape start;
  Dims step;
  Shape shape;
};

// (x, value) for kConstant, where value has one element, and otherwise (x). No pad is negative; one
// that is longer than the axis goes on reflecting or wrapping. kReflect does not repeat the edge.
struct Pad {
  enum class Mode : uint8_t { kConstant, kReflect, kEdge, kWrap };
  Mode mode = Mode::kConstant;
  Shape begin;
  Shape end;
};

// (parts...)
struct Concat {
  int axis = 0;
};

// (x, indices). Without `elementwise` it is numpy.take: the indices' shape takes the axis's place.
// With it, it is torch.gather: the indices have x's rank, are no larger than x on the other axes,
// and give the result its shape. A negative index counts from the end; a bad one is kInvalidInput.
struct Gather {
  int axis = 0;
  bool elementwise = false;
  bool from_end = true;  // Without it, x is a table, in which a negative index is a bad one.
};

// (x, indices, updates) -> x, with the updates combined into the places that the same Gather would
// read, in row-major order. The updates have the shape of that Gather's result.
struct Scatter {
  enum class Combine : uint8_t { kReplace, kAdd, kMul, kMin, kMax };
  int axis = 0;
  bool elementwise = false;
  Combine combine = Combine::kReplace;
};

// ---- Along axes

// (x). The axes, which ascend, stay with size 1. Over nothing, the result is the identity element
// (an infinity or the type's limit for kMin and kMax), and NaN for the mean of floats.
struct Reduce {
  Reduction reduction = Reduction::kSum;
  Dims axes;
};

// (x) -> int64. The axis stays with size 1, and must not be empty. A NaN wins.
struct ArgReduce {
  int axis = 0;
  bool largest = true;
  bool last = false;  // Which of equal elements is chosen.
};

// (x). kSum or kProduct.
struct Cumulative {
  Reduction reduction = Reduction::kSum;
  int axis = 0;
  bool exclusive = false;
  bool reverse = false;
};

// (x) -> (values, int64 indices), sorted. Equal elements keep their order. NaN is the largest.
struct TopK {
  int axis = 0;
  Size k;
  bool largest = true;
};

// ---- Products and windows

// (a [batch..., m, k], b [batch..., k, n], epilogue...) -> [batch..., m, n]. The batch axes
// broadcast; b may also be a plain matrix that serves them all. A transposed operand has its last
// two axes swapped.
struct MatMul {
  bool transpose_a = false;
  bool transpose_b = false;
  Epilogue epilogue;
  bool in_gradient = false;  // Then a zero in `a` times an infinity or a NaN may count as zero.
};

// (x, weights [outputs, inputs / groups, kernel...], epilogue...). Padding is zeros.
struct Conv {
  Window window;
  int64_t groups = 1;
  Epilogue epilogue;
};

// (x, weights [inputs, outputs / groups, kernel...], epilogue...). Conv's gradient for its input:
// x at position i adds to the result at i * stride - pad_begin + k * dilation. The result's size is
// (size - 1) * stride + (kernel - 1) * dilation + 1 - pad_begin - pad_end. Pads may be negative.
struct ConvTranspose {
  Window window;
  int64_t groups = 1;
  Epilogue epilogue;
};

// (x, gradient of Conv's result) -> the gradient of its weights.
struct ConvWeightGradient {
  Window window;
  int64_t groups = 1;
};

// (x). Padding takes no part, except in the divisor of kMeanWithPadding, which leaves out only the
// overhang of ceil_mode. A window of nothing but padding gives -infinity (or the type's least) for
// kMax, 0 for the sum and the means, and -1 for kArgMax.
struct Pool {
  enum class Kind : uint8_t {
    kMax,
    kSum,
    kMean,
    kMeanWithPadding,
    kArgMax,  // int64: the first largest element's row-major index among the spatial axes.
  };
  Kind kind = Kind::kMax;
  Window window;
};

// (x, gradient of Pool's result) -> the gradient of x. Not for kArgMax.
struct PoolGradient {
  Pool pool;
};

// ---- Sources, and results whose size depends on data

// () -> int64 [count]: 0, 1, 2...
struct Iota {
  Size count;
};

// (key int64 [2]) -> float32, uniform in [0, 1). A pure function of the key and the position.
struct Random {
  Shape shape;
};

// (x) -> (int64 [elements of x], int64 [] count). The row-major positions of the nonzero elements
// come first, and zeros fill the rest. Measure the count and slice.
struct NonZero {};

// (boxes [batch, n, 4] as two opposite corners (y, x, y, x), scores [batch, classes, n], int64 []
// most for each class, [] overlap threshold, [] score threshold) -> (int64 [batch * classes * n, 3]
// rows of (batch, class, box), int64 [] count), filled like NonZero's. As ONNX defines it.
struct NonMaxSuppression {};

// ---- Control flow, which the runtime does itself
//
// A region is a graph that shares its parent's symbols and gets all else as inputs. Results that
// may differ in size get new symbols, from `first_symbol` on, which are bound in mid-run.

// (bool condition of one element, operands...). Each branch takes all the operands.
struct If {
  std::shared_ptr<const Graph> then_branch;
  std::shared_ptr<const Graph> else_branch;
  int first_symbol = 0;
};

// (int64 [] most trips, bool [] condition, carried..., invariants...) -> (carried..., stacked...).
// The body takes (int64 [] trip, bool [] condition, carried..., invariants...) and gives (bool []
// condition, carried..., items...); each item is stacked along a new first axis. A carried size
// that changes from trip to trip is a symbol of its own in the body's input.
struct Loop {
  std::shared_ptr<const Graph> body;
  int carried = 0;
  int first_symbol = 0;
  // Set by the Builder when the loop cannot end early. The stacks then have this size, and not a
  // new symbol.
  std::optional<Size> trips;
};

// ---- Composites. A backend takes one whole, or gets it from graph/decompose.h in primitives.

// (x)
struct Softmax {
  int axis = 0;
  bool log = false;
};

// (x) -> (x - mean) / sqrt(variance + epsilon) over the axes, which ascend. That is layer, instance
// and group normalization; without `center` the mean counts as 0, which is RMS normalization.
struct Normalize {
  Dims axes;
  float epsilon = 0;
  bool center = true;
};

// (query [batch, heads, queries, depth], key [batch, key heads, keys, depth], value [batch, key
// heads, keys, value depth], maybe a mask) -> [batch, heads, queries, value depth]. It is
// softmax(cap(scale * query key^T) + mask) value, where each key head serves heads / key heads
// neighbouring heads. The mask is a float that broadcasts to [batch, heads, queries, keys].
struct Attention {
  float scale = 1;
  std::optional<Size> causal;    // If set, query i sees only the keys up to i + *causal.
  float softcap = 0;             // If above 0, cap(s) is softcap * tanh(s / softcap).
  bool zero_masked_rows = true;  // A query that sees no key gives zeros, and otherwise NaN.
  // The query, key, value and result may be stored otherwise: each is, as described above,
  // transpose(what is stored, its order). The last axis stays last. Passes set these.
  enum Role : uint8_t { kQuery, kKey, kValue, kResult };
  std::array<std::array<uint8_t, 3>, 4> orders{{{0, 1, 2}, {0, 1, 2}, {0, 1, 2}, {0, 1, 2}}};

  Dims order(size_t role) const { return {orders[role][0], orders[role][1], orders[role][2], 3}; }
};

// (x, cos, sin) -> x * cos + turned(x) * sin. The last two broadcast to x, and have its last axis,
// whose size is even. Along it, turned(x) is (-second half, first half), or with `interleaved`
// (-x1, x0, -x3, x2...).
struct Rotary {
  bool interleaved = false;
};

// (x) -> x sampled along each of `axes`, as ONNX's Resize defines it. graph/resample.h turns it
// into a weighted sum of inputs for each axis.
struct Resize {
  enum class Filter : uint8_t { kNearest, kLinear, kCubic };
  enum class Rounding : uint8_t { kHalfDown, kHalfUp, kFloor, kCeil };
  enum class Coordinates : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kTfHalfPixelForNearest,
    kCropAndResize,
  };
  struct Axis {
    int axis = 0;
    Size size;
    float scale = 0;  // 0 means the result's size over the input's.
    float crop_begin = 0;
    float crop_end = 1;
  };
  std::vector<Axis> axes;  // They ascend.
  Filter filter = Filter::kNearest;
  Rounding rounding = Rounding::kHalfDown;
  Coordinates coordinates = Coordinates::kHalfPixel;
  float cubic_a = -0.75F;
  bool exclude_outside = false;
  bool antialias = false;
  float outside_value = 0;  // For kCropAndResize.
};

// (the inner operator's operands, a scale and a zero point for each of them that is quantized, the
// same for the result if it is) -> quantize(activation(inner(dequantize(operand)...))), in float32.
// Only a pass makes one. graph/quantized.h reads it, and lists the forms that backends get.
struct Quantized {
  std::variant<Map, Binary, Chain, MatMul, Conv, ConvTranspose, Pool, Reduce, Softmax, Resize>
      inner;
  std::vector<std::optional<Dequantize>> operands;  // Absent for one that is a float already.
  Unary activation;  // kIdentity or kClamp. A product has its own, in its epilogue, and none here.
  std::optional<Quantize> result;
};

// ---- Layers that training treats in its own way. For inference they are their decompositions.

// (x, maybe a stand-in of its type) -> x. The gradient goes to the stand-in, and never to x.
struct Detach {};

// (x, maybe a key as Random's). With a key, each element is zeroed with the probability `share`,
// and the rest are divided by 1 - share. Without one it gives x.
struct Dropout {
  float share = 0;
  Dims shared_axes;  // One draw serves all positions along these.
};

// (x, scale, bias, running mean, running variance), where all but x are [size of `axis`].
// (x - mean) / sqrt(variance + epsilon) * scale + bias. Only a trainer changes the running values.
struct BatchNorm {
  int axis = 1;
  float epsilon = 0;
  float momentum = 0.1F;    // The share of a batch's statistics in the next running ones.
  bool from_batch = false;  // Whether the mean and the variance are x's own, over its other axes.
};

// ---- Batch normalization in training, and its gradient. Channels are the last axis.

// (x) -> [2, channels]: the mean, and then the biased variance, over all other axes.
struct Moments {};

// (x, the Moments of x, scale [channels], bias [channels]) -> activation((x - mean) /
// sqrt(variance + epsilon) * scale + bias). Its gradient for x includes the way through the
// moments.
struct Standardize {
  float epsilon = 0;
  Unary activation;  // kIdentity or kClamp.
};

// (Standardize's four operands, the gradient of its result) -> [2, channels]: the gradient of the
// bias, and then that of the scale.
struct StandardizeSums {
  Standardize forward;
};

// (Standardize's four operands, the gradient of its result, StandardizeSums) -> the gradient of x.
struct StandardizeGradient {
  Standardize forward;
};

}  // namespace op

using Op = std::variant<
    op::Sizes, op::Measure, op::Map, op::Binary, op::Select, op::Cast, op::Quantize, op::Dequantize,
    op::Chain, op::Reshape, op::Transpose, op::Broadcast, op::Slice, op::Pad, op::Concat,
    op::Gather, op::Scatter, op::Reduce, op::ArgReduce, op::Cumulative, op::TopK, op::MatMul,
    op::Conv, op::ConvTranspose, op::ConvWeightGradient, op::Pool, op::PoolGradient, op::Iota,
    op::Random, op::NonZero, op::NonMaxSuppression, op::If, op::Loop, op::Softmax, op::Normalize,
    op::Attention, op::Rotary, op::Resize, op::Quantized, op::Detach, op::Dropout, op::BatchNorm,
    op::Moments, op::Standardize, op::StandardizeSums, op::StandardizeGradient>;

// "conv". For Map and Binary, the function's name, and for Quantized the inner operator's.
const char* op_name(const Op& op);

// The epilogue of a MatMul, Conv or ConvTranspose, and otherwise null.
const Epilogue* epilogue_of(const Op& op);
Epilogue* epilogue_of(Op& op);

// The regions of an If or a Loop, and otherwise none.
std::vector<std::shared_ptr<const Graph>*> regions_of(Op& op);

// The largest id of a symbol in the attributes, or -1. Regions are not searched.
int highest_symbol(const Op& op);

}  // namespace twite
