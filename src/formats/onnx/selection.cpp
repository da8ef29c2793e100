// Operators that choose some of the elements. How many may depend on the data.
#include <array>
#include <limits>

#include "formats/onnx/call.h"
#include "graph/flow.h"

namespace twite::onnx {
namespace {

// Adds an operator that gives rows and their count, and drops the rows that are only filling.
Value counted_rows(Builder& builder, Op op, std::span<const Value> operands) {
  const std::vector<Value> results = builder.add_many(std::move(op), operands);
  if (const auto known = builder.tracked(results[1])) {
    return make::slice(results[0], 0, 0, (*known)[0]);
  }
  const int64_t most = std::clamp<int64_t>(results[0].size(0).bounds().high, 0, kMaxSymbolValue);
  return make::slice(results[0], 0, 0, builder.measure(results[1], {0, most})[0]);
}

Value nonzero_positions(Value x) { return counted_rows(x.builder(), op::NonZero{}, {&x, 1}); }

Results top_k(const Call& call) {
  const Value x = call.input(0, 1);
  const Shape k = call.is_attribute("k", 1) ? Shape{call.integer("k")} : call.sizes(1, "k");
  expect(k.size() == 1, "k must be one number, not ", k.size());
  const op::TopK top{call.axis(x.rank(), -1), k[0], call.flag("largest", true)};
  return call.builder().add_many(top, {&x, 1});
}

Results non_zero(const Call& call) {
  const Value x = call.input(0);
  Value rest = make::unsqueeze(nonzero_positions(x), {0});
  if (x.rank() == 0) return {make::slice(rest, 0, 0, 0)};
  std::vector<Value> rows(static_cast<size_t>(x.rank()));
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    const Value size = make::size(call.builder(), max(x.size(axis), 1));
    rows[axis] = make::binary(BinaryFn::kMod, rest, size);
    rest = rest / size;
  }
  rows[0] = rest;
  return {make::concat(rows, 0)};
}

Results compress(const Call& call) {
  Value x = call.input(0, 1);
  if (!call.has("axis")) x = make::reshape(x, {product(x.shape())});
  const int axis = call.axis(x.rank(), 0);
  const Value condition = call.input(1, 1, 1);
  const Value within = make::slice(condition, 0, 0, min(condition.size(0), x.size(axis)));
  return {make::gather(x, nonzero_positions(within), axis)};
}

// From (centre, extent) to two corners. Overlaps do not depend on which of x and y comes first.
Value corners_of(Value boxes) {
  boxes.builder().require_equal(boxes.size(2), 4, "a box must have four numbers");
  const Value centre = make::slice(boxes, 2, 0, 2);
  const Value half = make::slice(boxes, 2, 2, 2) * 0.5;
  return make::concat(std::array{centre - half, centre + half}, 2);
}

Results non_max_suppression(const Call& call) {
  const auto setting = [&](size_t index, DType dtype, double fallback) {
    return call.optional_input(index) ? call.scalar_input(index)
                                      : make::scalar(call.builder(), dtype, fallback);
  };
  const Value boxes = call.input(0, 3, 3);
  const std::array operands{call.flag("center_point_box") ? corners_of(boxes) : boxes,
                            call.input(1), setting(2, DType::kI64, 0), setting(3, DType::kF32, 0),
                            setting(4, DType::kF32, -std::numeric_limits<double>::infinity())};
  return {counted_rows(call.builder(), op::NonMaxSuppression{}, operands)};
}

// The places of a vector's elements, from the least up. Equal ones keep their order.
Value ascending_order(Value x) {
  return x.builder().add_many(op::TopK{0, x.size(0), false}, {&x, 1})[1];
}

Value inverse_order(Value order) {
  Builder& builder = order.builder();
  return builder.add(op::Scatter{}, {order, order, make::iota(builder, order.size(0))});
}

// The order of a matrix's rows as in a dictionary: a stable sort by each column, from the last.
Value row_order(Value rows) {
  Builder& builder = rows.builder();
  const Value unsorted = make::iota(builder, rows.size(0));
  const Value columns = make::size(builder, rows.size(1));
  return make::loop(builder, columns, {}, {&unsorted, 1}, [&](const make::Trip& trip) {
    const Value column = make::gather(rows, columns - trip.number - 1, 1);
    const Value order = trip.carried[0];
    return make::TripResults{
        {make::gather(order, ascending_order(make::gather(column, order, 0)), 0)}};
  })[0];
}

Results unique(const Call& call) {
  Builder& builder = call.builder();
  Value x = call.input(0);
  if (!call.has("axis")) x = make::reshape(x, {product(x.shape())});
  const int axis = call.axis(x.rank(), 0);
  const Size count = x.size(axis);
  Shape others = x.shape();
  others[axis] = 1;
  const Value rows = make::reshape(make::move_axis(x, axis, 0), {count, product(others)});

  // In sorted order, a run of equal rows starts wherever a row differs from the one before it.
  const Value order = row_order(rows);
  const Value place = make::iota(builder, count);
  const Value equal = make::binary(BinaryFn::kEqual, make::gather(rows, order, 0),
                                   make::gather(rows, make::gather(order, place - 1, 0), 0));
  const Value repeats =
      make::squeeze(make::reduce(make::cast(equal, DType::kI64), Reduction::kMin, {1}), {1});
  const Value one = make::size(builder, 1);
  const Value starts_run =
      one - make::binary(BinaryFn::kMin, repeats, make::binary(BinaryFn::kMin, place, one));
  const Value starts = nonzero_positions(starts_run);
  const Value ends = make::concat(std::array{starts, make::sizes(builder, {count})}, 0);

  Value first = make::gather(order, starts, 0);
  Value lengths = make::slice(ends, 0, 1, starts.size(0)) - starts;
  Value runs =
      make::gather(builder.add(op::Cumulative{}, {starts_run}) - 1, inverse_order(order), 0);
  if (!call.flag("sorted", true)) {
    const Value as_met = ascending_order(first);
    first = make::gather(first, as_met, 0);
    lengths = make::gather(lengths, as_met, 0);
    runs = make::gather(inverse_order(as_met), runs, 0);
  }
  return {make::gather(x, first, axis), first, runs, lengths};
}

constexpr Operator kSelectionOperators[] = {
    {"Compress", compress, 2, "axis"},
    {"NonMaxSuppression", non_max_suppression, 5, "center_point_box=0|1"},
    {"NonZero", non_zero, 1},
    {"TopK", top_k, 2, "axis k largest sorted"},
    {"Unique", unique, 1, "axis sorted"},
};

}  // namespace

std::span<const Operator> selection_operators() { return kSelectionOperators; }

}  // namespace twite::onnx
