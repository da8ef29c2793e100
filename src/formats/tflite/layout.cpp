// Operators that join, part and reorder tensors. They move what is stored, integers too.
#include <algorithm>

#include "formats/lowering/margins.h"
#include "formats/lowering/selection.h"
#include "formats/lowering/shapes.h"
#include "formats/tflite/call.h"

namespace twite::tflite {
namespace {

// ---- Joining and parting

// Old converters give each part a grid of its own.
std::vector<Value> parts_on_one_grid(const Call& call) {
  const TensorInfo& whole = call.output_info();
  std::vector<Value> parts = call.raw_inputs();
  for (size_t i = 0; i < parts.size() && whole.coding; ++i) {
    const std::optional<Coding>& coding = call.input_info(i).coding;
    if (coding && coding->scales.size() == 1 &&
        (coding->scales != whole.coding->scales ||
         coding->zero_points != whole.coding->zero_points)) {
      parts[i] = to_stored(whole, call.input(i));
    }
  }
  return parts;
}

Results list_update(const Call& call) {
  const Value list = call.raw(0, 1);
  const Value place = checked_indices(make::reshape(call.indices(2), {1}), list.size(0), false);
  return {call.builder().add(op::Scatter{}, {list, place, call.raw(1)})};
}

Results concatenation(const Call& call) {
  if (call.node().idiom == NodeInfo::Idiom::kListUpdate) return list_update(call);
  std::vector<Value> parts = parts_on_one_grid(call);
  for (Value& part : parts) part = make::with_rank(part, std::max(part.rank(), 1));
  const Value whole = make::concat(parts, call.integer(0));
  if (call.choice(1) == 0) return {whole};
  return {activated(to_real(call.output_info(), whole), call.choice(1))};
}

Results pack(const Call& call) {
  std::vector<Value> parts = parts_on_one_grid(call);
  expect(call.integer(0) == std::ssize(parts), "values_count is ", call.integer(0), ", but it has ",
         parts.size(), " inputs");
  for (Value& part : parts) part = make::unsqueeze(part, {call.integer(1)});
  return {make::concat(parts, call.integer(1))};
}

Results pieces_of(const Call& call, Value x, int64_t axis, const Shape& lengths) {
  expect(std::cmp_equal(call.integer(0), lengths.size()) && lengths.size() == call.output_count(),
         "it has ", call.output_count(), " outputs for ", call.integer(0), " parts");
  return split_along(x, axis, lengths);
}

Results unpack(const Call& call) {
  Results pieces = pieces_of(call, call.raw(0), call.integer(1), Shape(call.output_count(), 1));
  for (Value& piece : pieces) piece = make::squeeze(piece, {call.integer(1)});
  return pieces;
}

Results split(const Call& call) {
  const Value x = call.raw(1);
  const int64_t axis = call.known_int(0, "the axis");
  const Size length = floor_div(x.size(axis), std::max<int64_t>(call.integer(0), 1));
  return pieces_of(call, x, axis, Shape(call.output_count(), length));
}

Results split_v(const Call& call) {
  const Value x = call.raw(0);
  const int64_t axis = call.known_int(2, "the axis");
  Shape lengths = call.sizes(1, "the parts' sizes");
  if (const auto open = std::ranges::find(lengths, Size(-1)); open != lengths.end()) {
    Size rest = x.size(axis) - 1;
    for (const Size& length : lengths) rest = rest - length;
    *open = rest;
  }
  return pieces_of(call, x, axis, lengths);
}

// ---- Reordering

Results transpose(const Call& call) {
  return {make::transpose(call.raw(0), Dims(call.known_ints(1, "the order")))};
}

Results reverse_v2(const Call& call) {
  const Value x = call.raw(0);
  op::Slice slice = whole(x);
  for (const int64_t axis : make::axes_in(call.known_ints(1, "the axes"), x.rank())) {
    slice.start[axis] = x.size(axis) - 1;
    slice.step[axis] = -1;
  }
  return {call.builder().add(std::move(slice), {x})};
}

Size blocks_in(const Call& call, const Size& size, int64_t block) {
  expect(block >= 1, "the block size is ", block);
  call.builder().require_equal(floor_mod(size, block), 0, "a size is not a multiple of the block");
  return floor_div(size, block);
}

Results space_to_depth(const Call& call) {
  const Value x = call.raw(0, 4, 4);
  const int64_t block = call.integer(0);
  const Size height = blocks_in(call, x.size(1), block);
  const Size width = blocks_in(call, x.size(2), block);
  const Value rows = make::reshape(x, {x.size(0) * height, block, width, x.size(3) * block});
  return {make::reshape(make::transpose(rows, {0, 2, 1, 3}),
                        {x.size(0), height, width, x.size(3) * block * block})};
}

Results depth_to_space(const Call& call) {
  const Value x = call.raw(0, 4, 4);
  const int64_t block = call.integer(0);
  const Size depth = blocks_in(call, blocks_in(call, x.size(3), block), block);
  const Value rows = make::reshape(x, {x.size(0) * x.size(1), x.size(2), block, depth * block});
  return {make::reshape(make::transpose(rows, {0, 2, 1, 3}),
                        {x.size(0), x.size(1) * block, x.size(2) * block, depth})};
}

// What SPACE_TO_BATCH_ND and its inverse share. The order goes from [batch, (outer, block)...,
// rest] to [block..., batch, outer..., rest].
struct Blocking {
  explicit Blocking(const Call& call)
      : blocks(call.known_ints(1, "the block's shape")),
        margins(call.raw(0, blocks.size() + 1).rank()) {
    const Shape ends = call.sizes(2, "the paddings");
    expect(std::ssize(ends) == int64_t{2} * blocks.size(), "the paddings do not fit the block");
    for (int64_t i = 0; i < blocks.size(); ++i) {
      expect(blocks[i] >= 1, "the block's shape is ", blocks);
      margins.begin[i + 1] = ends[2 * i];
      margins.end[i + 1] = ends[2 * i + 1];
      order.push_back(2 * i + 2);
    }
    order.push_back(0);
    for (int64_t i = 0; i <= blocks.size(); ++i) order.push_back(2 * i + 1);
  }

  Dims blocks;
  Margins margins;
  Dims order;
};

Results space_to_batch_nd(const Call& call) {
  const Blocking how(call);
  const Value x = padded(call.raw(0), how.margins, op::Pad::Mode::kConstant, stored_zero(call));
  Shape parted{x.size(0)};
  Shape result = x.shape();
  for (int i = 0; i < how.blocks.size(); ++i) {
    result[0] = result[0] * how.blocks[i];
    result[i + 1] = blocks_in(call, x.size(i + 1), how.blocks[i]);
    parted.insert(parted.end(), {result[i + 1], how.blocks[i]});
  }
  parted.push_back(product(sizes_between(x, how.blocks.size() + 1, x.rank())));
  return {make::reshape(make::transpose(make::reshape(x, parted), how.order), result)};
}

Results batch_to_space_nd(const Call& call) {
  Blocking how(call);
  const Value x = call.raw(0);
  Shape result = x.shape();
  for (int i = 0; i < how.blocks.size(); ++i) {
    result[0] = blocks_in(call, result[0], how.blocks[i]);
    result[i + 1] = x.size(i + 1) * how.blocks[i];
    how.margins.begin[i + 1] = -how.margins.begin[i + 1];
    how.margins.end[i + 1] = -how.margins.end[i + 1];
  }
  Shape parted = to_shape(how.blocks);
  parted.push_back(result[0]);
  for (int i = 0; i < how.blocks.size(); ++i) parted.push_back(x.size(i + 1));
  parted.push_back(product(sizes_between(x, how.blocks.size() + 1, x.rank())));
  const Value spread = make::transpose(make::reshape(x, parted), inverse_permutation(how.order));
  return {cut(make::reshape(spread, result), how.margins)};
}

constexpr Operator kLayoutOperators[] = {
    {"BATCH_TO_SPACE_ND", batch_to_space_nd, 3},
    {"CONCATENATION", concatenation, kAnyNumber, 10, 2, Complex::kByParts},
    {"DEPTH_TO_SPACE", depth_to_space, 1, 94, 1},
    {"PACK", pack, kAnyNumber, 59, 2, Complex::kByParts},
    {"REVERSE_V2", reverse_v2, 2, 0, 0, Complex::kByParts},
    {"SPACE_TO_BATCH_ND", space_to_batch_nd, 3},
    {"SPACE_TO_DEPTH", space_to_depth, 1, 19, 1},
    {"SPLIT", split, 2, 35, 1, Complex::kByParts},
    {"SPLIT_V", split_v, 3, 79, 1, Complex::kByParts},
    {"TRANSPOSE", transpose, 2, 0, 0, Complex::kByParts},
    {"UNPACK", unpack, 1, 64, 2, Complex::kByParts},
};

}  // namespace

std::span<const Operator> layout_operators() { return kLayoutOperators; }

}  // namespace twite::tflite
