// Operators whose results share their argument's memory in PyTorch. Here they only compute the
// results; aten/memory.h makes writes reach them.
#include "formats/aten/views.h"

#include <algorithm>

namespace twite::aten {
namespace {

constexpr int64_t kMaxPieces = int64_t{1} << 16;

// An index that counts from the end if it is negative. One of unknown sign is assumed not to be.
Size index_from_start(Builder& builder, const Size& index, const Size& size) {
  if (prove_at_most(index, -1) == true) return index + size;
  if (prove_at_most(0, index) == true) return index;
  if (builder.depends_on_data(index)) return index + size * min(max(-index, 0), 1);
  if (prove_at_most(index, 0) == true) {
    builder.require_at_most(index, -1, "an index was taken to be negative");
    return index + size;
  }
  builder.require_at_most(0, index, "an index was taken not to be negative");
  return index;
}

Size clamped_index(Builder& builder, const Size& index, const Size& size) {
  constexpr int64_t kFar = int64_t{1} << 60;  // "To the end" is the largest int64.
  if (const auto known = index.constant()) {
    if (*known >= kFar) return size;
    if (*known <= -kFar) return 0;
  }
  Size place = max(index_from_start(builder, index, size), 0);
  // Models cut tables of positions to the input's length, and sizes match only without the min.
  if (size.is_constant() && !place.is_constant() && !builder.depends_on_data(place) &&
      !prove_at_most(place, size).has_value()) {
    builder.require_at_most(place, size, "a slice was taken to end inside its axis");
    return place;
  }
  return min(place, size);
}

Shape with_inferred_size(Builder& builder, Shape shape, const Size& total) {
  const auto open = std::ranges::find(shape, Size(-1));
  if (open == shape.end()) return shape;
  *open = 1;
  const Size known = product(shape);
  builder.require_at_most(1, known, "a size of -1 is ambiguous beside one of 0");
  *open = floor_div(total, known);
  return shape;
}

Value cut(Value x, const Stretch& stretch) {
  return make::slice(x, stretch.axis, stretch.start, stretch.count, stretch.step);
}

Results same_view(const Call& call) { return {call.self()}; }

Results detached_view(const Call& call) {
  const Value x = call.self();
  return {is_float(x.dtype()) ? call.builder().add(op::Detach{}, {x}) : x};
}

Results reshape_view(const Call& call) {
  const Value x = call.self();
  const Shape shape = call.sizes(call.has("size") ? "size" : "shape");
  return {make::reshape(x, with_inferred_size(call.builder(), shape, product(x.shape())))};
}

Results reshape_as_view(const Call& call) {
  return {make::reshape(call.self(), call.tensor("other").shape())};
}

Results flatten_view(const Call& call) {
  const Value x = make::with_rank(call.self(), std::max(call.self().rank(), 1));
  const int first = call.has("start_dim") ? call.axis("start_dim", x.rank()) : 0;
  const int last = call.has("end_dim") ? call.axis("end_dim", x.rank()) : x.rank() - 1;
  expect(first <= last, "its start_dim comes after its end_dim");
  Shape shape = x.shape();
  shape[first] = product({shape.begin() + first, shape.begin() + last + 1});
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return {make::reshape(x, shape)};
}

Results unflatten_view(const Call& call) {
  const Value x = call.tensor("self", 1);
  const int axis = call.axis("dim", x.rank());
  const Shape parts = with_inferred_size(call.builder(), call.sizes("sizes"), x.size(axis));
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), parts.begin(), parts.end());
  return {make::reshape(x, shape)};
}

// An axis whose size may change is taken to stay. A call in which it is 1 gets an import of its
// own.
Results squeeze_view(const Call& call) {
  const Value x = call.self();
  Dims dropped;
  for (const int64_t axis : call.has("dim") ? call.axes("dim", x.rank()) : Dims::range(x.rank())) {
    const Size size = x.size(axis);
    if (size == 1) {
      dropped.push_back(axis);
    } else if (!call.builder().depends_on_data(size)) {
      call.builder().require_unequal(size, 1, "a size was taken not to be 1");
    }
  }
  return {make::squeeze(x, dropped)};
}

Results unsqueeze_view(const Call& call) {
  return {make::unsqueeze(call.self(), {call.integer("dim")})};
}

Results at_least_view(const Call& call) {
  const Value x = call.self();
  if (call.name() == "atleast_1d") return {make::with_rank(x, std::max(x.rank(), 1))};
  const Value matrix = make::with_rank(x, std::max(x.rank(), 2));
  return {call.name() == "atleast_3d" && x.rank() < 3 ? make::unsqueeze(matrix, {2}) : matrix};
}

Value swap_axes(Value x, int64_t a, int64_t b) {
  if (x.rank() == 0) return x;
  Dims order = Dims::range(x.rank());
  std::swap(order[make::axis_in(a, x.rank())], order[make::axis_in(b, x.rank())]);
  return make::transpose(x, order);
}

Results permute_view(const Call& call) {
  return {make::transpose(call.self(), Dims(call.integers("dims")))};
}

Results transpose_view(const Call& call) {
  if (call.has("axis0")) {
    return {swap_axes(call.self(), call.integer("axis0"), call.integer("axis1"))};
  }
  return {swap_axes(call.self(), call.integer("dim0"), call.integer("dim1"))};
}

Results matrix_transpose_view(const Call& call) { return {swap_axes(call.self(), -1, -2)}; }

Results reversed_axes_view(const Call& call) {
  Dims order = Dims::range(call.self().rank());
  std::ranges::reverse(order);
  return {make::transpose(call.self(), order)};
}

Results move_axes_view(const Call& call) {
  const Value x = call.self();
  const Ints sources = call.integers("source");
  const Ints targets = call.integers("destination");
  expect(sources.size() == targets.size(), "its source and destination differ in length");
  if (x.rank() == 0) return {x};
  const Dims moved = make::axes_in(sources, x.rank());
  const Dims taken = make::axes_in(targets, x.rank());
  Dims order = Dims::range(x.rank());
  for (size_t i = 0; i < sources.size(); ++i) {
    order[make::axis_in(targets[i], x.rank())] = sources[i];
  }
  for (int axis = 0, next = 0; axis < x.rank(); ++axis) {
    if (taken.contains(axis)) continue;
    while (moved.contains(next)) ++next;
    order[axis] = next++;
  }
  return {make::transpose(x, order)};
}

Results expand_view(const Call& call) {
  Shape shape = call.has("other") ? call.tensor("other").shape() : call.sizes("size");
  const Value x = make::with_rank(call.self(), static_cast<int>(shape.size()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis] == -1) shape[axis] = x.size(axis);
  }
  return {make::broadcast(x, shape)};
}

Results slice_view(const Call& call) {
  return {cut(call.self(), sliced_stretch(call, call.self()))};
}

Results select_view(const Call& call) {
  const Stretch stretch = selected_stretch(call, call.self());
  return {make::squeeze(cut(call.self(), stretch), {stretch.axis})};
}

Results narrow_view(const Call& call) {
  const Value x = call.tensor("self", 1);
  const int axis = call.axis("dim", x.rank());
  const Size start = index_from_start(call.builder(), call.size("start"), x.size(axis));
  return {make::slice(x, axis, start, call.size("length"))};
}

// The pieces between each two neighbours among 0, the `cuts`, and the axis's size.
Results pieces_between(const Call& call, const Shape& cuts) {
  const Value x = call.tensor("self", 1);
  const int axis = call.axis("dim", x.rank());
  Results pieces;
  Size start = 0;
  for (size_t i = 0; i <= cuts.size(); ++i) {
    const Size end = i < cuts.size() ? cuts[i] : x.size(axis);
    pieces.push_back(make::slice(x, axis, start, max(end - start, 0)));
    start = end;
  }
  return pieces;
}

Size split_axis_size(const Call& call) {
  return call.self().size(call.axis("dim", call.self().rank()));
}

// There are as many pieces as there were at export.
Results pieces_of_length(const Call& call, const Size& length) {
  const auto count = static_cast<int64_t>(call.result_count());
  const Size size = split_axis_size(call);
  constexpr const char* kOtherCount = "it would give another number of pieces than at export";
  call.builder().require_at_most(size, length * count, kOtherCount);
  if (count > 1) call.builder().require_at_most(length * (count - 1) + 1, size, kOtherCount);
  Shape cuts;
  for (int64_t i = 1; i < count; ++i) cuts.push_back(length * i);
  return pieces_between(call, cuts);
}

Results split_view(const Call& call) { return pieces_of_length(call, call.size("split_size")); }

int64_t piece_count(const Call& call, std::string_view name) {
  const int64_t count = call.integer(name);
  expect(count > 0 && count <= kMaxPieces, "it cannot give ", count, " pieces");
  return count;
}

Results chunk_view(const Call& call) {
  return pieces_of_length(call, ceil_div(split_axis_size(call), piece_count(call, "chunks")));
}

Results split_sizes_view(const Call& call) {
  Shape cuts = call.sizes(call.has("split_sizes") ? "split_sizes" : "split_size");
  expect(!cuts.empty(), "it has no sizes");
  for (size_t i = 1; i < cuts.size(); ++i) cuts[i] = cuts[i - 1] + cuts[i];
  call.builder().require_equal(cuts.back(), split_axis_size(call),
                               "the pieces do not add up to the axis");
  cuts.pop_back();
  return pieces_between(call, cuts);
}

Results split_sections_view(const Call& call) {
  const int64_t count = piece_count(call, "sections");
  expect(std::cmp_equal(count, call.result_count()), "it makes ", count, " pieces, but has ",
         call.result_count(), " results");
  const Size size = split_axis_size(call);
  Shape cuts;
  for (int64_t i = 1; i < count; ++i) {
    cuts.push_back(floor_div(size, count) * i + min(floor_mod(size, count), i));
  }
  return pieces_between(call, cuts);
}

Results split_indices_view(const Call& call) {
  Shape cuts = call.sizes("indices");
  for (Size& index : cuts) index = clamped_index(call.builder(), index, split_axis_size(call));
  return pieces_between(call, cuts);
}

Results unbind_view(const Call& call) {
  if (call.result_count() == 0) return {};
  Results pieces = pieces_of_length(call, 1);
  for (Value& piece : pieces) piece = make::squeeze(piece, {call.integer("dim")});
  return pieces;
}

Results unfold_view(const Call& call) {
  const Value x = call.tensor("self", 1);
  Builder& builder = call.builder();
  const int axis = call.axis("dimension", x.rank());
  const Size length = call.size("size");
  const int64_t step = call.integer("step");
  expect(step > 0, "its step must be positive");
  builder.require_at_most(length, x.size(axis), "the window is longer than the axis");
  const Size count = floor_div(x.size(axis) - length, step) + 1;
  const Value starts = make::iota(builder, count) * make::size(builder, step);
  const Value places = make::unsqueeze(starts, {1}) + make::iota(builder, length);
  return {make::move_axis(make::gather(x, places, axis), axis + 1, -1)};
}

Results diagonal_view(const Call& call) { return {diagonal_of(call, call.self())}; }

// The first argument is the memory itself, and the offset is known: aten/memory.h sees to both.
Results as_strided_view(const Call& call) {
  const Size offset = call.has("storage_offset") ? call.size("storage_offset") : 0;
  return {strided(call.self(), call.sizes("size"), call.sizes("stride"), offset)};
}

constexpr Effect kShares = Effect::kView;
constexpr Effect kMayShare = Effect::kViewIfStridesAllow;

constexpr Operator kViewRows[] = {
    {"detach", detached_view, "self", kShares},
    {"alias lift_fresh positive real conj resolve_conj resolve_neg", same_view, "self", kShares},
    {"view _unsafe_view", reshape_view, "self size", kShares},
    {"view_as", reshape_as_view, "self other", kShares},
    {"reshape", reshape_view, "self shape", kMayShare},
    {"reshape_as", reshape_as_view, "self other", kMayShare},
    {"flatten.using_ints", flatten_view, "self start_dim=0 end_dim=-1", kMayShare},
    {"ravel", flatten_view, "self", kMayShare},
    {"unflatten.int", unflatten_view, "self dim sizes", kShares},
    {"squeeze", squeeze_view, "self", kShares},
    {"squeeze.dim squeeze.dims", squeeze_view, "self dim", kShares},
    {"unsqueeze", unsqueeze_view, "self dim", kShares},
    {"atleast_1d atleast_2d atleast_3d", at_least_view, "self", kShares},
    {"permute", permute_view, "self dims", kShares},
    {"transpose.int swapdims", transpose_view, "self dim0 dim1", kShares},
    {"swapaxes", transpose_view, "self axis0 axis1", kShares},
    {"mT mH adjoint", matrix_transpose_view, "self", kShares},
    {"t numpy_T matrix_H", reversed_axes_view, "self", kShares},
    {"movedim.int movedim.intlist moveaxis.int moveaxis.intlist", move_axes_view,
     "self source destination", kShares},
    {"expand", expand_view, "self size implicit=False", kShares},
    {"broadcast_to", expand_view, "self size", kShares},
    {"expand_as", expand_view, "self other", kShares},
    {"slice.Tensor", slice_view, "self dim=0 start=None end=None step=1", kShares},
    {"select.int", select_view, "self dim index", kShares},
    {"narrow", narrow_view, "self dim start length", kShares},
    {"split.Tensor unsafe_split.Tensor", split_view, "self split_size dim=0", kShares},
    {"split.sizes", split_sizes_view, "self split_size dim=0", kShares},
    {"split_with_sizes unsafe_split_with_sizes", split_sizes_view, "self split_sizes dim=0",
     kShares},
    {"chunk unsafe_chunk", chunk_view, "self chunks dim=0", kShares},
    {"tensor_split.sections", split_sections_view, "self sections dim=0", kShares},
    {"tensor_split.indices", split_indices_view, "self indices dim=0", kShares},
    {"unbind.int", unbind_view, "self dim=0", kShares},
    {"unfold", unfold_view, "self dimension size step", kShares},
    {"diagonal", diagonal_view, "self offset=0 dim1=0 dim2=1", kShares},
    {"as_strided", as_strided_view, "self size stride storage_offset=None", kShares},
};

}  // namespace

Stretch sliced_stretch(const Call& call, Value x) {
  const int axis = make::axis_in(call.integer("dim"), x.rank());
  const Size size = x.size(axis);
  const int64_t step = call.integer("step");
  expect(step > 0, "its step must be positive");
  Builder& builder = call.builder();
  const Size start = call.has("start") ? clamped_index(builder, call.size("start"), size) : 0;
  const Size end = call.has("end") ? clamped_index(builder, call.size("end"), size) : size;
  return {axis, start, ceil_div(max(end - start, 0), step), step};
}

Stretch selected_stretch(const Call& call, Value x) {
  const int axis = make::axis_in(call.integer("dim"), x.rank());
  return {axis, index_from_start(call.builder(), call.size("index"), x.size(axis)), 1};
}

Value diagonal_of(const Call& call, Value x) {
  const Dims pair{make::axis_in(call.integer("dim1"), x.rank()),
                  make::axis_in(call.integer("dim2"), x.rank())};
  expect(pair[0] != pair[1], "its two axes are the same");
  const Size offset = call.integer("offset");
  const Size rows = x.size(pair[0]);
  const Size columns = x.size(pair[1]);
  Dims order;
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (pair.contains(axis)) continue;
    order.push_back(axis);
    shape.push_back(x.size(axis));
  }
  for (const int64_t axis : pair) order.push_back(axis);
  shape.push_back(rows * columns);
  const Size row = max(-offset, 0);
  const Size column = max(offset, 0);
  Builder& builder = call.builder();
  const Value steps = make::iota(builder, max(min(rows - row, columns - column), 0));
  const Value places =
      steps * make::size(builder, columns + 1) + make::size(builder, row * columns + column);
  return make::gather(make::reshape(make::transpose(x, order), shape), places, -1);
}

Value strided(Value memory, const Shape& sizes, const Shape& strides, const Size& offset) {
  expect(sizes.size() == strides.size(), "it needs a stride for each size");
  Builder& builder = memory.builder();
  const Size total = product(memory.shape());
  const Value flat = make::reshape(memory, {total});
  builder.require_at_most(0, offset, "an offset is negative");
  bool dense = true;
  Size count = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    dense = dense && (sizes[i] == 1 || strides[i] == count);
    count = count * sizes[i];
  }
  if (dense) return make::reshape(make::slice(flat, 0, offset, count), sizes);
  const auto rank = static_cast<int>(sizes.size());
  Value places = make::size(builder, offset);
  for (int axis = 0; axis < rank; ++axis) {
    builder.require_at_most(0, strides[axis], "a stride is negative");
    const Value steps = make::iota(builder, sizes[axis]) * make::size(builder, strides[axis]);
    places = places + make::along_axis(steps, axis, rank);
  }
  return make::gather(flat, places, 0);
}

std::span<const Operator> view_operators() { return kViewRows; }

}  // namespace twite::aten
