// Operators that read, write or reduce windows along any axes: StableHLO's, and their builtin kin.
#include <algorithm>

#include "formats/lowering/formulas.h"
#include "formats/lowering/interpolation.h"
#include "formats/lowering/margins.h"
#include "formats/lowering/sliding.h"
#include "formats/tflite/call.h"

namespace twite::tflite {
namespace {

// ---- The functions that join two elements

struct Joining {
  std::string_view name;  // Of the builtin operator that does the same, or of StableHLO's.
  std::string_view stablehlo_name;
  BinaryFn fn;
  Reduction reduction;
  op::Scatter::Combine combine;
};

// In the order of the schema's ReduceWindowFunction, from 1 on. The last two take only bool.
constexpr Joining kJoinings[] = {
    {"ADD", "STABLEHLO_ADD", BinaryFn::kAdd, Reduction::kSum, op::Scatter::Combine::kAdd},
    {"MUL", "STABLEHLO_MULTIPLY", BinaryFn::kMul, Reduction::kProduct, op::Scatter::Combine::kMul},
    {"MINIMUM", "STABLEHLO_MINIMUM", BinaryFn::kMin, Reduction::kMin, op::Scatter::Combine::kMin},
    {"MAXIMUM", "STABLEHLO_MAXIMUM", BinaryFn::kMax, Reduction::kMax, op::Scatter::Combine::kMax},
    {"LOGICAL_AND", "STABLEHLO_AND", BinaryFn::kMin, Reduction::kMin, op::Scatter::Combine::kMin},
    {"LOGICAL_OR", "STABLEHLO_OR", BinaryFn::kMax, Reduction::kMax, op::Scatter::Combine::kMax},
};
constexpr size_t kArithmeticJoinings = 4;

// What a subgraph of two inputs does. Null if it only gives the second.
const Joining* joining_of_body(const Call& call) {
  const Subgraph& body = call.walk().model.subgraphs[call.callee(0)];
  const bool fits = body.inputs.size() == 2 && body.outputs.size() == 1;
  if (fits && body.outputs[0] == body.inputs[1]) return nullptr;
  if (fits && body.nodes.size() == 1) {
    const NodeInfo& node = body.nodes[0];
    const bool is_plain = node.outputs == body.outputs && node.options.scalar<int8_t>(0) == 0 &&
                          std::ranges::is_permutation(node.inputs, body.inputs);
    const bool on_bools = call.raw(0).dtype() == DType::kBool;
    for (const Joining& joining :
         std::span(kJoinings).first(on_bools ? std::size(kJoinings) : kArithmeticJoinings)) {
      if (is_plain && (node.kind == joining.name || node.kind == joining.stablehlo_name)) {
        return &joining;
      }
    }
  }
  fail(Code::kUnsupported, "its subgraph is not one sum, product, minimum, maximum, and or or");
}

Value countable(Value x) { return x.dtype() == DType::kBool ? make::cast(x, DType::kI32) : x; }

Ints long_ints(const Call& call, int field) { return call.options().ints(field, sizeof(int64_t)); }

// ---- Windows at computed places

// How indices place windows in x, in StableHLO's terms. The "result" is a gather's, or the updates.
struct Addressing {
  Ints window_axes;   // Of the result. Its others are those of the indices.
  Ints dropped_axes;  // Of x, along which a window has size 1 and no axis.
  Ints indexed_axes;  // Of x, for each element of an index.
  int64_t index_axis = 0;
  Shape window;  // For each of `window_axes`.
  // Whether a window that hangs over is moved inside. Otherwise the part outside is dropped.
  bool clamps = true;
};

// x as rows, and the row of each element of the result's first axes. Its last axes, which it has
// whole and in common with x, lie within the rows. Without clamping, row `rows` means outside.
struct Addressed {
  Value rows;
  Value places;
};

Addressed addressed(Value x, Value indices, const Addressing& how) {
  Builder& builder = x.builder();
  indices = make::cast(indices, DType::kI64);
  if (how.index_axis == indices.rank()) indices = make::unsqueeze(indices, {-1});
  indices = make::move_axis(indices, how.index_axis, -1);
  const int rank = indices.rank() - 1 + static_cast<int>(how.window_axes.size());
  const Dims window_axes = make::axes_in(how.window_axes, rank);
  const Dims dropped = make::axes_in(how.dropped_axes, x.rank());
  const Dims indexed = make::axes_in(how.indexed_axes, x.rank());
  expect(window_axes.size() + dropped.size() == x.rank() &&
             std::ranges::is_sorted(how.window_axes) && how.window.size() == how.window_axes.size(),
         "its lists of axes do not fit ", x.type());
  builder.require_equal(indices.size(-1), indexed.size(), "an index has the wrong length");

  Shape result = indices.shape();
  result.pop_back();
  for (int i = 0; i < window_axes.size(); ++i) {
    result.insert(result.begin() + static_cast<ptrdiff_t>(window_axes[i]), how.window[i]);
  }
  int axes = x.rank();
  int outer = rank;
  while (axes > 0 && outer > 0 && !dropped.contains(axes - 1) && window_axes.contains(outer - 1) &&
         result[outer - 1] == x.size(axes - 1) && (how.clamps || !indexed.contains(axes - 1))) {
    --axes;
    --outer;
  }
  Shape start_shape(result.begin(), result.begin() + outer);
  for (const int64_t axis : window_axes) {
    if (axis < outer) start_shape[static_cast<size_t>(axis)] = 1;
  }

  Value places = make::size(builder, 0);
  Value inside = make::scalar(builder, DType::kBool, 1);
  Size rows = 1;
  for (int axis = 0, next = 0; axis < axes; ++axis) {
    const int along = dropped.contains(axis) ? -1 : static_cast<int>(window_axes[next++]);
    const Size size = along < 0 ? 1 : result[along];
    builder.require_at_most(size, x.size(axis), "a window is larger than its tensor");
    Value place = make::size(builder, 0);
    if (const auto found = std::ranges::find(how.indexed_axes, axis);
        found != how.indexed_axes.end()) {
      place =
          make::reshape(make::slice(indices, -1, found - how.indexed_axes.begin(), 1), start_shape);
      if (how.clamps) place = clamped(place, x.size(axis) - size + 1);
    }
    if (along >= 0) place = place + positions(builder, size, along, outer);
    if (!how.clamps) {
      inside = make::binary(BinaryFn::kAnd, inside,
                            make::binary(BinaryFn::kEqual, place, clamped(place, x.size(axis))));
    }
    places = places * make::size(builder, x.size(axis)) + place;
    rows = rows * x.size(axis);
  }
  if (!how.clamps) places = make::select(inside, places, make::size(builder, rows));
  Shape shape(result.begin() + outer, result.end());
  shape.insert(shape.begin(), rows);
  return {make::reshape(x, shape),
          make::broadcast(places, {result.begin(), result.begin() + outer})};
}

Addressing addressing_in_options(const Call& call, int first_field) {
  Addressing how{long_ints(call, first_field), long_ints(call, first_field + 1),
                 long_ints(call, first_field + 2), call.options().scalar<int64_t>(first_field + 3)};
  for (const Ints* axes : {&how.window_axes, &how.dropped_axes, &how.indexed_axes}) {
    expect(std::ranges::all_of(*axes, [](int64_t axis) { return axis >= 0; }),
           "one of its axes is negative");
  }
  return how;
}

Results stablehlo_gather(const Call& call) {
  Addressing how = addressing_in_options(call, 0);
  const Ints sizes = long_ints(call, 4);
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (std::ranges::count(how.dropped_axes, axis) != 0) continue;
    how.window.emplace_back(sizes[static_cast<size_t>(axis)]);
  }
  const Addressed all = addressed(call.input(0), call.indices(1), how);
  return {make::gather(all.rows, all.places, 0)};
}

Results stablehlo_scatter(const Call& call) {
  const Value x = call.input(0);
  const Value updates = call.input(2);
  Addressing how = addressing_in_options(call, 1);
  how.clamps = false;
  for (const int64_t axis : how.window_axes) how.window.push_back(updates.size(axis));
  const Addressed all = addressed(countable(x), call.indices(1), how);
  Margins spare(all.rows.rank());
  spare.end[0] = 1;
  const Joining* joining = joining_of_body(call);
  const Value rows = call.builder().add(
      op::Scatter{.combine =
                      joining != nullptr ? joining->combine : op::Scatter::Combine::kReplace},
      {grow(all.rows, spare, op::Pad::Mode::kConstant, make::scalar_like(all.rows, 0)), all.places,
       countable(updates)});
  return {
      make::cast(make::reshape(make::slice(rows, 0, 0, all.rows.size(0)), x.shape()), x.dtype())};
}

Results dynamic_update_slice(const Call& call) {
  const Value x = call.raw(0);
  const Value update = call.raw(1, x.rank(), x.rank());
  const Dims axes = Dims::range(x.rank());
  const Ints each(axes.begin(), axes.end());
  const Addressed all =
      addressed(x, make::reshape(call.indices(2), {x.rank()}), {each, {}, each, 0, update.shape()});
  return {
      make::reshape(call.builder().add(op::Scatter{}, {all.rows, all.places, update}), x.shape())};
}

// ---- Windows that slide

Ints one_for_each_axis(Ints list, Value x, int64_t least, const char* what) {
  if (list.empty()) list.assign(static_cast<size_t>(x.rank()), least);
  const auto fits = [&](int64_t number) { return number >= least && number <= INT32_MAX; };
  expect(std::ssize(list) == x.rank() && std::ranges::all_of(list, fits), "its ", what,
         " must be one for each axis, and at least ", least);
  return list;
}

// Puts gaps[axis] fillers between neighbours.
Value spread_out(Value x, const Ints& gaps, Value filler) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t gap = gaps[static_cast<size_t>(axis)];
    if (gap == 0) continue;
    Margins margins(x.rank() + 1);
    margins.end[axis + 1] = gap;
    Shape shape = x.shape();
    shape[axis] = shape[axis] * (gap + 1);
    x = grow(make::unsqueeze(x, {axis + 1}), margins, op::Pad::Mode::kConstant, filler);
    x = make::slice(make::reshape(x, shape), axis, 0, max(shape[axis] - gap, 0));
  }
  return x;
}

Value dilated(Value x, Ints dilations, Value filler) {
  dilations = one_for_each_axis(std::move(dilations), x, 1, "dilations");
  for (int64_t& dilation : dilations) --dilation;
  return spread_out(x, dilations, filler);
}

Value with_edges(Value x, const Ints& begin, const Ints& end, Value filler) {
  expect(std::ssize(begin) == x.rank() && std::ssize(end) == x.rank(), "its padding does not fit ",
         x.type());
  Margins margins(x.rank());
  margins.begin.assign(begin.begin(), begin.end());
  margins.end.assign(end.begin(), end.end());
  return padded(x, margins, op::Pad::Mode::kConstant, filler);
}

Results dilate(const Call& call) {
  return {dilated(call.raw(0), call.known_ints(1, "the dilations"), call.raw(2))};
}

Results stablehlo_pad(const Call& call) {
  const Value x = call.raw(0);
  const Ints gaps = one_for_each_axis(long_ints(call, 2), x, 0, "interior paddings");
  return {with_edges(spread_out(x, gaps, call.raw(1)), long_ints(call, 0), long_ints(call, 1),
                     call.raw(1))};
}

// One axis after another. The call's input 1 is the value to start from.
Value reduced_windows(const Call& call, Value x, const Joining& joining, const Ints& given_sizes,
                      const Ints& given_strides, const Ints& given_dilations) {
  const Ints sizes = one_for_each_axis(given_sizes, x, 1, "window's sizes");
  const Ints strides = one_for_each_axis(given_strides, x, 1, "strides");
  const Ints dilations = one_for_each_axis(given_dilations, x, 1, "dilations");
  Value y = countable(x);
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 1 && strides[i] == 1) continue;
    const auto axis = static_cast<int64_t>(i);
    const Value read =
        places(call.builder(), {{sizes[i], strides[i], dilations[i], 0, 0}}, 0, y.size(axis));
    y = make::squeeze(make::reduce(make::gather(y, read, axis), joining.reduction, {axis}), {axis});
  }
  return make::cast(make::binary(joining.fn, y, countable(call.scalar_input(1))), x.dtype());
}

Results reduce_window(const Call& call) {
  const Value x = call.input(0);
  const auto function = static_cast<size_t>(call.integer(0) - 1);
  if (function >= (x.dtype() == DType::kBool ? std::size(kJoinings) : kArithmeticJoinings)) {
    fail(Code::kUnsupported, "reduce_function ", call.integer(0), " on ", x.dtype());
  }
  return {reduced_windows(call, x, kJoinings[function], call.known_ints(2, "the window"),
                          call.known_ints(3, "the strides"), call.known_ints(4, "the dilations"))};
}

Results stablehlo_reduce_window(const Call& call) {
  const Joining* joining = joining_of_body(call);
  if (joining == nullptr) fail(Code::kUnsupported, "its subgraph has no operator");
  const Value filler = call.scalar_input(1);
  Value x = dilated(call.input(0), long_ints(call, 2), filler);
  if (const Ints pairs = long_ints(call, 4); !pairs.empty()) {
    Ints sides[2];
    for (size_t i = 0; i < pairs.size(); ++i) sides[i % 2].push_back(pairs[i]);
    x = with_edges(x, sides[0], sides[1], filler);
  }
  return {reduced_windows(call, x, *joining, long_ints(call, 0), long_ints(call, 1),
                          long_ints(call, 3))};
}

template <BinaryFn Fn>
Results stablehlo_binary(const Call& call) {
  return {make::binary(Fn, call.input(0), call.input(1))};
}

constexpr Operator kPatchOperators[] = {
    {"DILATE", dilate, 3},
    {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice, 3},
    {"REDUCE_WINDOW", reduce_window, 5, kOptions2 + 20, 1},
    {"STABLEHLO_ADD", stablehlo_binary<BinaryFn::kAdd>, 2},
    {"STABLEHLO_AND", stablehlo_binary<BinaryFn::kAnd>, 2},
    {"STABLEHLO_GATHER", stablehlo_gather, 2, kOptions2 + 16, 6},
    {"STABLEHLO_MAXIMUM", stablehlo_binary<BinaryFn::kMax>, 2},
    {"STABLEHLO_MINIMUM", stablehlo_binary<BinaryFn::kMin>, 2},
    {"STABLEHLO_MULTIPLY", stablehlo_binary<BinaryFn::kMul>, 2},
    {"STABLEHLO_OR", stablehlo_binary<BinaryFn::kOr>, 2},
    {"STABLEHLO_PAD", stablehlo_pad, 2, kOptions2 + 10, 3},
    {"STABLEHLO_REDUCE_WINDOW", stablehlo_reduce_window, 2, kOptions2 + 13, 6},
    {"STABLEHLO_SCATTER", stablehlo_scatter, 3, kOptions2 + 7, 7},
    {"STABLEHLO_SHIFT_LEFT", stablehlo_binary<BinaryFn::kShiftLeft>, 2},
};

}  // namespace

std::span<const Operator> patch_operators() { return kPatchOperators; }

}  // namespace twite::tflite
