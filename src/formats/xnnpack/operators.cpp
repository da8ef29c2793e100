#include "formats/xnnpack/operators.h"

#include <bit>

#include "formats/lowering/margins.h"
#include "formats/lowering/shapes.h"

namespace twite::xnnpack {
namespace {

// XNNPACK's flags. A bit means different things to different nodes.
constexpr uint8_t kTransposed = 0x01;  // The second operand.
constexpr uint8_t kLegacyResize = 0x04;
constexpr uint8_t kAlignCorners = 0x08;
constexpr uint8_t kWideWeights = 0x08;  // They are float32, as their type also says.
constexpr uint8_t kKeepAxes = 0x40;

Value input_of(const Call& call, size_t index, int least, int most = kMaxRank) {
  const Value x = call.inputs[index];
  expect(x.rank() >= least && x.rank() <= most, "its input ", index, " is ", x.type(),
         ", but must have ", least == most ? "" : "at least ", least, " axes");
  return x;
}

float real_field(const Call& call, size_t number) {
  return std::bit_cast<float>(call.node.fields[number]);
}

// ---- Elementwise

Value unchanged(Call& call) { return call.inputs[0]; }

// Only ELU and leaky ReLU have an attribute.
template <UnaryFn Fn>
Value unary(Call& call) {
  return make::map(call.inputs[0], Fn, real_field(call, 0));
}

template <BinaryFn Fn>
Value binary(Call& call) {
  return make::binary(Fn, call.inputs[0], call.inputs[1]);
}

Value square(Call& call) { return call.inputs[0] * call.inputs[0]; }

Value reciprocal_root(Call& call) {
  return make::map(make::map(call.inputs[0], UnaryFn::kSqrt), UnaryFn::kReciprocal);
}

Value hard_swish(Call& call) {
  return make::map(call.inputs[0], UnaryFn::kHardSwish, 1.0F / 6, 0.5F);
}

Value softmax(Call& call) {
  return call.builder.add(op::Softmax{input_of(call, 0, 1).rank() - 1}, call.inputs);
}

// ---- Moving data

Value transpose(Call& call) { return make::transpose(call.inputs[0], call.node.lists[0]); }

// A size of 0 is what the others leave.
Value reshape(Call& call) {
  Shape shape;
  for (const int64_t size : call.node.lists[0]) shape.push_back(size == 0 ? -1 : size);
  const Value x = call.inputs[0];
  return make::reshape(x, lowering::resolved_shape(call.builder, x.shape(), shape, false));
}

// For a node whose two lists have an entry for each axis.
Value listed_input(const Call& call) {
  const auto& [first, second] = call.node.lists;
  const Value x = call.inputs[0];
  expect(first.size() == x.rank() && second.size() == x.rank(), "its lists ", first, " and ",
         second, " do not fit its input, which is ", x.type());
  return x;
}

// Offsets and sizes. Both at 0 take the whole axis, and an axis that is too short ends the slice.
Value slice(Call& call) {
  const Value x = listed_input(call);
  op::Slice part = lowering::whole(x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t start = call.node.lists[0][axis];
    const int64_t end = start + call.node.lists[1][axis];
    if (end > 0) lowering::narrow(call.builder, part, axis, start, end, 1);
  }
  return call.builder.add(std::move(part), {x});
}

Value pad(Call& call) {
  const Value x = listed_input(call);
  return call.builder.add(
      op::Pad{op::Pad::Mode::kConstant, to_shape(call.node.lists[0]), to_shape(call.node.lists[1])},
      {x, make::scalar_like(x, real_field(call, 2))});
}

Value concat(Call& call) { return make::concat(call.inputs, call.field(0)); }

// ---- Products

// Makes a third input the bias of the product.
Epilogue bias_of(Call& call) {
  if (call.inputs.size() < 3) return {};
  call.inputs[2] = make::reshape(call.inputs[2], {product(call.inputs[2].shape())});
  return {.bias = true};
}

// Weights [outputs, inputs], unless they are transposed.
Value fully_connected(Call& call) {
  const Value x = input_of(call, 0, 1);
  input_of(call, 1, 2, 2);
  if (x.rank() == 1) call.inputs[0] = make::with_rank(x, 2);
  const op::MatMul op{.transpose_b = (call.node.flags & kTransposed) == 0,
                      .epilogue = bias_of(call)};
  const Value y = call.builder.add(op, call.inputs);
  return x.rank() == 1 ? make::squeeze(y, {0}) : y;
}

Value batch_matmul(Call& call) {
  const Value b = input_of(call, 1, 2);
  const bool transposed = (call.node.flags & kTransposed) != 0;
  return make::matmul(input_of(call, 0, 2), transposed ? make::move_axis(b, -1, -2) : b);
}

// (query, key, value, a scale for each channel of the query, mask [queries, keys]). Keys and values
// with an axis fewer serve all heads.
Value attention(Call& call) {
  const Value query = input_of(call, 0, 3) * call.inputs[3];
  const Size batch = product(lowering::sizes_between(query, 0, query.rank() - 3));
  const auto by_heads = [&](Value x) {
    return make::reshape(
        x, {batch, x.rank() < query.rank() ? Size(1) : x.size(-3), x.size(-2), x.size(-1)});
  };
  const Value y =
      call.builder.add(op::Attention{.zero_masked_rows = false},
                       {by_heads(query), by_heads(call.inputs[1]), by_heads(call.inputs[2]),
                        make::with_rank(input_of(call, 4, 2, 2), 4)});
  Shape shape = query.shape();
  shape.back() = y.size(3);
  return make::reshape(y, shape);
}

// ---- Windows

// The pads of the top, right, bottom and left come first, and then pairs of a height and a width:
// the kernel, the stride and the dilation.
Window window_of(const Call& call) {
  input_of(call, 0, 4, 4);
  return {{call.field(4), call.field(5)},
          {call.field(6), call.field(7)},
          {call.field(8), call.field(9)},
          {call.field(0), call.field(3)},
          {call.field(2), call.field(1)}};
}

constexpr int kGroupsField = 12;

Value convolve(Call& call, const Dims& order) {
  call.inputs[1] = make::transpose(input_of(call, 1, 4, 4), order);
  const op::Conv op{window_of(call), call.field(kGroupsField), bias_of(call)};
  return call.builder.add(op, call.inputs);
}

// Weights [outputs, height, width, inputs / groups], and [1, height, width, outputs].
Value conv(Call& call) { return convolve(call, {0, 3, 1, 2}); }
Value depthwise_conv(Call& call) { return convolve(call, {3, 0, 1, 2}); }

// Weights as those of a convolution. The last two attributes lengthen the result.
Value conv_transpose(Call& call) {
  op::ConvTranspose op{window_of(call), call.field(kGroupsField), bias_of(call)};
  for (int axis = 0; axis < 2; ++axis) {
    op.window.pad_end[axis] = op.window.pad_end[axis] - call.field(kGroupsField + 1 + axis);
  }
  expect(op.groups > 0, "it has no groups");
  Value& weights = call.inputs[1];
  const Shape stored = input_of(call, 1, 4, 4).shape();
  const Size outputs = floor_div(stored[0], op.groups);
  weights = make::reshape(weights, {op.groups, outputs, stored[1], stored[2], stored[3]});
  weights = make::reshape(make::move_axis(weights, 4, 1),
                          {stored[3] * op.groups, outputs, stored[1], stored[2]});
  return call.builder.add(op, call.inputs);
}

Value max_pool(Call& call) {
  return call.builder.add(op::Pool{op::Pool::Kind::kMax, window_of(call)}, call.inputs);
}

Value average_pool(Call& call) {
  op::Pool pool{op::Pool::Kind::kMean, window_of(call)};
  pool.window.dilation = {1, 1};
  return call.builder.add(std::move(pool), call.inputs);
}

// The windows do not overlap. The second result counts within each, column by column.
Value arg_max_pool(Call& call) {
  op::Pool pool{op::Pool::Kind::kMax, window_of(call)};
  Window& window = pool.window;
  window.stride = window.kernel;
  window.dilation = {1, 1};
  const Value x = call.inputs[0];
  const Value largest = call.builder.add(pool, {x});

  pool.kind = op::Pool::Kind::kArgMax;
  const Dims swap{1, 0};
  window = {permuted(window.kernel, swap), permuted(window.kernel, swap), window.dilation,
            permuted(window.pad_begin, swap), permuted(window.pad_end, swap)};
  const Value place = make::move_axis(call.builder.add(pool, {make::move_axis(x, 1, 2)}), 1, 2);
  const Value height = make::size(call.builder, x.size(1));
  const auto within = [&](Value index, int axis) {
    return make::binary(BinaryFn::kMod, index + make::size(call.builder, window.pad_begin[axis]),
                        make::size(call.builder, window.kernel[axis]));
  };
  call.second_result = within(place / height, 0) * make::size(call.builder, window.kernel[1]) +
                       within(make::binary(BinaryFn::kMod, place, height), 1);
  return largest;
}

// Files from before the flag kept the axes without it.
Value global_average_pool(Call& call) {
  const Value x = input_of(call, 0, 3);
  const Dims axes{x.rank() - 3, x.rank() - 2};
  const Value y = make::reduce(x, Reduction::kMean, axes);
  const bool keeps = (call.node.flags & kKeepAxes) != 0 || call.declared_rank == x.rank();
  return keeps ? y : make::squeeze(y, axes);
}

Value resize(Call& call) {
  op::Resize op{{{1, call.field(0)}, {2, call.field(1)}}, op::Resize::Filter::kLinear};
  if ((call.node.flags & kLegacyResize) != 0) op.coordinates = op::Resize::Coordinates::kAsymmetric;
  if ((call.node.flags & kAlignCorners) != 0) {
    op.coordinates = op::Resize::Coordinates::kAlignCorners;
  }
  return call.builder.add(std::move(op), {input_of(call, 0, 4, 4)});
}

using enum Operator::Family;

constexpr Operator kOperators[] = {
    {"XNNAdd", binary<BinaryFn::kAdd>, kArithmetic, 2},
    {"XNNFullyConnected", fully_connected, kLayer, 3, 0, 0, kTransposed | kWideWeights},
    {"XNNSoftmax", softmax},
    {"XNNSigmoid", unary<UnaryFn::kSigmoid>},
    {"XNNStaticTranspose", transpose, kConversion, 1, 2, 0b10},
    {"XNNClamp", unchanged},
    {"XNNConv2d", conv, kLayer, 3, 15, 0, kWideWeights},
    {"XNNDiv", binary<BinaryFn::kDiv>, kOther, 2},
    {"XNNStaticResizeBilinear2D", resize, kOther, 1, 2, 0, kLegacyResize | kAlignCorners},
    {"XNNStaticConstantPad", pad, kOther, 1, 3, 0b11},
    {"XNNAvgPooling2d", average_pool, kOther, 1, 10, 0, kKeepAxes},
    {"XNNMinimum", binary<BinaryFn::kMin>, kOther, 2},
    {"XNNDepthwiseConv2d", depthwise_conv, kLayer, 3, 15, 0, kWideWeights},
    {"XNNMaxPooling2d", max_pool, kOther, 1, 10, 0, kKeepAxes},
    {"XNNMultiply", binary<BinaryFn::kMul>, kArithmetic, 2},
    {"XNNSubtract", binary<BinaryFn::kSub>, kOther, 2},
    {"XNNFloor", unary<UnaryFn::kFloor>},
    {"XNNConvert", unchanged, kConversion},
    {"XNNGlobalAvgPooling2d", global_average_pool, kOther, 1, 0, 0, kKeepAxes},
    {"XNNStaticReshape", reshape, kConversion, 1, 2, 0b10},
    {"XNNArgMaxPooling2d", arg_max_pool, kOther, 1, 6, 0, 0, 2},
    {"XNNSquareRoot", unary<UnaryFn::kSqrt>},
    {"XNNCeiling", unary<UnaryFn::kCeil>},
    {"XNNHardswish", hard_swish},
    {"XNNLeakyReLU", unary<UnaryFn::kLeakyRelu>, kOther, 1, 1},
    {"XNNMaximum", binary<BinaryFn::kMax>, kOther, 2},
    {"XNNNegate", unary<UnaryFn::kNeg>},
    {"XNNSquare", square},
    {"XNNELU", unary<UnaryFn::kElu>, kOther, 1, 1},
    {"XNNAbs", unary<UnaryFn::kAbs>},
    {"XNNPReLU", binary<BinaryFn::kPrelu>, kLayer, 2},
    {"XNNConcatenate2", concat, kConcat, 2, 1},
    {"XNNConcatenate3", concat, kConcat, 3, 1},
    {"XNNConcatenate4", concat, kConcat, 4, 1},
    {"XNNStaticSlice", slice, kConversion, 1, 3, 0b110},
    {"XNNScaledDotProductAttention", attention, kOther, 5},
    {"XNNBatchMatrixMultiply", batch_matmul, kLayer, 2, 0, 0, kTransposed},
    {"XNNConcatenate5", concat, kConcat, 5, 1},
    {"XNNConvTranspose2d", conv_transpose, kLayer, 3, 15, 0, kWideWeights},
    {"XNNReciprocalSquareRoot", reciprocal_root},
    {"XNNLog", unary<UnaryFn::kLog>},
    {"XNNGelu", unary<UnaryFn::kGelu>},
    {"XNNTanh", unary<UnaryFn::kTanh>},
    {"XNNExp", unary<UnaryFn::kExp>},
    {"XNNSin", unary<UnaryFn::kSin>},
    {"XNNCopy", unchanged, kConversion},
    {"XNNCos", unary<UnaryFn::kCos>},
};

}  // namespace

std::span<const Operator> all_operators() { return kOperators; }

}  // namespace twite::xnnpack
