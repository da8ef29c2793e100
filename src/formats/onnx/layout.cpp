// Operators that reorder, repeat, join or split elements.
#include "formats/lowering/shapes.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

Results transpose(const Call& call) {
  const Value x = call.input(0);
  Dims order(call.integers("perm"));
  if (order.empty()) {
    for (int axis = x.rank() - 1; axis >= 0; --axis) order.push_back(axis);
  }
  return {make::transpose(x, order)};
}

Results concat(const Call& call) {
  std::vector<Value> parts = call.inputs();
  // PyTorch lets an empty vector join tensors of any rank, and exports that as it is.
  const auto is_empty_vector = [](Value part) { return part.shape() == Shape{0}; };
  if (!std::all_of(parts.begin(), parts.end(), is_empty_vector)) {
    std::erase_if(parts, is_empty_vector);
  }
  return {make::concat(parts, call.integer("axis"))};
}

Shape even_parts(const Call& call, const Size& whole) {
  const auto count = static_cast<int64_t>(call.output_count());
  expect(count > 0 && call.integer("num_outputs", count) == count, "it has ", count,
         " outputs, which is not its number of parts");
  if (call.opset() < 18) {
    call.builder().require_equal(floor_mod(whole, count), 0, "the axis does not split evenly");
    return Shape(call.output_count(), floor_div(whole, count));
  }
  Shape parts(call.output_count(), ceil_div(whole, count));
  parts.back() = whole - parts[0] * (count - 1);
  return parts;
}

Results split(const Call& call) {
  const Value x = call.input(0, 1);
  const int axis = call.axis(x.rank(), 0);
  Shape parts = call.moved_sizes("split", 1).value_or(Shape());
  if (parts.empty()) parts = even_parts(call, x.size(axis));
  expect(parts.size() == call.output_count(), "it has ", call.output_count(), " outputs, but ",
         parts.size(), " parts");
  return split_along(x, axis, parts);
}

Results expand(const Call& call) {
  const Value x = call.input(0);
  const Shape shape = call.sizes(1, "the shape");
  return {make::broadcast(x, make::broadcast_shapes(call.builder(), x.shape(), shape))};
}

Results tile(const Call& call) {
  const Value x = call.input(0);
  return {tiled(x, call.sizes(1, "the repeats"))};
}

// ---- Between channels and blocks of pixels. Both work channels-last, as their neighbours do.

int64_t block_size(const Call& call) {
  const int64_t block = call.integer("blocksize");
  expect(block >= 1, "attribute blocksize is ", block, ", but must be at least 1");
  return block;
}

// Whether the place in the block is the slower index among the channels.
bool is_block_major(const Call& call) { return call.text("mode", "DCR") == "DCR"; }

Results depth_to_space(const Call& call) {
  const Value x = make::channels_last(call.input(0, 4, 4));
  const Size block = block_size(call);
  const Size batch = x.size(0);
  const Size height = x.size(1);
  const Size width = x.size(2);
  const Size depth = floor_div(x.size(3), block * block);
  const Value blocks =
      is_block_major(call)
          ? make::transpose(make::reshape(x, {batch, height, width, block, block, depth}),
                            {0, 1, 3, 2, 4, 5})
          : make::transpose(make::reshape(x, {batch, height, width, depth, block, block}),
                            {0, 1, 4, 2, 5, 3});
  return {
      make::channels_first(make::reshape(blocks, {batch, height * block, width * block, depth}))};
}

Results space_to_depth(const Call& call) {
  const Value x = make::channels_last(call.input(0, 4, 4));
  const Size block = block_size(call);
  const Size batch = x.size(0);
  const Size height = floor_div(x.size(1), block);
  const Size width = floor_div(x.size(2), block);
  const Size depth = x.size(3);
  const Value blocks =
      make::transpose(make::reshape(x, {batch, height, block, width, block, depth}),
                      is_block_major(call) ? Dims{0, 1, 3, 2, 4, 5} : Dims{0, 1, 3, 5, 2, 4});
  return {
      make::channels_first(make::reshape(blocks, {batch, height, width, depth * block * block}))};
}

constexpr Operator kLayoutOperators[] = {
    {"Concat", concat, kAnyNumber, "axis"},
    {"DepthToSpace", depth_to_space, 1, "blocksize mode=DCR|CRD"},
    {"Expand", expand, 2},
    {"SpaceToDepth", space_to_depth, 1, "blocksize mode=DCR|CRD"},
    {"Split", split, 2, "axis num_outputs split"},
    {"Tile", tile, 2},
    {"Transpose", transpose, 1, "perm"},
};

}  // namespace

std::span<const Operator> layout_operators() { return kLayoutOperators; }

}  // namespace twite::onnx
