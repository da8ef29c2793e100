// Operators that put elements together anew: joining, padding, repeating and shuffling.
#include <array>

#include "base/checked.h"
#include "formats/aten/algebra.h"
#include "formats/lowering/margins.h"

namespace twite::aten {
namespace {

// ---- Joining

std::vector<Value> promoted_parts(const Call& call) {
  std::vector<Value> parts = call.tensors("tensors");
  expect(!parts.empty(), "there is nothing to join");
  DType dtype = parts[0].dtype();
  for (Value part : parts) dtype = promote_types(dtype, part.dtype());
  for (Value& part : parts) part = make::cast(part, dtype);
  return parts;
}

// An empty list joins a tensor of any shape.
Value join_parts(std::vector<Value> parts, int64_t axis) {
  const Value first = parts[0];
  std::erase_if(parts, [](Value part) { return part.shape() == Shape{0}; });
  return parts.empty() ? first : make::concat(parts, axis);
}

Results cat(const Call& call) { return {join_parts(promoted_parts(call), call.integer("dim"))}; }

Results stack(const Call& call) {
  std::vector<Value> parts = promoted_parts(call);
  for (Value& part : parts) part = make::unsqueeze(part, {call.integer("dim")});
  return {make::concat(parts, call.integer("dim"))};
}

Results hstack(const Call& call) {
  std::vector<Value> parts = promoted_parts(call);
  for (Value& part : parts) part = with_an_axis(part);
  return {join_parts(parts, parts[0].rank() == 1 ? 0 : 1)};
}

Value as_matrix(Value x) { return make::with_rank(x, std::max(x.rank(), 2)); }
Value as_column(Value x) { return x.rank() < 2 ? make::unsqueeze(flat(x), {1}) : x; }
Value as_volume(Value x) { return x.rank() < 3 ? make::unsqueeze(as_matrix(x), {2}) : x; }

template <Value (*Raise)(Value), int Axis>
Results stack_raised(const Call& call) {
  std::vector<Value> parts = promoted_parts(call);
  for (Value& part : parts) part = Raise(part);
  return {make::concat(parts, Axis)};
}

Results block_diagonal(const Call& call) {
  std::vector<Value> parts = promoted_parts(call);
  Size width = 0;
  for (Value& part : parts) {
    part = make::with_rank(part, 2);
    width = width + part.size(1);
  }
  Margins margins(2);
  for (Value& part : parts) {
    margins.end[1] = width - margins.begin[1] - part.size(1);
    part = grow(part, margins, op::Pad::Mode::kConstant, make::scalar_like(part, 0));
    margins.begin[1] = width - margins.end[1];
  }
  return {make::concat(parts, 0)};
}

Results grids_of(std::vector<Value> lists, bool swaps_first_two) {
  swaps_first_two = swaps_first_two && lists.size() > 1;
  if (swaps_first_two) std::swap(lists[0], lists[1]);
  Shape shape;
  for (Value each : lists) shape.push_back(product(each.shape()));
  const auto rank = static_cast<int>(shape.size());
  if (rank > kMaxRank) fail_rank(shape.size());
  for (int i = 0; i < rank; ++i)
    lists[i] = make::broadcast(make::along_axis(lists[i], i, rank), shape);
  if (swaps_first_two) std::swap(lists[0], lists[1]);
  return lists;
}

Results meshgrid(const Call& call) {
  return grids_of(call.tensors("tensors"),
                  call.choice<bool>("indexing", {{"ij", false}, {"xy", true}}));
}

Results cartesian_product(const Call& call) {
  Results grids = grids_of(promoted_parts(call), false);
  if (grids.size() == 1) return grids;
  for (Value& grid : grids) grid = make::unsqueeze(flat(grid), {1});
  return {make::concat(grids, 1)};
}

Results broadcast_tensors(const Call& call) {
  Results all = call.tensors("tensors");
  Shape shape;
  for (Value x : all) shape = make::broadcast_shapes(call.builder(), shape, x.shape());
  for (Value& x : all) x = make::broadcast(x, shape);
  return all;
}

// ---- Padding

// The pads come in pairs, from the last axis backwards.
Value pad_last_axes(const Call& call, op::Pad::Mode mode) {
  const Value x = call.self();
  const Shape pads = call.sizes(call.has("pad") ? "pad" : "padding");
  expect(pads.size() % 2 == 0 && std::ssize(pads) / 2 <= x.rank(), "it has ", pads.size(),
         " pads for ", x.type());
  Margins margins(x.rank());
  for (int i = 0; i < std::ssize(pads) / 2; ++i) {
    margins.begin[x.rank() - 1 - i] = pads[2 * i];
    margins.end[x.rank() - 1 - i] = pads[2 * i + 1];
  }
  if (mode == op::Pad::Mode::kWrap) return padded(x, margins, mode, {});
  Value filler;
  if (mode == op::Pad::Mode::kConstant) {
    filler = call.has("value") ? call.value("value", x.dtype()) : make::scalar_like(x, 0);
  }
  // PyTorch reflects and repeats what a negative pad then cuts off. The sizes are simpler as sums.
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis)
    shape[axis] = shape[axis] + margins.begin[axis] + margins.end[axis];
  return make::reshape(cut(grow(x, margins, mode, filler), margins), shape);
}

template <op::Pad::Mode Mode>
Results pad_by(const Call& call) {
  return {pad_last_axes(call, Mode)};
}

Results pad_as_asked(const Call& call) {
  using enum op::Pad::Mode;
  return {pad_last_axes(call, call.choice<op::Pad::Mode>("mode", {{"constant", kConstant},
                                                                  {"reflect", kReflect},
                                                                  {"replicate", kEdge},
                                                                  {"circular", kWrap}}))};
}

// ---- Repeating

// Repeats the whole axis, or with `each` every element in its place.
Value repeated(Value x, int axis, const Size& times, bool each) {
  if (times == 1) return x;
  Shape shape = x.shape();
  Shape spread = shape;
  const int added = each ? axis + 1 : axis;
  spread.insert(spread.begin() + added, times);
  shape[axis] = shape[axis] * times;
  return make::reshape(make::broadcast(make::unsqueeze(x, {added}), spread), shape);
}

Results repeat_axes(const Call& call) {
  const Shape times = call.sizes(call.has("dims") ? "dims" : "repeats");
  const auto count = static_cast<int>(times.size());
  if (count > kMaxRank) fail_rank(times.size());
  Value x = make::with_rank(call.self(), std::max(call.self().rank(), count));
  for (int i = 0; i < count; ++i) x = repeated(x, x.rank() - count + i, times[i], false);
  return {x};
}

// Each index, as often as `times` says.
Value repeated_indices(const Call& call, Value times) {
  Builder& builder = call.builder();
  times = make::cast(times, DType::kI64);
  const Size total = call.has("output_size")
                         ? call.size("output_size")
                         : builder.measure(make::reduce(times, Reduction::kSum, {0}))[0];
  return insertion_places(builder.add(op::Cumulative{}, {times}), make::iota(builder, total), true);
}

Results repeat_indices(const Call& call) { return {repeated_indices(call, flat(call.self()))}; }

Results repeat_each(const Call& call) {
  const Value x = call.has("dim") ? with_an_axis(call.self()) : flat(call.self());
  const int axis = call.has("dim") ? call.axis("dim", x.rank()) : 0;
  if (!call.is_tensor("repeats")) return {repeated(x, axis, call.size("repeats"), true)};
  const Value times = make::broadcast(flat(call.tensor("repeats")), {x.size(axis)});
  return {make::gather(x, repeated_indices(call, times), axis)};
}

// ---- Reordering

Value flipped(Value x, const Dims& axes) {
  op::Slice slice = whole(x);
  for (int64_t axis : make::axes_in(axes, x.rank())) {
    slice.start[axis] = x.size(axis) - 1;
    slice.step[axis] = -1;
  }
  return x.builder().add(std::move(slice), {x});
}

Results flip_axes(const Call& call) {
  return {flipped(call.self(), call.axes("dims", call.self().rank()))};
}

template <int Axis>
Results flip_axis(const Call& call) {
  return {flipped(call.self(), {Axis})};
}

Results quarter_turns(const Call& call) {
  const Value x = call.self();
  const Dims plane = call.integers("dims", 2);
  const int first = make::axis_in(plane[0], x.rank());
  const int second = make::axis_in(plane[1], x.rank());
  const int64_t turns = (call.integer("k") % 4 + 4) % 4;
  if (turns % 2 == 0) return {turns == 0 ? x : flipped(x, plane)};
  Dims order = Dims::range(x.rank());
  std::swap(order[first], order[second]);
  return {make::transpose(flipped(x, {turns == 1 ? second : first}), order)};
}

Results roll(const Call& call) {
  const Shape shifts = call.sizes("shifts");
  Ints axes = call.integers("dims");
  Value x = axes.empty() ? flat(call.self()) : call.self();
  if (axes.empty()) axes = {0};
  expect(shifts.size() == axes.size(), "its shifts and its axes differ in number");
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size size = x.size(axes[i]);
    const Size moved = floor_mod(shifts[i], max(size, 1));
    x = make::concat(std::array{make::slice(x, axes[i], size - moved, moved),
                                make::slice(x, axes[i], 0, size - moved)},
                     axes[i]);
  }
  return {make::reshape(x, call.self().shape())};
}

template <bool ToSpace>
Results pixel_shuffle(const Call& call) {
  const Value x = call.tensor("self", 3);
  const int64_t factor = call.integer(ToSpace ? "upscale_factor" : "downscale_factor");
  expect(factor > 0, "its factor must be positive");
  const Shape outer = sizes_between(x, 0, x.rank() - 3);
  const Size area = Size(factor) * factor;
  if (ToSpace) {
    const Size channels = floor_div(x.size(-3), area);
    const Value blocks =
        make::reshape(x, {product(outer), channels, factor, factor, x.size(-2), x.size(-1)});
    return {make::reshape(make::transpose(blocks, {0, 1, 4, 2, 5, 3}),
                          joined(outer, {channels, x.size(-2) * factor, x.size(-1) * factor}))};
  }
  const Size height = floor_div(x.size(-2), factor);
  const Size width = floor_div(x.size(-1), factor);
  const Value blocks =
      make::reshape(x, {product(outer), x.size(-3), height, factor, width, factor});
  return {make::reshape(make::transpose(blocks, {0, 1, 3, 5, 2, 4}),
                        joined(outer, {x.size(-3) * area, height, width}))};
}

Results channel_shuffle(const Call& call) {
  const Value x = call.tensor("self", 2);
  const int64_t groups = call.integer("groups");
  expect(groups > 0, "its groups must be positive");
  const Shape grouped =
      joined({x.size(0), groups, floor_div(x.size(1), groups)}, sizes_between(x, 2, x.rank()));
  return {make::reshape(make::move_axis(make::reshape(x, grouped), 1, 2), x.shape())};
}

// ---- Diagonals

// From [..., n] to square matrices, which are zero off that diagonal.
Value on_diagonal(Value x, const Size& offset) {
  Margins margins(x.rank());
  margins.begin.back() = max(offset, 0);
  margins.end.back() = max(-offset, 0);
  const Value row = grow(x, margins, op::Pad::Mode::kConstant, make::scalar_like(x, 0));
  const Value diagonal =
      positions(x.builder(), row.size(-1), 1, 2) - positions(x.builder(), row.size(-1), 0, 2);
  return choose(equals(diagonal, like(offset, diagonal)), make::unsqueeze(row, {-2}), 0);
}

Results embed_diagonal(const Call& call) {
  const Value y = on_diagonal(call.tensor("self", 1), call.size("offset"));
  const int rows = call.axis("dim1", y.rank());
  const int columns = call.axis("dim2", y.rank());
  Dims order;
  int other = 0;
  for (int axis = 0; axis < y.rank(); ++axis) {
    order.push_back(axis == rows ? -2 : axis == columns ? -1 : other++);
  }
  return {make::transpose(y, order)};
}

Value diagonal_of_matrix(Value x, const Size& offset) {
  const Size row = max(-offset, 0);
  const Size column = max(offset, 0);
  const int64_t width = x.builder().constant_size(x.size(1), "the matrix's width");
  return make::slice(flat(x), 0, row * width + column, max(min(x.size(0) - row, width - column), 0),
                     checked_add(width, 1));
}

Results to_or_from_diagonal(const Call& call) {
  const Value x = call.tensor("self", 1, 2);
  return {(x.rank() == 1 ? on_diagonal : diagonal_of_matrix)(x, call.size("diagonal"))};
}

Results flat_diagonal(const Call& call) {
  return {on_diagonal(flat(call.self()), call.size("offset"))};
}

Results trace(const Call& call) {
  const Value x = make::cast(call.tensor("self", 2, 2), call.result_dtype());
  return {make::reshape(make::reduce(diagonal_of_matrix(x, 0), Reduction::kSum, {0}), {})};
}

constexpr Operator kAssemblyOperators[] = {
    {"_pad_circular", pad_by<op::Pad::Mode::kWrap>, "self pad"},
    {"block_diag", block_diagonal, "tensors"},
    {"broadcast_tensors", broadcast_tensors, "tensors"},
    {"cartesian_prod", cartesian_product, "tensors"},
    {"cat concat concatenate", cat, "tensors dim=0"},
    {"channel_shuffle native_channel_shuffle", channel_shuffle, "self groups"},
    {"column_stack", stack_raised<as_column, 1>, "tensors"},
    {"constant_pad_nd", pad_by<op::Pad::Mode::kConstant>, "self pad value=0"},
    {"diag", to_or_from_diagonal, "self diagonal=0"},
    {"diag_embed", embed_diagonal, "self offset=0 dim1=-2 dim2=-1"},
    {"diagflat", flat_diagonal, "self offset=0"},
    {"dstack", stack_raised<as_volume, 2>, "tensors"},
    {"flip", flip_axes, "self dims"},
    {"fliplr", flip_axis<1>, "self"},
    {"flipud", flip_axis<0>, "self"},
    {"hstack", hstack, "tensors"},
    {"meshgrid meshgrid.indexing", meshgrid, "tensors indexing=ij"},
    {"pad", pad_as_asked, "self pad mode=constant value=None"},
    {"pixel_shuffle", pixel_shuffle<true>, "self upscale_factor"},
    {"pixel_unshuffle", pixel_shuffle<false>, "self downscale_factor"},
    {"reflection_pad1d reflection_pad2d reflection_pad3d", pad_by<op::Pad::Mode::kReflect>,
     "self padding"},
    {"repeat", repeat_axes, "self repeats"},
    {"repeat_interleave.Tensor", repeat_indices, "repeats output_size=None"},
    {"repeat_interleave.self_int repeat_interleave.self_Tensor", repeat_each,
     "self repeats dim=None output_size=None"},
    {"replication_pad1d replication_pad2d replication_pad3d", pad_by<op::Pad::Mode::kEdge>,
     "self padding"},
    {"roll", roll, "self shifts dims=[]"},
    {"rot90", quarter_turns, "self k=1 dims=[0,1]"},
    {"stack", stack, "tensors dim=0"},
    {"tile", repeat_axes, "self dims"},
    {"trace", trace, "self"},
    {"vstack row_stack", stack_raised<as_matrix, 0>, "tensors"},
};

}  // namespace

std::span<const Operator> assembly_operators() { return kAssemblyOperators; }

}  // namespace twite::aten
