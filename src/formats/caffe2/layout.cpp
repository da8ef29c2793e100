// Operators that give the same elements another shape or order.
#include <algorithm>

#include "formats/caffe2/call.h"
#include "formats/lowering/shapes.h"

namespace twite::caffe2 {
namespace {

Value reshape(Call& call) {
  const Value x = call.input(0);
  expect(call.inputs.size() > 1 || call.op.find("shape") != nullptr, "it has no new shape");
  call.later = {make::sizes(call.builder, x.shape())};
  return make::reshape(
      x, lowering::resolved_shape(call.builder, x.shape(), call.sizes(1, "shape"), true));
}

Value flatten(Call& call) {
  const Value x = call.input(0);
  return as_matrix(x, call.op.integer("axis", 1) == x.rank() ? x.rank() : call.axis(x.rank(), 1));
}

Value flatten_to_vector(Call& call) {
  return make::reshape(call.input(0), {product(call.input(0).shape())});
}

Value squeeze(Call& call) { return make::squeeze(call.input(0), Dims(call.op.integers("dims"))); }

Value expand_dims(Call& call) {
  return make::unsqueeze(call.input(0), Dims(call.op.integers("dims")));
}

Value transpose(Call& call) {
  Dims order(call.op.integers("axes"));
  if (order.empty()) {
    for (int axis = call.input(0).rank() - 1; axis >= 0; --axis) order.push_back(axis);
  }
  return make::transpose(call.input(0), order);
}

Value to_nhwc(Call& call) { return make::channels_last(call.input(0, 3)); }
Value to_nchw(Call& call) { return make::channels_first(call.input(0, 3)); }

Value channel_shuffle(Call& call) {
  const Value x = call.image();
  const int64_t groups = call.op.integer("group", 1);
  expect(groups >= 1, "argument group is ", groups);
  Shape shape = x.shape();
  shape.back() = groups;
  shape.push_back(floor_div(x.size(-1), groups));
  return call.in_order(make::reshape(make::move_axis(make::reshape(x, shape), -1, -2), x.shape()));
}

// Without `axis` it is that of an image's channels, but for Int8Concat with no order.
int joining_axis(const Call& call, int rank) {
  const bool has_order = !call.form.int8 || call.op.find("order") != nullptr;
  return call.axis(rank, call.op.is_nhwc() ? 3 : has_order ? 1 : 0);
}

bool adds_axis(const Call& call) {
  return call.op.find("axis") != nullptr && call.flag("add_axis");
}

Value concat(Call& call) {
  const int axis = joining_axis(call, call.input(0).rank() + (adds_axis(call) ? 1 : 0));
  Shape lengths;
  for (Value& part : call.inputs) {
    if (adds_axis(call)) part = make::unsqueeze(part, {axis});
    lengths.push_back(part.size(axis));
  }
  call.later = {make::cast(make::sizes(call.builder, lengths), DType::kI32)};
  return make::concat(call.inputs, axis);
}

Value split(Call& call) {
  const Value x = call.input(0);
  const int axis = joining_axis(call, x.rank());
  const size_t count = call.op.outputs.size();
  Shape lengths = call.sizes(1, "split");
  if (lengths.empty()) lengths.resize(count, floor_div(x.size(axis), static_cast<int64_t>(count)));
  expect(lengths.size() == count, "it has ", lengths.size(), " lengths for ", count, " outputs");
  call.later = lowering::split_along(x, axis, lengths);
  for (Value& part : call.later) {
    if (adds_axis(call)) part = make::squeeze(part, {axis});
  }
  const Value first = call.later[0];
  call.later.erase(call.later.begin());
  return first;
}

// A size below 1 keeps the input's.
Value expand(Call& call) {
  Shape shape = call.builder.sizes_in(call.input(1), "the new shape");
  for (Size& size : shape) size = max(size, 1);
  const Value x = call.input(0);
  return make::broadcast(x, make::broadcast_shapes(call.builder, x.shape(), shape));
}

Value numpy_tile(Call& call) { return lowering::tiled(call.input(0), call.sizes(1, "")); }

Value tile(Call& call) {
  const Value x = call.input(0, 1);
  const Shape times = call.sizes(1, "tiles");
  const Shape axis = call.sizes(2, "axis");
  expect(times.size() <= 1 && axis.size() <= 1, "tiles and axis must be single numbers");
  const int64_t along = axis.empty() ? 0 : call.builder.constant_size(axis[0], "the axis");
  Shape repeats(static_cast<size_t>(x.rank()), 1);
  if (!times.empty()) repeats[make::axis_in(along, x.rank())] = times[0];
  return lowering::tiled(x, repeats);
}

constexpr uint16_t kMovesAnyBlob = kMoves | kInt8;
constexpr const char* kConcatArguments = "add_axis axis";
constexpr const char* kSplitArguments = "add_axis axis split";

constexpr Operator kLayoutOperators[] = {
    {"ChannelShuffle", channel_shuffle, 1, kMovesAnyBlob | kImages | kKeepsAxes, "group kernel"},
    {"Concat", concat, kAnyNumber, kMovesAnyBlob | kArithmetic | kNotesSizes, kConcatArguments},
    {"DepthConcat", concat, kAnyNumber, kMoves | kNotesSizes, kConcatArguments},
    {"DepthSplit", split, 2, kMoves, kSplitArguments},
    {"Expand", expand, 2, kMoves},
    {"ExpandDims", expand_dims, 1, kMoves, "dims"},
    {"Flatten", flatten, 1, kMovesAnyBlob, "axis"},
    {"FlattenToVec", flatten_to_vector, 1, kMoves},
    {"NCHW2NHWC", to_nhwc, 1, kMoves},
    {"NHWC2NCHW", to_nchw, 1, kMoves},
    {"NumpyTile", numpy_tile, 2, kMoves},
    {"Reshape", reshape, 2, kMovesAnyBlob | kNotesSizes, "allowzero=0 shape"},
    {"Split", split, 2, kMoves, kSplitArguments},
    {"Squeeze", squeeze, 1, kMoves, "dims"},
    {"Tile", tile, 3, kMoves, "axis tiles"},
    {"Transpose", transpose, 1, kMovesAnyBlob, "axes"},
};

}  // namespace

std::span<const Operator> layout_operators() { return kLayoutOperators; }

}  // namespace twite::caffe2
